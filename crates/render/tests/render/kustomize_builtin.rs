//! The builder in process as a part of a render. Unless a test says so, there is no program to fall back to.

use std::{process::Command, time::Duration};

use moorline_manifest::{Object, Origin, Reader};
use moorline_render::Bases;
use moorline_sandbox::{
    programs::Program,
    testing::{self, capped},
};

use crate::support::{Tree, assert_has, config_map, example};

fn forced(mut tree: Tree, way: &str) -> Tree {
    tree.options.env.insert("MOORLINE_KUSTOMIZE".into(), way.into());
    tree
}

#[test]
fn the_example_builds_without_a_program_as_it_does_with_one() {
    let [builtin, program] = [Tree::new(&[]), forced(Tree::new(&[]).with(Program::Kustomize), "program")]
        .map(|tree| {
            let objects = tree.render(example("kustomize/production")).objects;
            objects.into_iter().map(|object| object.into_value()).collect::<Vec<_>>()
        });
    assert_eq!((builtin.len(), builtin), (3, program));
}

#[test]
fn what_is_not_built_in_goes_to_the_program_with_a_notice() {
    let files = [
        ("app/kustomization.yaml", "resources: [a.yaml]\nopenapi: {version: v1.21.2}"),
        ("app/a.yaml", &*config_map("a")),
    ];
    let reason = "app/kustomization.yaml:2: the field openapi is not built in";
    let errors = Tree::new(&files).errors("app");
    assert_has(&errors, reason);
    assert_has(&errors, "neither is on PATH");

    let tree = Tree::new(&files).with(Program::Kustomize);
    assert_eq!(tree.names("app"), ["a"]);
    assert_eq!(tree.notices(&tree.render("app")), format!("{reason}, so the kustomize program built app"));

    let tree = forced(tree, "builtin");
    assert_eq!(tree.errors("app"), reason);
    assert_eq!(
        forced(tree, "yes").errors("app"),
        "MOORLINE_KUSTOMIZE: has to be builtin or program, not \"yes\""
    );
}

#[test]
fn a_plain_mistake_needs_no_program() {
    let tree = Tree::new(&[("kustomization.yaml", "resources:\n- absent.yaml")]).with(Program::Kustomize);
    assert_eq!(tree.errors(""), "kustomization.yaml:2: cannot read absent.yaml: it does not exist");
}

#[test]
fn a_build_has_as_much_time_as_the_program_would() {
    capped(256, || {
        let mut tree = Tree::new(&[("kustomization.yaml", "namePrefix: a-")]).with(Program::Kustomize);
        tree.options.timeout = Duration::ZERO;
        assert_has(
            &tree.errors(""),
            "kustomization.yaml:1: the build takes longer than the limit of 0ns; split the app",
        );
    });
}

#[test]
fn the_inputs_are_the_files_that_were_read() {
    let tree = Tree::new(&[
        ("app/kustomization.yaml", "resources: [../base]"),
        ("base/kustomization.yaml", "resources: [a.yaml]"),
        ("base/a.yaml", &config_map("a")),
        ("base/README.md", ""),
    ]);
    let inputs = tree.render("app").inputs;
    let counts = |path: &str| inputs.paths.iter().any(|input| tree.root.join(path).starts_with(input));
    assert!(counts("base/a.yaml") && counts("base/kustomization.yml") && !counts("base/README.md"));
    assert!(!inputs.incomplete);
}

#[test]
fn renders_read_anew_unless_they_share_their_bases() {
    let mut tree =
        Tree::new(&[("kustomization.yaml", "resources: [a.yaml]"), ("a.yaml", &config_map("first"))]);
    assert_eq!(tree.names(""), ["first"]);
    tree.options.bases = Some(Bases::default());
    for name in ["second", "third"] {
        tree.write("a.yaml", config_map(name));
        assert_eq!(tree.names(""), ["second"]);
    }
}

