//! A secret value goes into each parser and renderer in ways that make it fail. No message may have it, and each
//! must still say where to look.

use std::{
    process::Command,
    sync::atomic::{AtomicUsize, Ordering},
};

use moorline_render::Values;
use moorline_sandbox::programs::Program;

use crate::support::Tree;

const CANARY: &str = "c4nary";
/// Also in upper case, in Base64 and as Go prints bytes.
const SPELLINGS: [&str; 4] = ["c4nary", "C4NARY", "YzRuYXJ5", "99 52 110"];
const SECRET: &str = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  key: ";

/// What a password can look like to YAML, when nobody has quoted it. `@@` stands for the canary.
const UNQUOTED: [&str; 22] = [
    "\"@@",
    "'@@",
    "\"\\q@@\"",
    "@@: x: y",
    "*@@",
    "&@@ [",
    "!@@!x y",
    "!!@@ [",
    "!!int @@",
    "!!binary @@!",
    "!<@@",
    "%@@",
    "`@@",
    "|@@",
    ">@@",
    "[@@",
    "{@@",
    "{{@@}}",
    "{[@@]: 1}",
    "- @@",
    "\"a\"@@",
    "@@\n\t@@: 1",
];

/// Each canary is another, so that hiding one does not hide the next by luck.
fn fill(text: &str) -> String {
    static NUMBER: AtomicUsize = AtomicUsize::new(1000);
    let canary = || format!("{CANARY}{}", NUMBER.fetch_add(1, Ordering::Relaxed));
    text.split("@@").map(str::to_owned).reduce(|filled, rest| filled + &canary() + &rest).unwrap()
}

/// The cases that went wrong, which are told together.
#[derive(Default)]
struct Faults(Vec<String>);

impl Faults {
    /// Expects the render to fail, and its message to have `place`.
    fn check(&mut self, tree: &Tree, path: &str, case: &str, place: &str) {
        let (said, failed) = match tree.try_render(path) {
            Ok(rendered) => (tree.notices(&rendered), false),
            Err(error) => (tree.shorten(&error), true),
        };
        if !failed || !said.contains(place) || SPELLINGS.iter().any(|spelling| said.contains(spelling)) {
            self.0.push(format!("{case}\n  => {said}"));
        }
    }

    #[track_caller]
    fn assert_none(self) {
        assert!(self.0.is_empty(), "{}", self.0.join("\n"));
    }
}

