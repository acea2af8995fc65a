//! Passwords, keys and dates that a chart makes up are made once.

use crate::support::{Desk, deployment, secret};

pub(crate) const COOKIE_AND_COLOUR: &str = "cookie: '{{ randAlphaNum 16 }}'; colour: {{ .Values.colour }}";

#[test]
fn a_checksum_changes_when_and_only_when_something_else_in_it_does() {
    let desk = Desk::new("checksum");
    desk.chart_with_checksum(&secret("web", COOKIE_AND_COLOUR));
    desk.apply_chart("").exits(0).says("made up");
    desk.assert_chart_is_settled("");
    let (cookie, pods) = (desk.secret_value("web", "cookie"), desk.pod_template());

    desk.apply_chart("--upgrade").exits(0).omits("made up");
    assert_eq!(desk.pod_template(), pods);

    desk.apply_chart("--set colour=blue").exits(0).omits("made up");
    desk.assert_chart_is_settled("--set colour=blue");
    assert_ne!(desk.pod_template(), pods);
    assert_eq!(desk.secret_value("web", "cookie"), cookie);
}

#[test]
fn the_text_around_a_password_follows_the_values() {
    let desk = Desk::new("around");
    desk.chart(&secret(
        "db",
        "url: 'db://app:{{ randAlphaNum 16 }}@{{ .Values.colour }}'; since: '{{ now }}'",
    ));
    desk.apply_chart("").exits(0);
    let [url, since] = ["url", "since"].map(|key| desk.secret_value("db", key));
    desk.apply_chart("--set colour=blue").exits(0);
    assert_eq!(
        ["url", "since"].map(|key| desk.secret_value("db", key)),
        [url.replace("@red", "@blue"), since]
    );
}

#[test]
fn a_value_stays_with_its_item_when_a_list_is_reordered() {
    let desk = Desk::new("reordered");
    let env = "\"web:1\", env: [{{ range .Values.names }}{name: {{ . }}, value: '{{ randAlphaNum 12 }}'}, {{ end }}]";
    desk.chart(&deployment("web", "ready").replace("\"web:1\"", env));
    let value = |name| {
        desk.field(
            "deployment/web",
            &format!(".spec.template.spec.containers[0].env[?(@.name=='{name}')].value"),
        )
    };
    desk.apply_chart("--set names={A,B}").exits(0);
    let before = ["A", "B"].map(value);
    desk.apply_chart("--set names={C,B,A}").exits(0);
    assert_eq!(["A", "B"].map(value), before);
    assert!(value("C").len() == 12 && !before.contains(&value("C")));
}

#[test]
fn a_certificate_is_real_and_stays_and_its_authority_is_the_same_everywhere() {
    let [desk, other] = ["tls"; 2].map(Desk::new);
    let made = "{{ $ca := genCA `ca` 30 }}{{ $leaf := genSignedCert `web` nil (list `web`) 30 $ca }}\n";
    let tls =
        secret("tls", "ca: {{ quote $ca.Cert }}; cert: {{ quote $leaf.Cert }}; key: {{ quote $leaf.Key }}");
    let trust = secret("trust", "ca: {{ quote $ca.Cert }}");
    for desk in [&desk, &other] {
        desk.chart(&format!("{made}{tls}{{{{ if .Values.trust }}}}\n{trust}{{{{ end }}}}"));
        desk.apply_chart("").exits(0);
    }
    let fields = |desk: &Desk| ["ca", "cert", "key"].map(|key| desk.secret_value("tls", key));
    let before = fields(&desk);
    assert!(before.iter().zip(fields(&other)).all(|(ours, theirs)| *ours != theirs));
    desk.assert_chart_is_settled("");
    desk.apply_chart("--set trust=true").exits(0);
    assert_eq!(fields(&desk), before);
    assert_eq!(desk.secret_value("trust", "ca"), before[0]);
}

#[test]
fn a_chart_in_a_kustomization_keeps_its_password_too() {
    let desk = Desk::new("inflated");
    desk.chart(&secret("web", COOKIE_AND_COLOUR));
    let apply = |colour: &str| {
        let chart = format!("{{name: chart, valuesInline: {{colour: {colour}}}}}");
        desk.write(
            "kustomization.yaml",
            &format!("namePrefix: a-\nhelmGlobals: {{chartHome: .}}\nhelmCharts: [{chart}]"),
        );
        desk.run("apply -k . --app NS").exits(0);
        desk.run("diff -k . --app NS").exits(0);
        assert_eq!(desk.secret_value("a-web", "colour"), colour);
        desk.secret_value("a-web", "cookie")
    };
    assert_eq!(apply("green"), apply("blue"));
}

#[test]
fn a_value_that_cannot_be_kept_is_not_replaced_in_silence() {
    let desk = Desk::new("encoded");
    desk.chart(&secret("web", "auth: {{ print .Values.colour `:` (randAlphaNum 12) | b64enc }}"));
    desk.apply_chart("").exits(0);
    desk.assert_chart_is_settled("");
    desk.run("diff -f chart --app NS --set colour=blue")
        .exits(1)
        .says("gets a new made-up value in /data/auth");
}