#[test]
fn a_confined_build_reads_nothing_outside_and_nothing_encrypted() {
    let tree = Tree::new(&[
        ("../out/kustomization.yaml", "resources: []"),
        ("../out/a.yaml", &config_map("a")),
        ("base/kustomization.yaml", "resources:\n- ../../out"),
        ("app/secret.env", "# STRONGBOX ENCRYPTED RESOURCE ; See the docs\nAAAA\n"),
    ])
    .confined();
    tree.link("app/link", "../../out");
    for (kustomization, expected) in [
        ("resources: [../base]", "base/kustomization.yaml:2: ../../out leads out of the repository"),
        ("resources: [../../absent]", "../../absent leads out of the repository"),
        ("components: [link]", "link leads out of the repository"),
        ("patches: [{path: link/a.yaml}]", "link/a.yaml leads out of the repository"),
        ("patches: [{path: link/absent.yaml}]", "link/absent.yaml leads out of the repository"),
        ("transformers: [link]", "link leads out of the repository"),
        (
            "secretGenerator: [{name: s, envs: [secret.env]}]",
            "app/secret.env: the file is still encrypted by strongbox",
        ),
    ] {
        tree.write("app/kustomization.yaml", kustomization);
        assert_has(&tree.errors("app"), expected);
    }
}

#[test]
fn helm_charts_are_inflated_as_by_kustomize_and_helm() {
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\ndata:
  facts: {{ .Release.Namespace }} {{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has `a.io/v1` }}
  values: {{ toJson .Values | quote }}\n";
    let hook = "apiVersion: v1\nkind: Secret\nmetadata: {name: h, annotations: {helm.sh/hook: pre-install}}";
    let crd =
        "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: as.a.io}";
    let mut tree = Tree::new(&[
        ("charts/web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}"),
        ("charts/web/values.yaml", "{a: 1, b: {c: 1, d: [1]}}"),
        ("charts/web/templates/a.yaml", template),
        ("charts/web/templates/hook.yaml", hook),
        ("charts/web/crds/a.yaml", crd),
        ("one.yaml", "{a: 2, b: {d: [2], e: 2}}"),
        ("two.yaml", "{b: {e: 3}}"),
    ]);
    tree.options.raw = true;
    let entries = [
        "",
        "releaseName: r, namespace: n1, includeCRDs: true, skipHooks: true",
        "kubeVersion: '1.30', apiVersions: [a.io/v1]",
        "valuesInline: {a: 4, b: {d: [4]}}",
        "valuesFile: one.yaml, additionalValuesFiles: [two.yaml]",
        "valuesFile: one.yaml, valuesInline: {a: 4, b: {f: 4}}",
        "valuesFile: one.yaml, valuesInline: {a: 4, b: {f: 4}}, valuesMerge: merge",
        "valuesFile: one.yaml, valuesInline: {a: 4, b: {f: 4}}, valuesMerge: replace",
    ];
    let mut tree = tree.with(Program::Helm3);
    tree.options.env.insert("MOORLINE_KUSTOMIZE".into(), "builtin".into());
    for entry in entries {
        let kustomization = format!("namespace: top\nnamePrefix: p-\nhelmCharts: [{{name: web, {entry}}}]");
        tree.write("kustomization.yaml", kustomization);
        let mut kustomize = Command::new(testing::program(Program::Kustomize));
        kustomize.args(["build", "--enable-helm", "--helm-command"]).arg(testing::program(Program::Helm3));
        let output = kustomize.arg(&tree.root).env("KUBECONFIG", tree.root.join("none")).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let theirs = Reader::new()
            .objects(String::from_utf8(output.stdout).unwrap(), &Origin::new("kustomize"))
            .into_result()
            .unwrap();
        let [ours, theirs] = [tree.render("").objects, theirs]
            .map(|it| Vec::from_iter(it.into_iter().map(Object::into_value)));
        assert_eq!(ours, theirs, "{entry}");
    }
    tree.write("kustomization.yaml", "helmCharts: [{name: far, repo: 'https://charts.invalid'}]");
    assert_has(&tree.errors(""), "kustomization.yaml:1: charts are not fetched here");
}
