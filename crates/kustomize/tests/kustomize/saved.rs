//! Files as people save them.

use moorline_kustomize::ErrorKind;

use crate::tree::{Tree, Verdict};

const A: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n";
const B: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: b\n";

/// As PowerShell's `>` writes it.
fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[track_caller]
fn assert_refused(kustomization: &str, content: &[u8], kind: ErrorKind, start: &str) {
    let tree = Tree::new([("kustomization.yaml", kustomization.as_bytes()), ("file", content)]);
    let error = tree.build("").unwrap_err();
    assert!(error.kind() == kind && tree.shorten(&error).starts_with(start), "{start}: {error:?}");
}

#[test]
fn utf16_builds_as_it_does_with_the_program() {
    let kustomization = "resources: [a.yaml]\npatches: [{path: p.yaml}, {path: j.yaml, target: {name: a}}]\n";
    let tree = Tree::new([
        ("kustomization.yaml", utf16(kustomization)),
        ("a.yaml", utf16(&format!("# Note\n---\n{A}---\n"))),
        ("p.yaml", utf16(&format!("{A}data:\n  text: |\n    grüß\n    dich\n"))),
        ("j.yaml", utf16("- {op: add, path: /data/more, value: b}\n")),
    ]);
    assert_eq!(tree.compare(""), Verdict::Equal);
}

#[test]
fn utf16_is_read_past_its_first_document() {
    let both = utf16(&format!("{A}---\n{B}"));
    let tree = Tree::new([("kustomization.yaml", &b"resources: [a.yaml]"[..]), ("a.yaml", &both)]);
    let documents = tree.build("").unwrap().documents;
    assert_eq!(Vec::from_iter(documents.iter().map(|found| &found.value["metadata"]["name"])), ["a", "b"]);
}

#[test]
fn an_object_that_the_program_would_pass_over_is_an_error() {
    let (both, json) = (format!("{A}---\n{B}"), r#"{"kind": "A", "metadata": {"name": "a"}}"#);
    for (content, start) in [
        (both.replace('\n', "\r"), "file:6: kustomize would skip the text from here on"),
        (format!("{A}...\n{B}"), "file:6: kustomize would skip"),
        (format!("{json}\n{json}\n"), "file:2: kustomize would skip"),
        (format!("{A}{B}"), "file:6: kind is given twice; is a `---` missing"),
    ] {
        for kustomization in ["resources: [file]", "patches: [{path: file}]"] {
            assert_refused(kustomization, content.as_bytes(), ErrorKind::Invalid, start);
        }
    }
}

#[test]
fn a_marker_with_nothing_after_it_is_no_object() {
    for end in ["---", "...\n", "...\n# Note\n", "...\n---\n"] {
        let tree =
            Tree::new([("kustomization.yaml", "resources: [a.yaml]"), ("a.yaml", &format!("{A}{end}"))]);
        assert_eq!(tree.compare(""), Verdict::Equal, "{end}");
    }
}

#[test]
fn an_env_file_that_would_be_misread_is_an_error() {
    let generator = "configMapGenerator: [{name: a, envs: [file]}]";
    assert_refused(
        generator,
        b"# Note\rA=1\rB=2\r",
        ErrorKind::Invalid,
        "file: kustomize would take this for one line",
    );
    assert_refused(generator, &utf16("A=1\n"), ErrorKind::Invalid, "file: this is not UTF-8");
}

#[test]
fn a_syntax_error_names_its_cause_and_quotes_nothing() {
    for (content, start) in [
        (format!("```yaml\n{A}```\n"), "file:1: invalid YAML: the line is a Markdown fence"),
        (A.replace("  ", "\t"), "file:4: invalid YAML: the line is indented with a tab"),
        (A.replacen(' ', "\u{a0}", 1), "file:1: invalid YAML: the line has a no-break space"),
        (format!("{A}data:\n  key: @c4nary\n"), "file:6: invalid YAML: a character that cannot stand here"),
    ] {
        assert_refused("resources: [file]", content.as_bytes(), ErrorKind::Syntax, start);
    }
}
