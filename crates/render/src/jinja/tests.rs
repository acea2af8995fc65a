//! The templates under `tests/jinja-cases`, whose expected results `cargo xtask conformance` checks against
//! Ansible, and what is ours alone: confinement and data.

use std::{
    fs,
    path::{Path, PathBuf},
};

use moorline_manifest::{Origin, Problem};
use serde_json::json;

use super::{Reach, render, render_template};
use crate::Variables;

fn cases() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/jinja-cases")
}

fn read_variables(text: &str) -> Result<Variables, Problem> {
    let mut variables = Variables::default();
    variables.add_file(text, &Origin::new("vars.yaml")).map(|()| variables)
}

fn common() -> Variables {
    read_variables(&fs::read_to_string(cases().join("vars.yaml")).unwrap()).unwrap()
}

fn run(source: &str, variables: &Variables) -> Result<String, String> {
    let path = cases().join("templates/inline.j2");
    render_template(source, &path, variables, &Reach::Anywhere).map_err(|error| error.to_string())
}

#[track_caller]
fn assert_fails(source: &str, variables: &Variables, expected: &str) {
    let result = run(source, variables);
    assert!(
        result.as_ref().is_err_and(|error| error.contains(expected)),
        "{source:.200} gave {result:.200?}"
    );
}

#[test]
fn templates_render_as_in_ansible() {
    let paths = fs::read_dir(cases().join("templates")).unwrap().map(|entry| entry.unwrap().path());
    let templates: Vec<_> = paths.filter(|path| path.extension().is_some_and(|end| end == "j2")).collect();
    assert!(templates.len() > 10);
    let mut differences = String::new();
    for path in templates {
        let expected = fs::read_to_string(path.with_extension("out")).unwrap();
        let actual = run(&fs::read_to_string(&path).unwrap(), &common()).unwrap_or_else(|error| error);
        if actual != expected {
            differences += &format!("{}:\n{actual}\n", path.display());
        }
    }
    assert!(differences.is_empty(), "{differences}");
}

