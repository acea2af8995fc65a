use moorline_manifest::decode;

use crate::{clean, errors, file, objects};

const HEAD: &str = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: s\n";

#[test]
fn each_fault_is_named_at_its_line() {
    for (tail, expected) in [
        (
            "  labels:\n    version: 1.0\n",
            "a.yaml:6: metadata.labels.version must be a string, but is a number; put",
        ),
        (
            "  annotations:\n    a/b: yes\n",
            "a.yaml:6: metadata.annotations.a/b must be a string, but is a boolean",
        ),
        ("  labels: [a]\n", "a.yaml:5: metadata.labels must be a map, but is a list"),
        ("  namespace: 2024\n", "a.yaml:5: metadata.namespace must be a string"),
        ("  name: t\n", "a.yaml:5: the key \"name\" is given twice"),
        (
            "kind: Role\n",
            "a.yaml:5: the key \"kind\" is given twice, with different values; is a `---` missing",
        ),
        ("type: {{ .Values.type }}\n", "a.yaml:5: a key must be a string; is this a template"),
        ("\tlabels: {}\n", "a.yaml:5: invalid YAML: the line is indented with a tab"),
        ("```\n", "a.yaml:5: invalid YAML: the line is a Markdown fence"),
        ("<<<<<<< HEAD\ntype: a\n=======\n", "a.yaml:5: invalid YAML: the line marks a merge conflict"),
        ("---\nkind:\u{a0}Pod\nspec: {}\n", "a.yaml:6: invalid YAML: the line has a no-break space"),
        ("---\n// A note\n{\n  \"kind\": \"Pod\"\n}", "a.yaml:6: invalid YAML: a comment starts with #"),
        ("size: .inf\n", "a.yaml:5: JSON has no infinity"),
        ("<<: 1\n", "a.yaml:5: `<<` takes a map"),
        ("a: &a [*a]\n", "a.yaml:5: an alias stands inside its own anchor"),
        ("---\njust text\n", "a.yaml:6: expected a Kubernetes object"),
        ("---\nreplicas: 1\n", "a.yaml:6: the object has no apiVersion and no kind"),
        (
            "---\napiVersion: v1\nkind: Pod\nmetadata:\n  generateName: p-\n",
            "a.yaml:9: the object has no metadata.name; gen",
        ),
        ("---\napiVersion: v1\nkind: List\n", "a.yaml:6: the List has no items"),
    ] {
        let found = errors(&format!("{HEAD}{tail}"));
        assert!(found.len() == 1 && found[0].starts_with(expected), "{tail}: {found:?}");
    }
}

#[test]
fn a_broken_document_does_not_hide_the_next() {
    let found = errors("a: [\n---\nkind: Pod\n---\n{\"a\": 1, \"a\": 2}\n");
    for expected in ["invalid YAML", "a.yaml:3: the object has no apiVersion", "a.yaml:5: the key \"a\""] {
        assert!(found.iter().any(|error| error.contains(expected)), "{expected}: {found:?}");
    }
}

#[test]
fn text_in_another_encoding_is_refused_at_its_line() {
    let latin1 = decode(b"a: 1\nb: gr\xfc\xdf\n", &file()).unwrap_err();
    assert_eq!(latin1.to_string(), "a.yaml:2: the text is not valid UTF-8; save the file as UTF-8");
    assert!(decode(b"a\0:\0", &file()).unwrap_err().message.contains("UTF-16 without a byte-order mark"));
}

#[test]
fn no_error_quotes_a_value() {
    for value in [
        "*c4nary",
        "@c4nary",
        "\"c4nary",
        "\"\\c4nary\"",
        "c4nary: x: y",
        "!!int c4nary",
        "!c4nary!x y",
        "[c4nary",
        "|c4nary",
    ] {
        let found = errors(&format!("{HEAD}stringData:\n  password: {value}\n")).concat();
        assert!(!found.is_empty() && !found.contains("4nary"), "{value}: {found}");
    }
    let twice = errors(&format!("{HEAD}stringData:\n  pin: c4nary\n  pin: c4nary2\n")).concat();
    assert!(twice.contains("\"pin\"") && !twice.contains("4nary"), "{twice}");
    let number = clean(objects(&format!("{HEAD}stringData:\n  pin: 47114711\n"))).unwrap_err().to_string();
    assert_eq!(
        number,
        "a.yaml:6: Secret s: stringData.pin must be a string, but is a number; put the value in quotes"
    );
}
