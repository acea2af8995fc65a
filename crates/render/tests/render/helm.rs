use std::process::Command;

use moorline_manifest::Meta;
use moorline_render::{Capabilities, Values};
use moorline_sandbox::programs::Program;
use serde_json::json;

use crate::support::{Tree, assert_has, config_map, example, pipe};

const GENERATED: &str = "moorline.dev/generated-fields";
const CRD: &str = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata:\n  name: ";

/// A chart in the directory `chart`, for the built-in renderer with no program at hand.
pub(crate) fn chart(files: &[(&str, &str)]) -> Tree {
    let tree = Tree::new(&[("chart/Chart.yaml", "{apiVersion: v2, name: demo, version: 1.0.0}")]);
    files.iter().for_each(|(path, text)| tree.write(&format!("chart/{path}"), text));
    tree
}

/// The same, also as Helm 3, and for each version of the program.
fn charts(files: &[(&str, &str)]) -> [Tree; 4] {
    let [three, four] = [Program::Helm3, Program::Helm4].map(|helm| chart(files).with(helm).by_program());
    [chart(files), chart(files).with(Program::Helm3), three, four]
}

fn hook(name: &str, events: &str) -> String {
    format!("{}  annotations: {{\"helm.sh/hook\": \"{events}\"}}\n", config_map(name))
}

#[test]
fn the_example_keeps_its_hook_and_marks_its_password() {
    for mut tree in charts(&[]) {
        tree.options.release = "notes".into();
        tree.options.values.push(Values::Set("replicas=2".into()));
        let rendered = tree.render(example("chart"));
        let [secret, deployment, job] = rendered.objects.as_slice() else { panic!("{rendered:?}") };
        assert_eq!((secret.name(), secret.annotation(GENERATED)), ("notes", Some("/data/password")));
        assert_eq!(
            (deployment.annotation(GENERATED), &deployment.value()["spec"]["replicas"]),
            (None, &json!(2))
        );
        assert_eq!(job.annotation("helm.sh/hook"), Some("pre-install,pre-upgrade"));
        assert!(job.origin().file().ends_with("examples/chart/templates/migrate.yaml"));
        assert_has(&tree.notices(&rendered), "set once and then kept: /data/password");
    }
}

#[test]
fn values_the_release_and_the_cluster_reach_the_templates() {
    let data = "data:\n  values: {{ toJson .Values | quote }}\n  namespace: {{ .Release.Namespace }}\n  \
        minor: {{ .Capabilities.KubeVersion.Minor | quote }}\n  \
        widgets: {{ .Capabilities.APIVersions.Has \"example.com/v1/Widget\" | quote }}\n";
    let template = config_map("a") + data;
    for mut tree in
        charts(&[("templates/a.yaml", &template), ("values.yaml", "{a: 0, b: 0, c: 0, d: 0, gone: 0}")])
    {
        let from_powershell = "\u{feff}b: 1\r\nc: 1\r\nd: 1\r\ngone: null\r\n".encode_utf16();
        tree.write("one, two.yaml", from_powershell.flat_map(u16::to_le_bytes).collect::<Vec<_>>());
        tree.options.values = vec![
            Values::Set("d=3".into()),
            Values::File(tree.root.join("one, two.yaml")),
            Values::Data(json!({"c": "no", "d": 2})),
        ];
        tree.options.namespace = "shop".into();
        tree.options.cluster = Some(Capabilities::new("1.31", vec!["example.com/v1/Widget".into()]).into());
        let values = r#"{"a":0,"b":1,"c":"no","d":3}"#;
        let expected = json!({"values": values, "namespace": "shop", "minor": "31", "widgets": "true"});
        assert_eq!(tree.render("").objects[0].value()["data"], expected);
    }
}

#[test]
fn a_key_that_a_chart_leaves_blank_is_empty_and_not_absent() {
    let blank = config_map("a") + "data:\n  key: {{ \"\" | b64enc }}\n";
    let secret = blank.replace("ConfigMap", "Secret");
    for tree in charts(&[("templates/a.yaml", &blank), ("templates/b.yaml", &secret)]) {
        let data: Vec<_> =
            tree.render("chart").objects.iter().map(|object| object.value()["data"].clone()).collect();
        assert_eq!(data, [json!({"key": ""}), json!({"key": ""})]);
    }
}

#[test]
fn values_from_a_pipe_reach_every_chart() {
    let mut tree = Tree::new(&[]);
    for name in ["a", "b"] {
        tree.write(
            &format!("{name}/Chart.yaml"),
            format!("{{apiVersion: v2, name: {name}, version: 1.0.0}}"),
        );
        tree.write(&format!("{name}/templates/a.yaml"), config_map("{{ .Chart.Name }}{{ .Values.end }}"));
    }
    tree.options.values.push(Values::File(pipe("end: x")));
    assert_eq!(tree.names(""), ["ax", "bx"]);
}

#[test]
fn crds_are_included_and_hooks_that_never_run_are_left_out() {
    let hooks = [
        hook("test", "test"),
        hook("delete", "pre-delete, post-rollback"),
        hook("both", "pre-delete,post-upgrade"),
    ];
    let crds = format!("{CRD}a.example.com\n---\n{CRD}b.example.com\n");
    for mut tree in charts(&[("crds/all.yaml", &crds), ("templates/hooks.yaml", &hooks.join("---\n"))]) {
        assert_eq!(tree.names("chart"), ["a.example.com", "b.example.com", "delete", "both"]);
        let rendered = tree.render("chart");
        assert_eq!(tree.shorten(&rendered.objects[1].origin().file()), "chart/crds/all.yaml");
        assert_eq!(rendered.notices.len(), 1, "{rendered:?}");
        assert_has(&tree.notices(&rendered), "chart/templates/hooks.yaml:");
        assert_has(&tree.notices(&rendered), ": ConfigMap test is left out");
        tree.options.raw = true;
        assert_eq!(tree.names("chart").len(), 5);
    }
}