#[test]
fn failures_give_the_line_and_the_cause_but_no_value() {
    let mut wrong = Vec::new();
    for line in fs::read_to_string(cases().join("failures.txt")).unwrap().lines() {
        let (source, expected) = line.split_once(" => ").unwrap();
        let result = run(&format!("first\n{source}"), &common());
        let is_placed = |error: &str| {
            error.contains("inline.j2:2: ") || expected.contains(".j2:") || expected.contains(".yaml:")
        };
        if !result
            .as_ref()
            .is_err_and(|error| error.contains(expected) && is_placed(error) && !error.contains("hunter2"))
        {
            wrong.push(format!("{source} gave {result:?}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn no_filter_quotes_a_value_in_its_error() {
    let variables =
        read_variables("text: hunter2\nnumber: 7531\nlist: [hunter2]\nmap: {k: hunter2}").unwrap();
    let filters = "abs b64decode batch center combine comment dict2items dictsort first flatten float format \
        from_json from_yaml groupby hash human_to_bytes indent int items items2dict join max pow product \
        regex_findall regex_search round slice sort subelements sum to_json to_uuid to_yaml truncate zip";
    for filter in filters.split_whitespace() {
        for input in ["text", "number", "list", "map"] {
            for arguments in ["", "text", "number, list"] {
                let error = run(&format!("{{{{ {input} | {filter}({arguments}) }}}}"), &variables).err();
                assert!(
                    !error.iter().any(|text| text.contains("hunter2") || text.contains("7531")),
                    "{error:?}"
                );
            }
        }
    }
}

#[test]
fn lookups_and_filters_with_side_effects_are_refused_by_name() {
    for plugin in ["pipe", "url", "k8s", "password"] {
        let source = format!("{{{{ lookup('{plugin}', 'x', errors='ignore') }}}}");
        assert_fails(&source, &common(), &format!("the `{plugin}` lookup is refused"));
    }
    assert_fails("{{ query('kubernetes.core.k8s', kind='Pod') }}", &common(), "k8s` lookup is refused");
    assert_fails("{{ 10 | random }}", &common(), "`random`: refused");
}

#[test]
fn each_line_of_the_output_knows_its_line_in_the_template() {
    let source = "#jinja2: lstrip_blocks: True\na\n{% for p in ports %}\n  - {{ p }}\n{% endfor %}\n{{ 'x\\ny' }}\nz\n";
    let mapped =
        render(source, Path::new("t.j2"), &Origin::new("t.j2"), &common(), &Reach::Anywhere, None).unwrap();
    assert_eq!(mapped.text(), "a\n  - 80\n  - 443\nx\ny\nz\n");
    assert_eq!((1..=6).map(|line| mapped.source_line(line)).collect::<Vec<_>>(), [2, 4, 4, 6, 6, 7]);
    assert_fails(
        "#jinja2: trim_blocks: False\n\n{{ a.b }}",
        &common(),
        "inline.j2:3: `a` is undefined; give it with --var",
    );
}

#[test]
fn data_is_never_a_template() {
    let mut variables = read_variables("through: '{{ spec.list }}'").unwrap();
    variables.set_data("spec", &json!({"text": "{{ 1 + 1 }}", "list": ["{% bad"]}));
    variables.set_data("text", &json!("{{ spec }}"));
    let source = "{{ spec.text }} {{ through[0] }} {{ lookup('vars', 'text') }} {{ (spec | to_yaml | from_yaml).text }}";
    assert_eq!(run(source, &variables).unwrap(), "{{ 1 + 1 }} {% bad {{ spec }} {{ 1 + 1 }}");
}

#[test]
fn later_files_replace_whole_variables_and_flags_win() {
    let mut variables = read_variables("map: {a: 1}\ncount: 1\nkept: x").unwrap();
    variables.set("count", "2");
    variables.set("derived", "{{ kept }}y");
    variables.add_file("map: {b: 2}\ncount: 3", &Origin::new("later.yaml")).unwrap();
    assert_eq!(run("{{ [map, count, derived] }}", &variables).unwrap(), "[{'b': 2}, '2', 'xy']");
}

#[test]
fn files_of_variables_are_read_as_people_save_them() {
    for text in [
        "a: 1\r\nb: |\r\n  x\r\n",
        "---\n# note\na: 1\nb: \"x\\n\"\n...\n",
        "{\"a\": 1,\n\t\"b\": \"x\\n\"}",
        "a: 0\na: 1\nb: |\n  x\n---\n",
    ] {
        assert_eq!(run("{{ [a, b] }}", &read_variables(text).unwrap()).unwrap(), r"[1, 'x\n']", "{text:?}");
    }
    for (text, expected) in
        [(r#"{"a": 5E-01, "b": "1e3"}"#, "[0.5, '1e3']"), ("{a: 5E-01, b: 1e3}", "['5E-01', '1e3']")]
    {
        assert_eq!(run("{{ [a, b] }}", &read_variables(text).unwrap()).unwrap(), expected);
    }
    assert_eq!(format!("{:?}", read_variables("# nothing yet\n").unwrap()), "{}");
    assert_eq!(format!("{:?}", common()).find("hunter2"), None);

    for (text, expected) in [
        ("a: 1\nb: {{ a }}", "vars.yaml:2: a key must be a scalar; quote"),
        ("a: 1\nb: 'hunter2", "vars.yaml:2: invalid YAML"),
        ("```yaml\na: 1\n```", "vars.yaml:1: invalid YAML: the line is a Markdown fence"),
        ("a:\u{a0}hunter2\nb: 1", "vars.yaml:1: invalid YAML: the line has a no-break space"),
        ("a: !hunter2", "vars.yaml:1: unknown YAML tag"),
        ("A=1\nB=2", "`name: value`"),
        ("a: 1\n---\nb: 2", "single YAML document"),
        ("$ANSIBLE_VAULT;1.1;AES256\n6162", "Ansible Vault"),
        ("a: &a [*a]", "its own parent"),
    ] {
        let error = read_variables(text).unwrap_err().to_string();
        assert!(error.contains(expected) && !error.contains("hunter2"), "{text:.40}: {error}");
    }
    let vault = read_variables("a: 1\nkey: !vault |\n  $ANSIBLE_VAULT;1.1;AES256\n").unwrap();
    assert_eq!(run("{{ a }}", &vault).unwrap(), "1");
    assert_fails("{{ key | default('') }}", &vault, "`key` is encrypted");
}

#[test]
fn a_confined_template_reads_nothing_outside() {
    let directory = tempfile::tempdir().unwrap();
    let (root, outside) = (directory.path().join("root"), directory.path().join("outside.txt"));
    fs::create_dir(&root).unwrap();
    fs::write(root.join("inside.txt"), "inside").unwrap();
    fs::write(&outside, "outside").unwrap();
    let names = ["../outside.txt".to_owned(), outside.display().to_string()];
    let run = |source: &str, reach: &Reach| render_template(source, &root.join("t.j2"), &common(), reach);
    let confined = Reach::Within(root.clone());
    for form in ["{{ lookup('file', 'NAME') }}", "{{ lookup('template', 'NAME') }}", "{% include 'NAME' %}"] {
        assert_eq!(run(&form.replace("NAME", "inside.txt"), &confined).unwrap(), "inside");
        for source in names.iter().map(|name| form.replace("NAME", name)) {
            assert_eq!(run(&source, &Reach::Anywhere).unwrap(), "outside");
            assert!(run(&source, &confined).is_err(), "{source}");
        }
    }
    assert_eq!(
        run("{{ q('fileglob', '../*', '*') | map('basename') }}", &confined).unwrap(),
        "['inside.txt']"
    );
    assert!(
        run("{{ lookup('env', 'PATH') }}", &confined)
            .unwrap_err()
            .message
            .contains("may not read the environment")
    );
}

#[test]
fn no_text_makes_the_rewriting_panic() {
    let parts = [
        "{{", "}}", "{%", "%}", "{#", "#}", "(", ")", "[", "]", "{", "}", ".", "|", "%", "'", "\"", "\\",
        " ", "a", "é", "0", "is", "raw", "-", ".append(", "'%s'", "\n",
    ];
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..5000 {
        let body: String = (0..random.usize(..12)).map(|_| parts[random.usize(..parts.len())]).collect();
        let source =
            super::source::Source::of_variable(&format!("{{{{ {body} }}}}"), &Origin::new("t")).unwrap();
        assert_eq!(source.text.matches('\n').count(), body.matches('\n').count(), "{body:?}");
    }
}
