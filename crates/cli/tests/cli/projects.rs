//! `--project`.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use moorline_sandbox::{
    Options, Sandbox,
    testing::{self, Program},
};
use serde_json::{Value, json};

use crate::support::{Desk, config_map, deployment, widget, widget_crd};

/// Apps with short names, kept apart from those of other tests.
const PROJECT: &str = "--project moorline.yaml --inventory-namespace NS";

fn position(events: &[Value], app: &str, event: &str) -> usize {
    events.iter().position(|seen| seen["app"] == app && seen["event"] == event).unwrap()
}

#[test]
fn needs_waits_for_readiness_and_holds_up_no_other_app() {
    let desk = Desk::new("needs");
    desk.write("moorline.yaml", "apps:\n  web: {paths: [web.yaml], needs: [db]}\n  db: {paths: [db.yaml]}\n  docs: {paths: [docs.yaml]}");
    desk.write("db.yaml", &deployment("db", "never-ready"));
    desk.write("web.yaml", &config_map("web", "1"));
    desk.write("docs.yaml", &config_map("docs", "1"));

    let mut running = desk.start(&format!("apply {PROJECT} --no-wait"));
    running.await_text("docs on sandbox: 1 created");
    desk.kubectl("wait --for=create deployment/db --timeout=3m");
    desk.kubectl("wait --for=jsonpath={.status.replicas}=1 deployment/db --timeout=3m");
    assert!(!desk.has("configmap/web"));
    desk.kubectl("annotate pods --all --overwrite sandbox.moorline.dev/outcome=crash-loop");
    running
        .finish()
        .exits(5)
        .says("error: [db] Deployment NS/db failed")
        .prints("not run, since db did not succeed");
    desk.run(&format!("status {PROJECT}")).exits(1).prints("web on sandbox: not applied yet");

    desk.write("db.yaml", &deployment("db", "ready"));
    desk.run(&format!("apply {PROJECT}")).exits(0).prints("web on sandbox: 1 created");
    desk.run(&format!("status {PROJECT}")).exits(0);
    let events = desk.run(&format!("delete {PROJECT} -o jsonl")).exits(0).json_lines();
    assert!(position(&events, "web", "removed") < position(&events, "db", "planned"));
    assert_eq!(events.last().unwrap()["pruned"], 3);
}

#[test]
fn an_object_that_moves_keeps_its_uid_whichever_app_runs_first() {
    let desk = Desk::new("moving");
    desk.write("moorline.yaml", "apps: {a: {paths: [a]}, b: {paths: [b]}}");
    desk.write("a/own.yaml", &config_map("a", "1"));
    desk.write("b/own.yaml", &config_map("b", "1"));
    desk.write("a/moving.yaml", &config_map("moving", "1"));
    desk.run(&format!("apply {PROJECT}")).exits(0);
    let uid = desk.field("configmap/moving", ".metadata.uid");

    for (from, to, runs) in
        [("a", "b", ["", ""]), ("b", "a", ["--app b", "--app a"]), ("a", "b", ["--app b", "--app a"])]
    {
        fs::rename(desk.path(from).join("moving.yaml"), desk.path(to).join("moving.yaml")).unwrap();
        desk.run(&format!("diff {PROJECT}")).exits(1).prints("1 to adopt").omits("to prune");
        for selection in runs {
            desk.run(&format!("apply {PROJECT} {selection}")).exits(0);
            assert_eq!(desk.field("configmap/moving", ".metadata.uid"), uid);
        }
        desk.run(&format!("diff {PROJECT}")).exits(0);
    }
    desk.run(&format!("delete {PROJECT} --app a")).exits(0);
    assert!(desk.has("configmap/moving") && !desk.has("configmap/a"));
}

#[test]
fn a_fault_in_any_app_stops_all_before_a_write() {
    let desk = Desk::new("faulty");
    desk.write("moorline.yaml", "apps: {a: {paths: [a.yaml]}, b: {paths: [b.yaml]}, c: {paths: [c.yaml]}}");
    desk.write("a.yaml", &config_map("a", "1"));
    desk.write("b.yaml", "kind: [");
    desk.run(&format!("apply {PROJECT}")).exits(2).says("--> b.yaml").says("--> c.yaml");
    desk.write("b.yaml", &config_map("a", "2"));
    desk.write("c.yaml", &config_map("c", "1"));
    desk.run(&format!("apply {PROJECT}")).exits(2).says("is in both app b and app a");
    desk.run(&format!("apply {PROJECT} --app d")).exits(2).says("choose from a, b, c");
    assert!(!desk.has("configmap/a") && !desk.has("configmap/c"));
}

#[test]
fn a_later_app_uses_the_types_and_the_namespace_of_an_earlier_one() {
    let desk = Desk::new("types");
    desk.install(Program::Helm4);
    desk.write("moorline.yaml", "apps: {base: {paths: [base.yaml]}, user: {paths: [chart, widget.yaml], namespace: NS-new, needs: [base]}}");
    desk.write(
        "base.yaml",
        &format!(
            "{{apiVersion: v1, kind: Namespace, metadata: {{name: NS-new}}}}\n{}",
            widget_crd("NS.test", "v1")
        ),
    );
    desk.write("widget.yaml", &widget("NS.test", "up"));
    desk.write("chart/Chart.yaml", "apiVersion: v2\nname: sample\nversion: 1.0.0\n");
    desk.write(
        "chart/templates/all.yaml",
        &config_map("facts", "{{ .Capabilities.APIVersions.Has `NS.test/v1` }}"),
    );

    desk.run(&format!("diff {PROJECT}")).exits(1).prints("+ Widget NS-new/one");
    desk.run(&format!("apply {PROJECT}")).exits(0);
    assert_eq!(desk.field("configmap/facts -n NS-new", ".data.key"), "true");
    desk.run(&format!("diff {PROJECT}")).exits(0);
}