#[test]
fn a_helm_2_chart_keeps_its_crd_hooks() {
    let crd_hook = |name| format!("{CRD}{name}\n  annotations:\n    \"helm.sh/hook\": crd-install\n");
    for tree in charts(&[
        ("Chart.yaml", "apiVersion: \"1.0\"\r\nname: old\r\nversion: 1.0.0\r\nengine: gotpl\r\n"),
        ("crds/both.yaml", &format!("{CRD}both.example.com\n")),
        ("templates/crds.yaml", &[crd_hook("both.example.com"), crd_hook("old.example.com")].join("---\n")),
    ]) {
        let objects = tree.render("chart").objects;
        let seen: Vec<_> = objects.iter().map(|crd| (crd.name(), crd.annotation("helm.sh/hook"))).collect();
        assert_eq!(seen, [("both.example.com", None), ("old.example.com", Some("crd-install"))]);
    }
}

#[test]
fn what_derives_from_a_random_value_is_marked_and_a_random_name_is_reported() {
    let template = format!(
        "{{{{ $key := randAlphaNum 20 }}}}\n{}  annotations:\n    checksum/key: x{{{{ sha256sum $key }}}}\n---\n{}",
        config_map("derived"),
        config_map("job-{{ lower $key }}"),
    );
    for tree in charts(&[("templates/a.yaml", &template)]) {
        let rendered = tree.render("chart");
        assert_eq!(rendered.objects[0].annotation(GENERATED), Some("/metadata/annotations/checksum~1key"));
        assert_has(&tree.notices(&rendered), "has another name on each render");
    }
}

#[test]
fn a_failure_names_its_template_and_no_value() {
    for mut tree in charts(&[]) {
        tree.options.values =
            vec![Values::Set("password=c4nary-one".into()), Values::Data(json!({"token": "c4nary two"}))];
        for (template, expected) in [
            ("{{ required \"give a host\" .Values.host }}", "give a host"),
            (
                "{{ fail (printf \"bad %s, %s\" .Values.password .Values.token) }}",
                "bad (value not shown), (value",
            ),
            ("{{ range .Values.password }}{{ end }}", "templates/a.yaml:1"),
            ("kind: Secret\nstringData:\n  key: *{{ .Values.password }}", "templates/a.yaml"),
            ("kind: Secret\nstringData:\n  key: *c4nary", "templates/a.yaml"),
            ("kind: Secret\nstringData:\n  key: !!int c4nary", "templates/a.yaml"),
            ("kind: Secret\nstringData:\n  key: {{ \"{{c4nary}}\" }}", "templates/a.yaml"),
        ] {
            tree.write("chart/templates/a.yaml", template);
            let errors = tree.errors("chart");
            assert_has(&errors, "templates/a.yaml");
            assert_has(&errors, expected);
            assert!(!errors.contains("c4nary"), "{errors}");
        }
    }
}

#[test]
fn bad_values_and_a_missing_helm_are_named() {
    let mut tree = chart(&[]).by_program();
    tree.write("values.yaml", "# A list\n- a\n");
    assert_has(&tree.errors("chart"), "needs helm, version 3 or 4, which is not on PATH; install it");
    tree.options.values.push(Values::File(tree.root.join("values.yaml")));
    assert_eq!(tree.errors("chart"), "values.yaml:2: expected values in the form `name: value`");
}

#[test]
fn the_set_family_ranks_as_in_helm() {
    let template = config_map("a") + "data: {values: {{ toJson .Values | quote }}}\n";
    for mut tree in charts(&[("templates/a.yaml", &template)]) {
        tree.write("motd", "a,b\n");
        tree.options.values = vec![
            Values::SetLiteral("e=x,y".into()),
            Values::SetFile("d".into(), tree.root.join("motd")),
            Values::SetString("c=1,d=1".into()),
            Values::Set("b=1,c=2".into()),
            Values::SetJson("a=[1],b=2".into()),
        ];
        let expected = r#"{"a":[1],"b":1,"c":"1","d":"a,b\n","e":"x,y"}"#;
        assert_eq!(tree.render("chart").objects[0].value()["data"]["values"], expected);
    }
}

#[test]
fn a_packed_chart_is_a_source_and_ignored_files_are_not_read() {
    let files = [
        ("templates/a.yaml", &*config_map("a")),
        ("templates/b.yaml", "{{ fail }}"),
        (".helmignore", "b.yaml\nlink"),
    ];
    for tree in charts(&files) {
        let packed = Command::new("tar")
            .current_dir(&tree.root)
            .args(["--exclude=b.yaml", "-czf", "c.tgz", "chart"])
            .status();
        assert!(packed.unwrap().success());
        tree.link("chart/link", "nowhere");
        assert_eq!([tree.names("c.tgz"), tree.names("chart")], [["a"], ["a"]]);
    }
}

#[test]
fn a_schema_stops_a_run_but_only_warns_where_it_used_to_be_skipped() {
    let files =
        [("templates/a.yaml", &*config_map("a")), ("values.schema.json", r#"{"required": ["host"]}"#)];
    assert_has(&chart(&files).errors("chart"), "chart/values.schema.json: .Values lacks host");
    let confined = chart(&files).confined();
    assert_has(&confined.notices(&confined.render("chart")), ".Values lacks host");
}
