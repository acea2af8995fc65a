use std::process::Command;

use moorline_render::Values;
use moorline_sandbox::programs::Program;

use crate::support::{Tree, assert_has, config_map};

const OUTSIDE: &str = "the path does not exist, or leads outside the repository";

#[test]
fn links_are_followed_within_the_root_only() {
    let tree =
        Tree::new(&[("common/a.yaml", &config_map("a")), ("../out/b.yaml", &config_map("b"))]).confined();
    tree.link("good/common", "../common");
    assert_eq!(tree.render("good").objects[0].origin().to_string(), "good/common/a.yaml:1");

    tree.link("bad/absent.yaml", "../../out/absent.yaml");
    tree.link("bad/directory", "../../out");
    tree.link("bad/file.yaml", "../../out/b.yaml");
    let expected = ["absent.yaml", "directory", "file.yaml"].map(|name| format!("bad/{name}: {OUTSIDE}"));
    assert_eq!(tree.errors("bad"), expected.join("\n"));
    assert_eq!(tree.errors("../out"), format!("../out: {OUTSIDE}"));
}

#[test]
fn no_template_sees_the_environment_or_files_outside() {
    let mut tree = Tree::new(&[
        ("default.yaml", &config_map("${CARGO_PKG_NAME:=unset}")),
        ("file.j2", &config_map("{{ lookup('file', '../name') }}")),
        ("../name", "outside"),
        ("../vars.yaml", "a: 1"),
    ]);
    tree.link("link", "../name");
    tree.write("link.j2", config_map("{% include 'link' %}"));
    assert_eq!(tree.names("link.j2"), ["outside"]);
    tree.options.envsubst = true;
    assert_eq!([tree.names("default.yaml"), tree.names("file.j2")], [["moorline-render"], ["outside"]]);

    let mut tree = tree.confined();
    assert_eq!(tree.names("default.yaml"), ["unset"]);
    assert_has(&tree.errors("file.j2"), "file.j2:4: ");
    assert_has(&tree.errors("link.j2"), "link.j2:4: ");
    tree.options.variable_files.push("../vars.yaml".into());
    assert_eq!(tree.errors("default.yaml"), format!("../vars.yaml: {OUTSIDE}"));
}

#[test]
fn a_chart_reads_nothing_outside() {
    let template = config_map("{{ .Files.Get \"name\" }}");
    let chart = [
        ("chart/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}"),
        ("chart/templates/a.yaml", &template),
    ];
    let mut tree = Tree::new(&chart).with(Program::Helm4).confined();
    tree.write("inside", "inside");
    tree.link("chart/name", "../inside");
    assert_eq!(tree.names("chart"), ["inside"]);

    tree.write("../outside", "a: 1");
    tree.options.values.push(Values::File("../outside".into()));
    assert_eq!(tree.errors("chart"), format!("../outside: {OUTSIDE}"));
    tree.options.values.clear();
    tree.link("chart/other", "../../outside");
    assert_eq!(tree.errors("chart"), format!("chart/other: {OUTSIDE}"));
}

#[test]
fn a_pipe_is_not_waited_for() {
    let mut tree = Tree::new(&[]).confined();
    assert!(Command::new("mkfifo").arg(tree.root.join("pipe")).status().unwrap().success());
    assert_has(&tree.errors("pipe"), "pipe: this is not a regular file");
    tree.options.variable_files.push("pipe".into());
    assert_has(&tree.errors(""), "pipe: this is not a regular file");
}

#[test]
fn ciphertext_in_a_secret_is_refused() {
    let secret =
        "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  key: ENC[AES256_GCM,data:AAAA]\n";
    let tree = Tree::new(&[("s.yaml", secret)]).confined();
    assert_has(&tree.errors(""), "s.yaml:5: Secret s: the value of key is still encrypted by SOPS");
}
