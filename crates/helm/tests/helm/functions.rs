//! Tables of calls and templates.

use std::collections::BTreeSet;

use moorline_helm::{Major, function_names};

use crate::judge::{BOTH, Case, assert_templates_agree, literal, shown};

const VALUES: &str =
    "{n: 3, big: 1000000, text: hello, list: [b, 1.5, x, null, b], map: {a: 1, b: {c: <x>}}}";
const HELPERS: &str = r#"{{ define "named" }}<{{ . }}>{{ end }}{{ define "outer" }}{{ include "named" . }}{{ end }}
{{ define "deep" }}{{ if . }}{{ include "deep" (sub . 1) }}{{ else }}end{{ end }}{{ end }}"#;
/// Empty, nil in both of Go's ways, and of every type that could be the wrong one.
const ODD: [&str; 11] = [
    "\"\"",
    "0",
    "-1",
    "true",
    ".Values.n",
    "nil",
    ".Values.none",
    "(.Values.none)",
    "list",
    "dict",
    "\"x\"",
];

pub(crate) fn chart() -> Case {
    let chart = Case::new()
        .with("values.yaml", VALUES.replace("{n:", "{'n':"))
        .with("templates/_helpers.tpl", HELPERS);
    chart
        .with("files/a.txt", "a\nb\n")
        .with("files/b.json", "{}")
        .with("files/c/d.json", "é")
        .with("e.json", "1")
}

fn lines(table: &str) -> impl Iterator<Item = &str> {
    table.lines().filter(|line| !line.starts_with("# "))
}

/// Each name with whether its result is made up, and its ordinary arguments.
fn calls() -> impl Iterator<Item = (&'static str, bool, Vec<&'static str>)> {
    lines(include_str!("calls.txt")).flat_map(|line| {
        let mut parts = line.trim_start_matches('~').split("; ");
        let (names, arguments) = (parts.next().unwrap(), Vec::from_iter(parts));
        names.split(' ').map(move |name| (name, line.starts_with('~'), arguments.clone()))
    })
}

#[test]
fn the_table_has_every_function() {
    assert_eq!(BTreeSet::from_iter(calls().map(|(name, ..)| name)), function_names().collect());
}

#[test]
fn every_function_with_ordinary_empty_nil_and_wrong_arguments() {
    let (mut templates, mut ordinary) = (Vec::new(), Vec::new());
    for (name, is_made_up, arguments) in calls() {
        let template = |arguments: &[&str]| {
            let call = format!("{name} {}", arguments.join(" "));
            // What is no time stands for now.
            let is_now = name.to_lowercase().contains("date")
                && !arguments.iter().any(|it| it.contains("toDate") || it.len() == 10);
            if is_made_up || is_now && !name.contains("oDate") {
                format!("{{{{ {call} | typeOf }}}}")
            } else {
                shown(&call)
            }
        };
        ordinary.extend((!name.starts_with("mustToY") && name != "mustToToml").then(|| template(&arguments)));
        templates.extend([template(&arguments), template(&[&arguments[..], &["1"]].concat())]);
        for index in 0..arguments.len() {
            templates.push(template(&arguments[..index]));
            templates.extend(
                ODD.map(|odd| template(&[&arguments[..index], &[odd], &arguments[index + 1..]].concat())),
            );
        }
    }
    templates.sort();
    templates.dedup();
    let refused = assert_templates_agree(&chart(), &templates, Major::Four);
    assert!(refused.iter().all(|template| template.contains("Toml")), "{refused:#?}");
    assert_eq!(assert_templates_agree(&chart(), &ordinary, Major::Three), [""; 0]);
}

#[test]
fn the_language_and_the_objects_of_a_chart() {
    let templates: Vec<_> = lines(include_str!("templates.txt")).map(String::from).collect();
    for helm in BOTH {
        assert_eq!(assert_templates_agree(&chart(), &templates, helm), [""; 0]);
    }
}

#[test]
fn yaml_as_people_write_it() {
    let template = |line: &str| {
        let text = line
            .replace("\\\\", "\0")
            .replace("\\n", "\n")
            .replace("\\t", "\t")
            .replace("\\r", "\r")
            .replace('\0', "\\");
        format!(
            "{{{{ $r := fromYaml {} }}}}{{{{ if $r.Error }}}}error{{{{ else }}}}{{{{ toJson $r }}}}{{{{ end }}}}",
            literal(&text)
        )
    };
    let templates: Vec<_> = lines(include_str!("yaml.txt")).map(template).collect();
    assert_eq!(assert_templates_agree(&chart(), &templates, Major::Four), [""; 0]);
}

#[test]
fn helm_can_use_the_keys_and_certificates_that_moorline_makes() {
    let made = r#"{{ $ca := genCA "ca" 30 }}{{ $leaf := genSignedCert "a" (list "::1") (list "*.a.test") 30 $ca }}
        {{- $curve := genCAWithKey "ca" 30 (genPrivateKey "ecdsa") }}
        {{- $all := dict "ca" $ca "leaf" $leaf "curve" $curve "edwards" (genCAWithKey "ca" 1 (genPrivateKey "ed25519")) }}
        {{- toJson (dict "apiVersion" "v1" "kind" "X" "metadata" (dict "name" "a") "all" $all "sealed" (encryptAES "k" "text")) }}"#;
    let [first, second] =
        [(); 2].map(|()| Case::new().with("templates/a.yaml", made).ours(Major::Four).unwrap().remove(0));
    assert!(first["sealed"] != second["sealed"] && first["all"]["ca"]["Key"] != second["all"]["ca"]["Key"]);
    for (name, label) in
        [("ca", "RSA PRIVATE"), ("leaf", "RSA PRIVATE"), ("curve", "EC PRIVATE"), ("edwards", "PRIVATE")]
    {
        assert!(
            first["all"][name]["Key"]
                .as_str()
                .unwrap()
                .starts_with(&format!("-----BEGIN {label} KEY-----\n"))
        );
    }
    // Go checks that a certificate belongs to the key with which it is to sign.
    let used = r#"{{ range .Values.all }}{{ $ca := buildCustomCert (b64enc .Cert) (b64enc .Key) }}
        {{- (genSignedCertWithKey "b" nil nil 1 $ca $.Values.all.curve.Key).Key }}{{ end }}{{ decryptAES "k" .Values.sealed }}"#;
    let chart = Case::new().with("values.yaml", first.to_string());
    assert_eq!(assert_templates_agree(&chart, &[used.into()], Major::Four), [""; 0]);
    assert!(
        chart
            .with("templates/a.yaml", format!("# {{{{ tpl `{used}` . | len }}}}"))
            .theirs(Major::Four)
            .is_ok()
    );
}
