//! What a chart sees of its release and of the cluster.

use moorline_sandbox::testing::{self, Grant, Proxy, Verdict};

use crate::support::{Desk, config_map, job, secret, widget_crd};

const STATE: &str = "{{ .Release.Revision }} {{ .Release.IsUpgrade }} {{ .Values.colour }}";

/// The way in which most charts keep a password.
pub(crate) const KEPT_PASSWORD: &str = "{{ $password := randAlphaNum 16 }}
{{ with lookup `v1` `Secret` .Release.Namespace `server` }}{{ $password = .data.password | b64dec }}{{ end }}\n";

impl Desk {
    fn state(&self) -> String {
        self.field("configmap/state", ".data.key")
    }
}

#[test]
fn only_a_change_or_a_flag_makes_a_revision() {
    let desk = Desk::new("revision");
    let migration = job("migrate", "helm.sh/hook: pre-upgrade", "succeed");
    let upgrades = format!("{{{{ if .Release.IsUpgrade }}}}\n{migration}{{{{ end }}}}\n");
    desk.chart(
        &(config_map("state", STATE) + &job("run-{{ .Release.Revision }}", "", "succeed") + &upgrades),
    );
    desk.apply_chart("").exits(0);
    desk.assert_chart_is_settled("");
    assert!(desk.state() == "1 false red" && !desk.has("job/migrate"));

    desk.kubectl("delete configmap state");
    desk.apply_chart("").exits(0);
    assert_eq!(desk.state(), "1 false red");

    desk.apply_chart("--set colour=blue").exits(0);
    desk.assert_chart_is_settled("--set colour=blue");
    assert_eq!(desk.state(), "2 true blue");
    assert!(desk.has("job/migrate") && desk.has("job/run-2") && !desk.has("job/run-1"));

    let migrated = desk.uid("job/migrate");
    desk.apply_chart("--set colour=blue --upgrade").exits(0);
    assert!(desk.state() == "3 true blue" && desk.uid("job/migrate") != migrated);
}

#[test]
fn what_follows_a_failed_install_is_an_install() {
    let desk = Desk::new("install");
    desk.chart(
        &(config_map("state", STATE) + &job("seed", "helm.sh/hook: post-install", "{{ .Values.outcome }}")),
    );
    desk.apply_chart("--set outcome=fail").exits(5);
    desk.apply_chart("--set outcome=fail").exits(5);
    assert_eq!(desk.state(), "1 false red");
    desk.apply_chart("").exits(0).says("post-install hooks");
    assert_eq!(desk.state(), "2 false red");
    desk.assert_chart_is_settled("");
}

#[test]
fn a_changed_secret_alone_makes_a_revision() {
    let desk = Desk::new("secret");
    desk.chart(
        &(secret("s", "colour: {{ .Values.colour }}")
            + &job("migrate", "helm.sh/hook: pre-upgrade", "succeed")),
    );
    desk.apply_chart("").exits(0);
    desk.apply_chart("--set colour=blue").exits(0).says("pre-upgrade hooks");
    desk.assert_chart_is_settled("--set colour=blue");
}

#[test]
fn lookup_gives_a_second_secret_the_password_of_the_first() {
    let desk = Desk::new("lookup");
    let [server, client] = ["server", "client"].map(|name| secret(name, "password: '{{ $password }}'"));
    desk.chart(&format!("{KEPT_PASSWORD}{server}{{{{ if .Values.client }}}}\n{client}{{{{ end }}}}"));
    desk.apply_chart("").exits(0);
    desk.assert_chart_is_settled("");
    let password = desk.secret_value("server", "password");
    desk.apply_chart("--set client=true").exits(0).omits(&password);
    desk.assert_chart_is_settled("--set client=true");
    assert_eq!(["server", "client"].map(|name| desk.secret_value(name, "password")), [&*password; 2]);
}

#[test]
fn what_lookup_read_from_a_secret_is_hidden_wherever_it_ends_up() {
    let desk = Desk::new("hidden");
    desk.chart(&config_map(
        "copy",
        "{{ dig `data` `token` `` (lookup `v1` `Secret` .Release.Namespace `theirs`) | b64dec }}",
    ));
    desk.run("render -f chart").exits(0).says("lookup finds nothing");
    desk.apply_chart("").exits(0);
    desk.kubectl("create secret generic theirs --from-literal=token=hunter2-theirs");
    desk.run("diff -f chart --app NS").exits(1).omits("hunter2");
    desk.run("diff -f chart --app NS -o json").exits(1).omits("hunter2");
    desk.apply_chart("").exits(0).omits("hunter2");
    assert_eq!(desk.field("configmap/copy", ".data.key"), "hunter2-theirs");
}

#[test]
fn a_lookup_without_the_right_is_empty_and_makes_no_new_password() {
    let (desk, other) = (Desk::new("denied"), Desk::new("denied"));
    other.kubectl("create secret generic server --from-literal=password=theirs");
    let template = KEPT_PASSWORD.replace(".Release.Namespace", &format!("`{}`", other.name()));
    desk.chart(&(template + &secret("server", "password: '{{ $password }}'; colour: {{ .Values.colour }}")));
    let user = testing::block_on(desk.namespace().user("deployer", &[Grant::all()]));
    let flags = format!("--inventory-namespace NS --kubeconfig {}", user.kubeconfig().display());
    desk.apply_chart(&flags).exits(0).says("a lookup of Secret objects finds nothing");
    let password = desk.secret_value("server", "password");
    desk.apply_chart(&format!("{flags} --set colour=blue")).exits(0);
    assert_eq!(["password", "colour"].map(|key| desk.secret_value("server", key)), [&password, "blue"]);
    assert_eq!(password.len(), 16);
}

#[test]
fn a_lookup_that_fails_is_an_error_before_any_write() {
    let desk = Desk::new("broken");
    desk.chart(&config_map("a", "{{ empty (lookup `v1` `Secret` .Release.Namespace `theirs`) }}"));
    let proxy = Proxy::new(desk.namespace());
    proxy.set_rule(|request| {
        if request.path.ends_with("/secrets/theirs") { Verdict::Answer(500) } else { Verdict::Pass }
    });
    let ran = desk.apply_chart(&format!("--timeout 5s --kubeconfig {}", proxy.kubeconfig().display()));
    assert_ne!(ran.says("look up Secret").code, Some(0));
    assert!(proxy.writes().is_empty());
}

#[test]
fn capabilities_are_what_the_cluster_serves_and_a_charts_own_types_cause_no_revision() {
    let desk = Desk::new("served");
    let has = |version| format!("{{{{ .Capabilities.APIVersions.Has `{version}` }}}} ");
    let facts = ["apps/v1", "policy/v1beta1", "NS.io/v1"].map(has).concat();
    desk.chart(&(config_map("state", &facts) + &widget_crd("NS.io", "v1")));
    desk.apply_chart("").exits(0);
    desk.assert_chart_is_settled("");
    assert_eq!(desk.state(), "true false false ");
}

#[test]
fn a_chart_sees_what_others_have_changed_since_its_install() {
    let desk = Desk::new("rotated");
    let password = "password: {{ dig `data` `password` `Zmlyc3Q=` (lookup `v1` `Secret` .Release.Namespace `db`) | b64dec }}";
    desk.chart(&secret("db", password));
    desk.apply_chart("").exits(0);
    desk.assert_chart_is_settled("");
    desk.kubectl(r#"patch secret db -p {"stringData":{"password":"rotated"}}"#);
    desk.apply_chart("").exits(0);
    desk.assert_chart_is_settled("");
    assert_eq!(desk.secret_value("db", "password"), "rotated");
}
