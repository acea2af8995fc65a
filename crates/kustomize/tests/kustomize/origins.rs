//! Where objects, fields and errors are said to come from, and what a build says it read.

use std::{collections::BTreeSet, fs};

use moorline_kustomize::Builder;

use crate::tree::Tree;

const DEPLOYMENT: &str = "# The app
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  replicas: 1
  template:
    spec:
      containers:
      - name: main
        image: app
        args: [one]
";

const OVERLAY: &str = "resources: [../base]
images:
- name: app
  newTag: v2
commonAnnotations:
  team: a
patches:
- path: patch.yaml
- target: {name: app}
  patch: |

    - op: add
      path: /spec/paused
      value: true
configMapGenerator:
- name: settings
  envs: [settings.env]
";

const PATCH: &str = "apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  template:
    spec:
      containers:
      - name: side
        image: side
";

fn layered() -> Tree {
    Tree::new([
        ("base/kustomization.yaml", "resources: [app.yaml]"),
        ("base/app.yaml", DEPLOYMENT),
        ("top/kustomization.yaml", OVERLAY),
        ("top/patch.yaml", PATCH),
        ("top/settings.env", "A=1\nB=2\n"),
    ])
}

#[test]
fn a_field_is_traced_to_the_base_or_the_patch_that_set_it() {
    let tree = layered();
    let documents = tree.build("top").unwrap().documents;
    for (index, pointer, place) in [
        (0, "", "top/kustomization.yaml:16"),
        (0, "/data/B", "top/settings.env:2"),
        (1, "", "base/app.yaml:3"),
        (1, "/spec/replicas", "base/app.yaml:8"),
        (1, "/spec/absent/too", "base/app.yaml:7"),
        (1, "/spec/paused", "top/kustomization.yaml:14"),
        (1, "/metadata/annotations/team", "top/kustomization.yaml:6"),
        (1, "/spec/template/spec/containers/0/image", "top/patch.yaml:9"),
        (1, "/spec/template/spec/containers/1/args/0", "base/app.yaml:14"),
        (1, "/spec/template/spec/containers/1/image", "top/kustomization.yaml:3"),
    ] {
        assert_eq!(tree.shorten(documents[index].origin_of(pointer)), place, "{pointer}");
    }
}

#[test]
fn errors_name_the_line_and_the_cause() {
    let tree = layered();
    for (kustomization, expected) in [
        ("resources:\n- ../top", "top/kustomization.yaml:2: the bases form a cycle: top -> top"),
        ("resources: [../base, ../base/]", "base/app.yaml:3: Deployment app (apps/v1) is there twice"),
        ("resources: [../base/app.yaml]", "top/kustomization.yaml:1: ../base/app.yaml is out of reach"),
        ("patches: [{path: patch.yaml}]", "top/patch.yaml:1: there is no Deployment app (apps/v1) to patch"),
        (
            "images:\n- name: a\n  newTag: 1.2",
            "top/kustomization.yaml:3: expected a string, found a number; put it in quotes",
        ),
        (
            "resources: []\nnamePrefixes: a",
            "top/kustomization.yaml:2: the field namePrefixes is misspelt, misplaced",
        ),
        ("resources:\n- a\n b: [", "top/kustomization.yaml:3: "),
    ] {
        fs::write(tree.path().join("top/kustomization.yaml"), kustomization).unwrap();
        let error = tree.shorten(tree.build("top").unwrap_err());
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn no_error_quotes_a_secret() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {key: c4nary}\n";
    for kustomization in [
        "resources: [secret.yaml, ./secret.yaml]",
        "resources: ['{apiVersion: v1, kind: Secret, stringData: {key: c4nary}}']",
        "secretGenerator: [{name: s, literals: [key=c4nary, c4nary]}]",
        "secretGenerator: [{name: s, literals: [key=c4nary, key=c4nary]}]",
        "secretGenerator: [{name: s, literals: [{key: c4nary}]}]",
        "secretGenerator: [{name: s, envs: [lines.env]}]",
        "secretGenerator: [{name: s, envs: [key=c4nary]}]",
        "patchesStrategicMerge: ['stringData: {key: c4nary}']",
        "patchesStrategicMerge: [\"stringData:\\n  key: c4nary\"]",
        "resources: [secret.yaml]\npatches: [{target: {}, patch: '- {op: test, path: /stringData/key, value: c4nary2}'}]",
        "resources: [secret.yaml]\nreplacements: [{source: {fieldPath: stringData.key.a}, targets: []}]",
        "transformers: [secret.yaml]",
    ] {
        let files = [
            ("kustomization.yaml", kustomization),
            ("secret.yaml", secret),
            ("lines.env", "c4nary\nc4nary\n"),
        ];
        let error = Tree::new(files).build("").unwrap_err().to_string();
        assert!(!error.contains("c4nary"), "{error}");
    }
}

#[test]
fn a_builder_reads_a_shared_base_once() {
    let (tree, builder) = (layered(), Builder::new());
    let first = builder.build(&tree.path().join("top")).unwrap();
    fs::write(tree.path().join("base/app.yaml"), "changed: [").unwrap();
    let base = builder.build(&tree.path().join("base")).unwrap();
    assert_eq!(base.documents[0].value["spec"]["template"]["spec"]["containers"][0]["image"], "app");
    assert!(
        base.inputs.is_subset(&first.inputs) && base.inputs.iter().any(|path| path.ends_with("app.yaml"))
    );
    assert!(tree.build("base").is_err());
}

#[cfg(unix)]
#[test]
fn the_inputs_include_each_link_on_the_way() {
    let tree =
        Tree::new([("top/Kustomization", "bases: [../current]"), ("v2/Kustomization", "resources: []")]);
    for (link, target) in [("current", "stable"), ("stable", "v2")] {
        std::os::unix::fs::symlink(target, tree.path().join(link)).unwrap();
    }
    let inputs = tree.build("top").unwrap().inputs;
    let existing: BTreeSet<_> =
        inputs.iter().filter(|path| path.exists()).map(|path| tree.shorten(path.display())).collect();
    assert_eq!(Vec::from_iter(existing), ["current", "stable", "top/Kustomization", "v2/Kustomization"]);
}
