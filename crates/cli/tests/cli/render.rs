//! `render`, and the flags for input.

use moorline_sandbox::testing::Program;
use serde_json::json;

use crate::support::{Desk, config_map, example};

#[test]
fn json_is_one_list_and_yaml_reads_back_the_same() {
    let desk = Desk::offline();
    let list = desk.run(&format!("render -f {} -o json", example("shop"))).exits(0).json();
    assert_eq!((&list["apiVersion"], &list["kind"]), (&json!("v1"), &json!("List")));
    assert_eq!(list["items"].as_array().unwrap().len(), 10);

    desk.write("all.yaml", &desk.run(&format!("render -f {}", example("shop"))).exits(0).out);
    assert_eq!(desk.run_with_input("render -f - -o json", "all.yaml").exits(0).json(), list);
}

#[test]
fn raw_skips_the_clean_up_and_the_filter() {
    let desk = Desk::offline();
    desk.write(
        "a.yaml",
        "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {k: v}, status: {}}",
    );
    desk.write("b.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: b, labels: {tier: test}}}");
    let items = |flags| {
        desk.run(&format!("render -f a.yaml b.yaml --exclude tier=test -o json {flags}")).exits(0).json()["items"].take()
    };
    assert_eq!(
        items(""),
        json!([{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": {"k": "dg=="}}])
    );
    assert_eq!(
        (&items("--raw")[0]["stringData"]["k"], &items("--raw")[1]["metadata"]["name"]),
        (&json!("v"), &json!("b"))
    );
}

#[test]
fn all_faults_are_listed_with_their_lines_and_nothing_is_printed() {
    let desk = Desk::offline();
    desk.write("in/good.yaml", &config_map("a", "1"));
    desk.write("in/nameless.yaml", "# a comment\napiVersion: v1\nkind: ConfigMap\n");
    desk.write("in/twice.yaml", &format!("{}  key: other\n", config_map("b", "1")));
    let ran = desk.run("render -f in").exits(2).says("--> in/nameless.yaml:2").says("--> in/twice.yaml:8");
    assert_eq!(ran.out, "");
    desk.run("render -f in/twice.yaml --validate warn")
        .exits(0)
        .prints("key: other")
        .says("warning: in/twice.yaml:8");
}

#[test]
fn variables_come_from_flags_files_and_the_environment() {
    let desk = Desk::offline();
    desk.write("in/a.yaml.j2", &config_map("a", "{{ one }} {{ two }}"));
    desk.write("in/b.yaml", &config_map("b", "${one} ${THREE}"));
    desk.write("vars.yaml", "one: file\ntwo: file\n");
    let mut command = desk.command("render -f in --vars vars.yaml --var one=a=b --envsubst");
    desk.spawn(command.env("THREE", "environment"))
        .finish()
        .exits(0)
        .prints("key: a=b file")
        .prints("key: a=b environment");
    desk.run("render -f in/b.yaml").exits(0).prints("${one} ${THREE}");
    desk.run("render -f in/a.yaml.j2 --var one=1").exits(2).says("two").says("--> in/a.yaml.j2:7");
}

#[test]
fn k_requires_a_kustomization() {
    let desk = Desk::offline();
    desk.install(Program::Kustomize);
    desk.write("base/a.yaml", &config_map("a", "1"));
    desk.run("render -k base").exits(2).says("kustomization");
    desk.write("base/kustomization.yaml", "resources: [a.yaml]\nnamePrefix: prod-\n");
    desk.run("render -k base").exits(0).prints("name: prod-a");
}

#[test]
fn the_examples_of_templates_render_as_documented() {
    let (desk, templates) = (Desk::offline(), example("templates"));
    let items = |flags: &str| desk.run(&format!("render -o json {flags}")).exits(0).json()["items"].take();
    let jinja = items(&format!("-f {templates}/jinja --vars {templates}/vars.yaml --var tag=1.28"));
    assert_eq!(jinja[0]["data"]["settings.yaml"], "currency: EUR\nfeatures:\n- search\n- reviews\n");
    assert_eq!(jinja[1]["spec"]["template"]["spec"]["containers"][0]["image"], "nginx:1.28");

    let filled = items(&format!("-f {templates}/envsubst --envsubst --var CLUSTER_NAME=lab --var WORKERS=3"));
    assert_eq!(filled[0]["metadata"]["name"], "lab-workers");
    assert_eq!(filled[0]["spec"]["replicas"], 3);
    assert_eq!(filled[1]["data"]["greet.sh"], r#"echo "Hello from ${HOSTNAME}""#);
}