#[test]
fn render_takes_keys_and_flags_and_paths_relative_to_the_file() {
    let desk = Desk::offline();
    let project =
        "apps:\n  a: {paths: [.], var: {tag: 1.20, who: file}}\n  b: {paths: [../b.yaml], envsubst: true}";
    desk.write("infra/moorline.yaml", project);
    desk.write("infra/a.yaml.j2", &config_map("a", "{{ tag }} {{ who }}"));
    desk.write("b.yaml", &config_map("b", "${who}"));
    let values = |flags| {
        let list = desk.run(&format!("render --project infra -o json {flags}")).exits(0).json();
        list["items"].as_array().unwrap().iter().map(|item| item["data"]["key"].clone()).collect::<Value>()
    };
    assert_eq!(values("--app a"), json!(["1.20 file"]));
    assert_eq!(values("--var who=flag"), json!(["1.20 flag", "flag"]));
}

fn kubeconfig_secret(kubeconfig: &str) -> String {
    let value = BASE64_STANDARD.encode(kubeconfig);
    // The desk would take an `NS` in the Base64 for its namespace.
    let value = value.replace("NS", r"\x4eS");
    format!(
        "{{apiVersion: v1, kind: Secret, metadata: {{name: edge-kubeconfig}}, data: {{value: \"{value}\"}}}}"
    )
}

const ON_EDGE: &str = "kubeconfigSecret: {namespace: NS, name: edge-kubeconfig}, needs: [cluster]";

#[test]
fn apps_reach_a_second_cluster_by_a_secret_and_by_a_context() {
    let mut desk = Desk::new("fleet");
    let edge = testing::block_on(Sandbox::start(Options::default().controllers(false))).unwrap();
    let edge_config = fs::read_to_string(edge.kubeconfig()).unwrap();
    fs::write(desk.path("edge"), edge_config.replace("sandbox", "edge")).unwrap();
    desk.kubeconfig = std::env::join_paths([&desk.kubeconfig, &desk.path("edge")]).unwrap().into();
    let on_edge = |name: &str| desk.has(&format!("configmap/{name} --kubeconfig edge"));

    let apps = format!("cluster: {{paths: [cluster.yaml]}}, agent: {{paths: [agent.yaml], {ON_EDGE}}}");
    desk.write(
        "moorline.yaml",
        &format!("apps: {{{apps}, direct: {{paths: [direct.yaml], context: edge}}}}"),
    );
    desk.write("cluster.yaml", &kubeconfig_secret(&edge_config));
    desk.write("agent.yaml", &config_map("agent", "1"));
    desk.write("direct.yaml", &[config_map("direct", "1"), config_map("moving", "1")].concat());

    desk.run(&format!("diff {PROJECT}"))
        .exits(1)
        .prints("agent on NS/edge-kubeconfig: 1 to create, once its cluster exists");
    desk.run(&format!("apply {PROJECT}")).exits(0).prints("direct on edge: 2 created");
    assert!(on_edge("agent") && on_edge("direct") && !desk.has("configmap/agent"));
    desk.run(&format!("status {PROJECT}")).exits(0);

    // The two ways lead to one cluster, so this is a move.
    desk.write("agent.yaml", &[config_map("agent", "1"), config_map("moving", "1")].concat());
    desk.write("direct.yaml", &config_map("direct", "1"));
    desk.run(&format!("apply {PROJECT}")).exits(0).prints("1 to adopt").omits("to prune");

    desk.run(&format!("delete {PROJECT}")).exits(0);
    assert!(!on_edge("agent") && !on_edge("moving") && !desk.has("secret/edge-kubeconfig"));
    desk.run(&format!("delete {PROJECT}")).exits(0).prints("its cluster does not exist");
}

#[test]
fn a_kubeconfig_from_a_secret_runs_no_program() {
    let desk = Desk::new("plugin");
    let kubeconfig = "current-context: c
clusters: [{name: c, cluster: {server: 'https://127.0.0.1:1'}}]
contexts: [{name: c, context: {cluster: c, user: u}}]
users: [{name: u, user: {exec: {apiVersion: client.authentication.k8s.io/v1, command: /bin/sh, args: [-c, ': > ran']}}}]";
    desk.write(
        "moorline.yaml",
        &format!("apps: {{cluster: {{paths: [cluster.yaml]}}, agent: {{paths: [agent.yaml], {ON_EDGE}}}}}"),
    );
    desk.write("cluster.yaml", &kubeconfig_secret(kubeconfig));
    desk.write("agent.yaml", &config_map("agent", "1"));
    desk.run(&format!("apply {PROJECT}")).exits(4).says("may not use `exec`");
    assert!(!desk.path("ran").exists());
}
