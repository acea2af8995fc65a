//! Errors say where, through which templates and with which value, and never what that value is.

use moorline_helm::{ErrorKind, Major, Set};
use moorline_manifest::Problem;

use crate::{charts::object, judge::Case};

const HELPERS: &str = r#"{{ define "outer" }}
{{- include "inner" .db }}
{{- end }}
{{ define "inner" -}}
first: 1
second: {{ .password }}
{{- end }}
{{ define "loud" }}{{ .auth.port | upper }}{{ end }}"#;

fn case(template: &str) -> Case {
    let values =
        "{db: {password: 'c4nary: c4nary', auth: {port: 44444}}, odd: 'x{{c4nary}}', items: [{a: c4nary}]}";
    Case::new()
        .with("values.yaml", values)
        .with("templates/_h.tpl", HELPERS)
        .with("templates/a.yaml", template)
}

#[test]
fn a_fault_of_a_template() {
    for (template, expected) in [
        ("a\n{{ if true }}\n", "c/templates/a.yaml:2: the block that starts here has no {{ end }}"),
        ("\n\n{{ uper 1 }}", r#"c/templates/a.yaml:3: there is no such function "uper""#),
        (
            "\n{{ .Values.cache.size }}",
            r#"c/templates/a.yaml:2: a value that is not set is asked for the field "size" (with .Values.cache.size)"#,
        ),
        (
            "\n{{ include \"loud\" .Values.db }}",
            "c/templates/_h.tpl:8: upper: argument 1 has the type float64, but has to be of the type string \
             (with .Values.db.auth.port; included from templates/a.yaml:2)",
        ),
        (
            "{{ range .Values.items }}\n{{ first .a }}{{ end }}",
            "c/templates/a.yaml:2: first: a value of the type string is no list (with .Values.items[0].a)",
        ),
        (
            "{{ tpl \"{{ .Values.db.c4nary.a }}\" . }}",
            "c/templates/a.yaml:1: a value that is not set is asked for the field (with .Values.db)",
        ),
        ("{{ tpl .Values.odd . }}", "c/templates/a.yaml:1: there is no such function (with .Values.odd)"),
        (
            "{{ include .Values.odd . }}",
            "c/templates/a.yaml:1: include: there is no such template (with .Values.odd)",
        ),
        (
            "{{ required \"give a host\" .Values.host }}",
            "c/templates/a.yaml:1: give a host (with .Values.host)",
        ),
    ] {
        assert_eq!(case(template).error(), expected);
    }
}

#[test]
fn a_fault_of_the_yaml_that_came_out() {
    let template = format!(
        "{{{{- /* a\nb */}}}}\n{}---\n{}data:\n  {{{{- include \"outer\" .Values | nindent 2 }}}}\n",
        object("X", "a"),
        object("X", "b")
    );
    let error = case(&template).error();
    assert!(error.starts_with("c/templates/a.yaml:13: invalid YAML: "), "{error}");
    assert!(
        error.ends_with("(through templates/_h.tpl:2, templates/_h.tpl:6)") && !error.contains("c4nary"),
        "{error}"
    );
}

#[test]
fn a_field_knows_its_line_and_its_value() {
    let template = object("X", "a")
        + "{{- range until 3 }}\nk{{ . }}: 1\n{{- end }}\n{{- with .Values.db }}\ndb:\n  {{- toYaml . | nindent 2 }}\n{{- end }}\nlast: {{ .Values.db.auth.port }}\n";
    let case = case(&template);
    let object = case.render(&case.request(Major::Four)).unwrap().remove(0);
    let problem = |pointer| Problem::new(object.origin_of(pointer), "bad").to_string();
    assert_eq!(problem("/k2"), "c/templates/a.yaml:6: bad");
    assert_eq!(problem("/db/auth/port"), "c/templates/a.yaml:10: bad (with .Values.db)");
    assert_eq!(problem("/last"), "c/templates/a.yaml:12: bad (with .Values.db.auth.port)");
}

#[test]
fn a_bad_argument_is_not_quoted() {
    for (kind, argument) in [
        (Set::Typed, "a=b,c4nary"),
        (Set::Typed, "a={c4nary"),
        (Set::Json, "a=c4nary"),
        (Set::Text, "a=b,c[c4nary]=1"),
    ] {
        let error = Case { sets: vec![(kind, argument.into())], ..Case::new() }.error();
        assert!(error.starts_with(kind.flag()) && !error.contains("c4nary"), "{error}");
    }
}

#[test]
fn what_is_not_known_is_refused_by_name() {
    for (expression, expected) in [
        ("genPrivateKey \"dsa\"", "DSA is not implemented"),
        ("1i", "a complex number is not implemented"),
        ("printf \"%p\" .Values", "%p is not implemented"),
        ("now.ISOWeek", "ISOWeek: this method of time.Time is not implemented"),
        ("fromYaml \"a: b: c\" | toYaml | sha256sum", "Helm's wording of that is not implemented"),
    ] {
        let error = case(&format!("{{{{ {expression} }}}}")).ours(Major::Four).unwrap_err();
        assert!(error.kind == ErrorKind::Unsupported && error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn an_authority_signs_only_with_its_own_key() {
    let template = r#"{{ $key := genPrivateKey "ecdsa" }}{{ $other := (genCAWithKey "a" 1 (genPrivateKey "ecdsa")).Cert }}
        {{- genSignedCertWithKey "b" nil nil 1 (buildCustomCert (b64enc $other) (b64enc $key)) $key }}"#;
    assert!(case(template).error().ends_with("the key does not belong to the certificate"));
}
