use moorline_render::{Capabilities, Cluster, Error, Source, render};
use moorline_sandbox::testing::block_on;
use serde_json::json;

use crate::support::{Tree, assert_has, config_map, pipe};

#[test]
fn a_directory_is_walked_by_name_without_hidden_and_foreign_files() {
    let tree = Tree::new(&[
        ("b.YML", &config_map("b")),
        ("a/deep/a.yaml", &config_map("a")),
        ("c.Json", r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}}"#),
        ("d.yaml.J2", &config_map("{{ 'd' }}")),
        ("empty.yaml", ""),
        ("README.md", "# Not a manifest: ["),
        ("b.yaml~", "["),
        (".github/ci.yaml", "on: push"),
        ("../common/e.yaml", &config_map("e")),
    ]);
    tree.link("e", "../common");
    tree.link(".#b.YML", "an editor's lock");
    assert_eq!(tree.names(""), ["a", "b", "c", "d", "e"]);
}

#[test]
fn every_problem_is_listed_together() {
    let tree = Tree::new(&[
        ("a.yaml", &config_map("same")),
        ("b.yaml", &format!("{}data: {{a: b}}", config_map("same"))),
        ("c.json", "{\"a\":\n  [1 }"),
        ("d.yaml", "apiVersion: extensions/v1beta1\nkind: Ingress\nmetadata: {name: old}"),
        ("e/Kustomization.yaml", "resources: []"),
        ("moorline.yaml", "apps: {}"),
    ]);
    tree.link("gone", "nowhere");
    tree.link("loop/again", "../loop");
    let errors = tree.errors("");
    for expected in [
        "b.yaml:1: ConfigMap same is also defined, differently, at a.yaml:1",
        "c.json:2: invalid JSON",
        "d.yaml:1: Ingress old: ",
        "networking.k8s.io/v1",
        "e/Kustomization.yaml: this file is not a manifest; to have its directory built, rename it to kustomization.yaml",
        "moorline.yaml: this file is not a manifest; if it is a project file, give it to --project",
        "gone: this link leads nowhere",
        "loop/again: this link leads to a directory that contains it",
    ] {
        assert_has(&errors, expected);
    }
    assert_eq!(tree.errors("absent.yaml"), "absent.yaml: no such file or directory; check the path");
}

#[test]
fn dash_k_needs_a_kustomization() {
    let tree = Tree::new(&[("a.yaml", &config_map("a"))]);
    let error = block_on(render(&[Source::Kustomization(tree.root.clone())], &tree.options)).unwrap_err();
    assert_has(&error.to_string(), "which -k needs");
}

#[test]
fn raw_skips_the_clean_up_the_filters_and_the_conversion() {
    let mut tree = Tree::new(&[
        ("a.yaml", &format!("{}status: {{}}", config_map("a"))),
        ("again.yaml", &config_map("a")),
        ("b.yaml", &format!("{}  labels: {{tier: test}}", config_map("b"))),
        (
            "c.yaml",
            "{apiVersion: admissionregistration.k8s.io/v1beta1, kind: MutatingWebhookConfiguration, metadata: {name: c}}",
        ),
    ]);
    tree.options.exclude = ["", "tier in (test)"].map(|selector| selector.parse().unwrap()).into();
    let rendered = tree.render("");
    assert_eq!(tree.names(""), ["a", "c"]);
    assert_eq!((rendered.objects[0].value().get("status"), rendered.objects[1].version()), (None, "v1"));
    assert_has(&tree.notices(&rendered), "c.yaml:1: MutatingWebhookConfiguration c: converted from");

    tree.options.raw = true;
    let raw = tree.render("").objects;
    assert_eq!((raw.len(), &raw[0].value()["status"], raw[3].version()), (4, &json!({}), "v1beta1"));
}

#[test]
fn the_cluster_is_asked_only_when_its_answer_matters() {
    let flow_schema =
        "apiVersion: flowcontrol.apiserver.k8s.io/v1beta3\nkind: FlowSchema\nmetadata: {name: f}";
    let mut tree = Tree::new(&[("a.yaml", &config_map("a")), ("old.yaml", flow_schema)]);
    tree.options.cluster = Some(Cluster::ask(async { Err("no connection") }));
    assert_eq!(tree.names("a.yaml"), ["a"]);
    assert!(matches!(tree.try_render("old.yaml"), Err(Error::Cluster(_))));

    tree.options.cluster = Some(Capabilities::new("1.31", Vec::new()).into());
    assert_eq!(tree.names("old.yaml"), ["f"]);
    tree.options.cluster = Some(Capabilities::new("v1.32.4-eks-1", Vec::new()).into());
    assert_has(&tree.errors("old.yaml"), "flowcontrol.apiserver.k8s.io/v1");
}

