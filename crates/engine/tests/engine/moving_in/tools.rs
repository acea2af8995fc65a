//! The other tools: the real programs, or else what they leave in a cluster.

use std::{fs, path::Path, process::Command};

use moorline_engine::Object;
use moorline_sandbox::testing::{self, Program};

use crate::support::Rig;

/// Runs a program against the test's namespace, with `dir` as its home and working directory.
fn run(rig: &Rig, program: Program, dir: &Path, arguments: &str) {
    let mut command = Command::new(testing::program(program));
    command
        .args(rig.fill(arguments).split_whitespace())
        .args(["--namespace", rig.ns.name()])
        .current_dir(dir);
    command
        .env_clear()
        .env("HOME", dir)
        .env("KUBECONFIG", rig.ns.kubeconfig())
        .env("KUBECTL_APPLYSET", "true");
    let output = command.output().unwrap();
    assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
}

/// Runs `kubectl ARGUMENTS -f FILE`.
pub(super) fn kubectl(rig: &Rig, arguments: &str, yaml: &str) {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("app.yaml"), rig.fill(yaml)).unwrap();
    run(rig, Program::Kubectl, dir.path(), &format!("{arguments} --validate=false -f app.yaml"));
}

/// Installs or upgrades the release `shop`, from a chart with this one template.
pub(super) fn helm(rig: &Rig, program: Program, yaml: &str) {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir_all(dir.path().join("shop/templates")).unwrap();
    fs::write(dir.path().join("shop/Chart.yaml"), "{apiVersion: v2, name: shop, version: 1.0.0}").unwrap();
    // Helm takes a document that begins with a brace for JSON.
    let yaml = moorline_manifest::to_yaml_stream(rig.objects(yaml).iter().map(Object::value));
    fs::write(dir.path().join("shop/templates/all.yaml"), yaml).unwrap();
    run(rig, program, dir.path(), "upgrade --install shop ./shop --disable-openapi-validation");
}

/// The objects of `yaml`, each with the marks that a tool adds before it applies.
pub(super) fn marked(rig: &Rig, yaml: &str, mark: impl Fn(&mut Object)) -> String {
    let mut objects = rig.objects(yaml);
    objects.iter_mut().for_each(mark);
    objects.iter().map(|object| format!("{}\n", object.value())).collect()
}