#[test]
fn manifests_and_files_of_variables_or_values() {
    let mut faults = Faults::default();
    for value in UNQUOTED {
        let text = fill(&format!("{SECRET}{value}\n"));
        let mut tree = Tree::new(&[("a.yaml", &text), ("chart/Chart.yaml", "apiVersion: v2"), ("b.j2", "")]);
        faults.check(&tree, "a.yaml", value, "a.yaml:");
        tree.options.values.push(Values::File(tree.root.join("a.yaml")));
        faults.check(&tree, "chart", value, "a.yaml:");
        tree.options.variable_files.push(tree.root.join("a.yaml"));
        faults.check(&tree, "b.j2", value, "a.yaml:");
    }
    let json = r#"{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": "#;
    for rest in
        [r#"{"a": "@@"#, r#"{"a": "\q@@"}}"#, r#"{"a": "@@" 1}}"#, r#""@@"}"#, r#"{"a": ["@@"]}}"#, "{}} @@"]
    {
        faults.check(&Tree::new(&[("a.json", &fill(&format!("{json}{rest}")))]), "a.json", rest, "a.json:1");
    }
    faults.assert_none();
}

#[test]
fn a_value_that_breaks_the_yaml_which_it_is_put_into() {
    let mut faults = Faults::default();
    for value in UNQUOTED {
        let mut tree = Tree::new(&[("a.yaml", &format!("{SECRET}${{key}}\n"))]);
        tree.write("a.j2", format!("{SECRET}{{{{ key }}}}\n"));
        tree.options.variables.set_data("key", &fill(value).into());
        faults.check(&tree, "a.j2", value, "a.j2:");
        tree.options.envsubst = true;
        faults.check(&tree, "a.yaml", value, "a.yaml:");
    }
    for value in ["${@@", "${@@!}", "${@@/x", "${-@@}"] {
        let mut tree = Tree::new(&[("a.yaml", &fill(&format!("{SECRET}'{value}'\n")))]);
        tree.options.envsubst = true;
        faults.check(&tree, "a.yaml", value, "a.yaml:5");
    }
    faults.assert_none();
}

#[test]
fn a_variable_that_looks_like_a_template() {
    let mut faults = Faults::default();
    for value in [
        "a{%@@",
        "a{% @@ %}",
        "{%if a%}{%end@@%}",
        "{%block a%}{%endblock @@%}",
        "a{#@@",
        "a{{@@",
        "{{@@}}",
        "a{{ @@ }}b",
        "{{ a @@ }}",
        "{{1|@@}}",
        "{{1 is @@}}",
        "{{@@()}}",
        "{{[].@@()}}",
        "{{1|int(@@=1)}}",
        "{%include \"@@\"%}",
        "{{lookup(\"@@\")}}",
        "#jinja2:@@:{{",
    ] {
        let mut tree = Tree::new(&[("a.j2", &format!("{SECRET}{{{{ key | quote }}}}\n"))]);
        tree.write("vars.yaml", fill(&format!("other: 1\nkey: '{value}'")));
        tree.options.variable_files.push(tree.root.join("vars.yaml"));
        faults.check(&tree, "a.j2", value, "vars.yaml:2: this variable's value is read as a template");
        tree.options.variables.set("key", &fill(value));
        faults.check(&tree, "a.j2", value, "--var key");
    }
    faults.assert_none();
}

#[test]
fn a_variable_that_a_template_misuses() {
    let mut faults = Faults::default();
    for template in [
        "{{ lookup('file', key) }}",
        "{{ lookup('file', pem) }}",
        "{{ lookup('template', map.key) }}",
        "{{ lookup('vars', key) }}",
        "{{ lookup(key) }}",
        "{% include key %}",
        "{% include [pem, key] %}",
        "{% extends key %}",
        "{{ [1] | map(key) | list }}",
        "{{ [1] | select(key) | list }}",
        "{{ map[key].a }}",
        "{{ 1 | int(**{key: 1}) }}",
        "{{ absent | mandatory(key) }}",
        "{{ key | hash(key) }}",
        "{{ -key }}",
        "{{ key is version('1', key) }}",
        "{{ key.index('z') }}",
        "{{ (key ~ '{').format() }}",
        "{{ (key ~ ': [') | from_yaml }}",
        "{{ [map] | subelements(key) }}",
        "{{ [map] | items2dict(key) }}",
    ] {
        let mut tree = Tree::new(&[("a.j2", &format!("{SECRET}{template}\n"))]);
        tree.write("vars.yaml", fill("key: @@\nmap: {key: x/@@}\npem: \"-----BEGIN\\n@@@@\\n\""));
        tree.options.variable_files.push(tree.root.join("vars.yaml"));
        faults.check(&tree, "a.j2", template, "a.j2:5");
    }
    faults.assert_none();
}

#[test]
fn kustomize_built_in_and_as_a_program() {
    let mut faults = Faults::default();
    for way in ["builtin", "program"] {
        let mut tree =
            Tree::new(&[("secret.yaml", &fill(&format!("{SECRET}@@\n")))]).with(Program::Kustomize);
        tree.options.env.insert("MOORLINE_KUSTOMIZE".into(), way.into());
        tree.write("bad.env", [CANARY.as_bytes(), b"\xff=1\n"].concat());
        tree.write("plain.txt", CANARY);
        tree.write("kustomization.yaml", "resources: [broken.yaml]");
        for value in UNQUOTED {
            tree.write("broken.yaml", fill(&format!("{SECRET}{value}\n")));
            faults.check(&tree, "", &format!("{way}: {value}"), ".yaml");
        }
        let patch = |patch: &str| {
            format!("resources: [secret.yaml]\npatches: [{{target: {{kind: Secret}}, patch: '{patch}'}}]")
        };
        let copy = |source: &str, target: &str| {
            format!(
                "resources: [secret.yaml]\nreplacements: [{{source: {{kind: Secret, fieldPath: stringData.key{source}}}, \
                 targets: [{{select: {{kind: Secret}}, fieldPaths: [{target}]}}]}}]"
            )
        };
        let generator = |rest: &str| format!("secretGenerator: [{{name: s, {rest}}}]");
        for kustomization in [
            generator("literals: [@@]"),
            generator("literals: [=@@]"),
            generator("literals: [a=@@, a=@@2]"),
            generator("literals: [{a: @@}]"),
            generator("literals: a=@@"),
            generator("literals: [*@@]"),
            generator("literals: [!!int @@]"),
            generator("literals: [{{@@}}]"),
            generator("literals: [a=@@], behavior: replace"),
            generator("envs: [bad.env]"),
            patch("[{op: test, path: /stringData/key, value: @@2}]"),
            patch("[{op: replace, path: /absent/key, value: @@}]"),
            patch("[{op: misspelt, path: /a, value: @@}]"),
            patch("[{op: add, path: /metadata, value: @@}]"),
            patch("{kind: Secret, metadata: {name: s}, stringData: [@@]}"),
            patch("{kind: Secret, metadata: {name: s}, stringData: {key: {a: @@}}}"),
            patch("stringData: {key: \"@@"),
            patch("@@"),
            copy(", options: {delimiter: '-', index: 5}", "stringData.key"),
            copy("", "stringData.key.deeper"),
            copy("", "stringData.key.0"),
            copy("", "metadata"),
            "resources: [plain.txt]".to_owned(),
            "generators: ['literals: [a=@@]']".to_owned(),
            "patches: [{path: secret.yaml, patch: 'a: @@'}]".to_owned(),
            "resources: [secret.yaml]\npatches: [{path: plain.txt}]".to_owned(),
            "resources: [secret.yaml]\npatchesStrategicMerge: ['stringData: {key: @@}']".to_owned(),
        ] {
            tree.write("kustomization.yaml", fill(&kustomization));
            faults.check(&tree, "", &format!("{way}: {kustomization}"), ":");
        }
    }
    faults.assert_none();
}

fn charts() -> [Tree; 3] {
    let [three, four] =
        [Program::Helm3, Program::Helm4].map(|helm| crate::helm::chart(&[]).with(helm).by_program());
    [crate::helm::chart(&[]), three, four]
}

#[test]
fn a_charts_own_values() {
    let mut faults = Faults::default();
    // The program names a template by its chart, and we by its directory.
    for (tree, top) in charts().into_iter().zip(["chart", "demo", "demo"]) {
        let values = "key: @@\nname: demo\nlines: \"a\\\"b\\n@@\\n\"\nodd: 'x{{@@}}'\nurl: 'http://a:@@/x@b'\n\
                      list: [-@@]\nstar: '*@@'";
        tree.write("chart/values.yaml", fill(values));
        for template in [
            "{{ range .Values.key }}{{ end }}",
            "{{ fail .Values.key }}",
            "{{ fail .Values.lines }}",
            "{{ fail (printf \"db_%s/x\" .Values.key) }}",
            "{{ fail (b64enc .Values.key) }}",
            "{{ fail (toYaml .Values) }}",
            "{{ range (upper .Values.key) }}{{ end }}",
            "{{ tpl .Values.odd . }}",
            "{{ urlParse .Values.url }}",
            "{{ mustToDate \"2006\" .Values.key }}",
            "{{ semver .Values.key }}",
            "{{ mustRegexMatch (cat \"(\" .Values.key) \"\" }}",
            "{{ include .Values.key . }}",
            "{{ mustFromJson .Values.key }}",
            "{{ index .Values.list .Values.key }}",
            "{{ .Values.key.deeper }}",
            "{{ .Values.lines }}",
            "key: {{ .Values.odd }}: 1",
            "key: {{ .Values.star }}",
            "{{ .Values.key }}",
        ] {
            tree.write("chart/templates/a.yaml", template);
            faults.check(&tree, "chart", template, &format!("{top}/templates/a.yaml"));
        }
        tree.write("chart/templates/a.yaml", "");
        for rule in [r#""pattern": "^z""#, r#""enum": ["z"]"#, r#""maxLength": 2"#] {
            tree.write("chart/values.schema.json", format!(r#"{{"properties": {{"key": {{{rule}}}}}}}"#));
            faults.check(&tree, "chart", rule, "key");
        }
        for value in UNQUOTED {
            tree.write("chart/values.yaml", fill(&format!("key: {value}\n")));
            faults.check(&tree, "chart", value, "values.yaml");
        }
    }
    faults.assert_none();
}

#[test]
fn a_subcharts_values_and_those_that_are_set() {
    let mut faults = Faults::default();
    for mut tree in charts() {
        tree.write("chart/charts/sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}");
        tree.write("chart/charts/sub/values.yaml", fill("key: @@"));
        tree.write("chart/charts/sub/templates/a.yaml", "{{ fail (toString .Values.key) }}");
        faults.check(&tree, "chart", "a subchart", "sub/templates/a.yaml");
        let mut tar = Command::new("tar");
        tar.current_dir(tree.root.join("chart/charts")).args([
            "--remove-files",
            "-czf",
            "sub-1.0.0.tgz",
            "sub",
        ]);
        assert!(tar.status().unwrap().success());
        faults.check(&tree, "chart", "a packed subchart", "sub/templates/a.yaml");

        for pairs in
            ["sub.key=a,@@2", "sub.key={a,@@2}", r"sub.key=a\,@@2", "sub.key=a,@@2.b", "sub.key={@@2"]
        {
            tree.options.values = vec![Values::Set(fill(pairs))];
            faults.check(
                &tree,
                "chart",
                pairs,
                if pairs.contains('{') == pairs.contains('}') && pairs.contains(['{', '\\']) {
                    "a.yaml"
                } else {
                    "--set"
                },
            );
        }
    }
    faults.assert_none();
}
