//! Who renders a chart, and as which Helm.

use std::{fs, os::unix::fs::PermissionsExt};

use moorline_render::{HelmVersion, Values};
use moorline_sandbox::programs::Program;

use crate::{
    helm::chart,
    support::{Tree, assert_has, config_map},
};

/// Helm 3 keeps a null among the defaults, and Helm 4 drops it.
fn telling() -> Tree {
    let template = config_map("helm-{{ hasKey .Values \"a\" | ternary 3 4 }}");
    chart(&[("values.yaml", "a: null"), ("templates/a.yaml", &template)])
}

/// Puts a `helm` on the path that notes each call, and then runs `script`.
fn install(tree: &Tree, script: &str) {
    tree.write("no-programs/helm", format!("#!/bin/sh\necho \"$1\" >>\"$0.calls\"\n{script}\n"));
    fs::set_permissions(tree.root.join("no-programs/helm"), fs::Permissions::from_mode(0o755)).unwrap();
}

fn calls(tree: &Tree) -> String {
    fs::read_to_string(tree.root.join("no-programs/helm.calls")).unwrap_or_default()
}

#[test]
fn the_default_is_4_or_the_helm_on_the_path() {
    assert_eq!(telling().names("chart"), ["helm-4"]);
    assert_eq!(telling().with(Program::Helm4).names("chart"), ["helm-4"]);
    let mut tree = telling().with(Program::Helm3);
    assert_eq!(tree.names("chart"), ["helm-3"]);
    tree.options.helm = Some(HelmVersion::Four);
    assert_eq!(tree.names("chart"), ["helm-4"]);
    assert_has(&tree.by_program().errors("chart"), "as by Helm 4, but the helm on PATH is version 3");
}

#[test]
fn the_program_is_asked_once_and_only_where_the_two_differ() {
    let tree = telling();
    install(&tree, "echo v3.19.0+g0");
    tree.write("same/Chart.yaml", "{apiVersion: v2, name: same, version: 1.0.0}");
    tree.write("same/values.yaml", "unused: null");
    tree.write("same/templates/a.yaml", config_map("a") + "data: {a: {{ randAlpha 9 }}}");
    assert_eq!((tree.names("same").len(), calls(&tree).as_str()), (1, ""));
    assert_eq!([tree.names("chart"), tree.names("chart")], [["helm-3"], ["helm-3"]]);
    assert_eq!(calls(&tree), "version\n");
}

#[test]
fn a_program_that_fails_leaves_the_question_open() {
    let tree = telling();
    install(&tree, "exit 2");
    assert_has(&tree.errors("chart"), "does not say which it is; choose with --helm 3 or --helm 4");
}

#[test]
fn every_document_of_a_file_of_values_counts_unless_helm_3_is_named() {
    let mut tree = chart(&[("templates/a.yaml", &config_map("{{ .Values.a }}"))]).with(Program::Helm3);
    tree.write("mine.yaml", "a: first\n---\na: second");
    tree.options.values.push(Values::File(tree.root.join("mine.yaml")));
    assert_eq!(tree.names("chart"), ["second"]);
    tree.options.helm = Some(HelmVersion::Three);
    assert_eq!(tree.names("chart"), ["first"]);
    assert_eq!(tree.by_program().names("chart"), ["first"]);
}

#[test]
fn what_is_not_implemented_goes_to_the_program_or_is_an_error() {
    let files = [("templates/a.yaml", &*config_map("{{ kindOf 1i }}"))];
    let reason = "chart/templates/a.yaml:4: a complex number is not implemented";
    assert_eq!(chart(&files).errors("chart"), reason);

    let mut tree = chart(&files).with(Program::Helm4);
    let rendered = tree.render("chart");
    assert_eq!(rendered.objects[0].id().name, "complex128");
    assert_eq!(tree.notices(&rendered), format!("{reason}, so the helm program built chart"));
    tree.options.env.insert("MOORLINE_HELM".into(), "builtin".into());
    assert_eq!(tree.errors("chart"), reason);
    tree.options.env.insert("MOORLINE_HELM".into(), "other".into());
    assert_has(&tree.errors("chart"), "MOORLINE_HELM: has to be builtin or program");
}