#[test]
fn lines_survive_jinja_and_substitution() {
    let template = "{% for n in [1, 2] %}\n# {{ n }}\n{% endfor %}\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ name }}\n  \
        annotations:\n    a: \"${LONG}\"\n    b: ${B}\n";
    let mut tree = Tree::new(&[("a.yaml.j2", template), ("vars.yaml", "name: a\nLONG: \"one\\n      two\"")]);
    tree.options.variable_files.push(tree.root.join("vars.yaml"));
    assert_eq!(tree.render("").objects[0].value()["metadata"]["annotations"]["b"], "${B}");

    tree.options.envsubst = true;
    assert_has(&tree.errors(""), "a.yaml.j2:10: the variable B is not set");
    tree.options.variables.set("B", "1");
    assert_has(&tree.errors(""), "a.yaml.j2:10: metadata.annotations.b must be a string");
}

#[test]
fn the_inputs_are_known_after_a_failure_too_but_not_with_a_template() {
    let tree = Tree::new(&[("plain/a.yaml", "["), ("jinja/a.j2", &config_map("a"))]);
    let Err(Error::Input { inputs, .. }) = tree.try_render("plain") else { panic!("it rendered") };
    assert_eq!((inputs.paths, inputs.incomplete), ([tree.root.join("plain")].into(), false));
    assert!(tree.render("jinja").inputs.incomplete);
}

#[test]
fn files_that_are_still_encrypted_are_refused() {
    let sops = "sops:\n  mac: ENC[AES256_GCM,data:AAAA]\n";
    let tree = Tree::new(&[
        ("bad/a.yaml", "# STRONGBOX ENCRYPTED RESOURCE ; See the docs\nAAAA\n"),
        ("bad/b.yaml", "-----BEGIN AGE ENCRYPTED FILE-----\nAAAA\n"),
        ("bad/c.yaml", &(config_map("c") + sops)),
        ("bad/d.yaml", "\0GITCRYPT\0AAAA"),
        (
            "operator.yaml",
            &format!("apiVersion: example.com/v1\nkind: SopsSecret\nmetadata: {{name: s}}\n{sops}"),
        ),
    ]);
    let errors = tree.errors("bad");
    for tool in ["strongbox", "age", "SOPS", "git-crypt"] {
        assert_has(&errors, &format!("is still encrypted by {tool};"));
    }
    assert_eq!(tree.names("operator.yaml"), ["s"]);
}

#[test]
fn variables_and_lookups_give_no_ciphertext() {
    let mut tree = Tree::new(&[
        ("a.j2", "{{ lookup('file', 'key') }}"),
        ("key", "$ANSIBLE_VAULT;1.1;AES256\n6162\n"),
        ("vars.yaml", "password: ENC[AES256_GCM,data:AAAA]\nsops:\n  mac: ENC[AES256_GCM,data:AAAA]\n"),
    ]);
    assert_has(&tree.errors("a.j2"), "a.j2:1: key is still encrypted by Ansible Vault; decrypt it");
    tree.options.variable_files.push(tree.root.join("vars.yaml"));
    assert_has(&tree.errors("a.j2"), "vars.yaml: the file is still encrypted by SOPS; decrypt it");
}

#[test]
fn a_pipe_gives_every_render_the_same_text_and_must_not_be_empty() {
    let mut tree = Tree::new(&[]);
    let manifest = pipe(&config_map("${NAME_IN_PIPE:=lost}"));
    tree.options.envsubst = true;
    tree.options.variable_files.push(pipe("NAME_IN_PIPE: kept"));
    for _ in 0..2 {
        assert_eq!(tree.names(manifest.to_str().unwrap()), ["kept"]);
    }
    tree.options.variable_files.push(pipe(""));
    assert_has(&tree.errors(""), "the pipe is empty; check the command that feeds it");
}
