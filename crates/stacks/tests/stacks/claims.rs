//! The life of a claim: applied, awaited, repaired, pruned and refused.

use std::time::Duration;

use kube::api::DeleteParams;
use moorline_sandbox::{
    node::OUTCOME,
    testing::{self, Program},
};
use serde_json::{Value, json};

use crate::support::{Rig, assert_has, condition, config_map, in_crate, install, merged, package, programs};

fn pod(name: &str, outcome: &str) -> Value {
    let (metadata, containers) =
        (json!({"name": name, "annotations": {OUTCOME: outcome}}), json!([{"name": "c", "image": "i"}]));
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": containers}})
}

#[tokio::test]
async fn raw_package_output_runs_as_it_is() {
    let rig = Rig::new("sample").await;
    let _controller = rig.start(|settings| settings.env = programs(Program::Helm4)).await;
    let sample = in_crate("tests/sample-stack");
    assert!(install(rig.namespace.client(), &sample, rig.name(), "sample").await >= 4);
    assert_eq!(install(rig.namespace.client(), &sample, rig.name(), "sample").await, 0);

    let (claims, maps) = (rig.of("samples.stacks.crossplane.io/v1alpha1", "SampleClaim"), rig.config_maps());
    claims.apply("first", json!({"spec": {"greeting": "{{ .Release.Name }}", "extra": true}})).await;
    let claim = claims.ready("first").await;
    let listed = |name| json!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": rig.name(), "name": name, "ready": true});
    assert_eq!(claim["status"]["children"], json!([listed("first-extra"), listed("first-settings")]));
    assert_eq!(
        (&claim["status"]["observedGeneration"], &condition(&claim, "Synced")["status"]),
        (&json!(1), &json!("True"))
    );
    let settings = maps.get("first-settings").await;
    assert_eq!(settings["data"]["greeting"], "{{ .Release.Name }}");
    assert_eq!(settings["metadata"]["ownerReferences"][0]["uid"], claim["metadata"]["uid"]);

    claims.apply("first", json!({"spec": {"greeting": "unwritten", "overreach": true}})).await;
    let refusal = claims.condition("first", "Synced", "Forbidden").await;
    assert_has(
        &refusal,
        r#"{apiGroups: [""], resources: [serviceaccounts], verbs: [get, create, patch, delete]}"#,
    );
    rig.await_event("Forbidden", "serviceaccounts").await;
    assert_eq!(maps.get("first-settings").await, settings);
    assert!(maps.get("first-extra").await.is_object());

    claims.apply("first", json!({"spec": {"greeting": "hi"}})).await;
    assert_eq!(claims.ready("first").await["status"]["children"], json!([listed("first-settings")]));
    assert!(maps.get("first-extra").await.is_null());
    rig.await_event("Applied", &format!("deleted ConfigMap {}/first-extra", rig.name())).await;
}

#[tokio::test]
async fn drift_is_repaired_without_rendering_again() {
    let (rig, controller) = Rig::echo("drift", &json!({})).await;
    let maps = rig.config_maps();
    rig.claim("a", &[config_map("edited", "ours"), config_map("deleted", "ours")]).await;
    rig.things().ready("a").await;
    let renders = controller.metric("render_seconds_count").await;

    maps.patch("edited", json!({"data": {"key": "theirs"}})).await;
    maps.until("edited", |map| map["data"]["key"] == "ours").await;
    maps.delete("deleted", DeleteParams::default()).await;
    maps.until("deleted", Value::is_object).await;
    rig.await_event("Repaired", "edited").await;
    assert_eq!(controller.metric("render_seconds_count").await, renders);
}

#[tokio::test]
async fn a_settled_claim_causes_no_writes_even_after_a_restart() {
    let rig = Rig::new("settled").await;
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {password: {{ randAlphaNum 20 | quote }}}\n";
    let chart = [("Chart.yaml", "apiVersion: v2\nname: c\nversion: 1.0.0\n"), ("templates/s.yaml", secret)];
    let root = package(&rig.group, &json!({"behavior": {"engine": {"type": "helm3"}}}), &chart);
    install(rig.namespace.client(), root.path(), rig.name(), "chart").await;
    let first = rig.start(|settings| settings.env = programs(Program::Helm3)).await;
    rig.things().apply("a", json!({})).await;
    rig.things().ready("a").await;
    rig.definitions().condition("chart", "Synced", "Loaded").await;
    first.stop().await;
    rig.proxy.take_requests();

    let again = rig.start(|settings| {
        settings.env = programs(Program::Helm3);
        settings.resync = Duration::from_millis(300);
    });
    let again = again.await;
    testing::eventually("five looks", async || (again.metric("reconciles_total").await >= 5).then_some(()))
        .await;
    let writes: Vec<_> = rig.proxy.writes().into_iter().map(|request| request.path).collect();
    assert_eq!(writes, [""; 0]);
    assert_eq!(again.metric("render_seconds_count").await, 1);
}

#[tokio::test]
async fn ready_follows_the_children_and_a_stuck_claim_holds_up_nobody() {
    let rig = Rig::new("ready").await;
    rig.install("echo", &json!({}), crate::support::ECHO).await;
    let _controller =
        rig.start(|settings| (settings.workers, settings.timeout) = (1, Duration::from_secs(3600))).await;
    let things = rig.things();
    rig.claim("stuck", &[pod("stuck", "never-ready")]).await;
    rig.claim("failing", &[pod("failing", "fail")]).await;
    things.apply("broken", json!({"spec": {}})).await;
    assert_has(&things.condition("stuck", "Ready", "Waiting").await, &format!("Pod {}/stuck", rig.name()));
    assert_has(&things.condition("failing", "Ready", "Failed").await, "failing");
    assert_has(
        &things.condition("broken", "Synced", "RenderFailed").await,
        "t/all.yaml.j2:1: `spec.children` is undefined",
    );
    for name in ["stuck", "failing"] {
        assert_eq!(condition(&things.get(name).await, "Synced")["status"], "True");
    }

    rig.claim("fine", &[pod("fine", "ready")]).await;
    things.ready("fine").await;
    rig.claim("stuck", &[pod("mended", "ready")]).await;
    things.ready("stuck").await;
    assert!(rig.of("v1", "Pod").get("stuck").await.is_null());
}

#[tokio::test]
async fn a_child_that_stops_being_ready_shows_on_its_claim() {
    let (rig, _controller) = Rig::echo("relapse", &json!({})).await;
    let template = json!({"metadata": {"labels": {"a": "b"}}, "spec": pod("", "")["spec"]});
    let spec = json!({"selector": {"matchLabels": {"a": "b"}}, "template": template});
    rig.claim(
        "a",
        &[json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "s"}, "spec": spec})],
    )
    .await;
    rig.things().ready("a").await;
    rig.of("v1", "ResourceQuota").apply("none", json!({"spec": {"hard": {"pods": "0"}}})).await;
    rig.of("v1", "ResourceQuota").until("none", |quota| quota["status"]["hard"].is_object()).await;
    // The quota binds only once the server's cache has it.
    testing::eventually("the claim to wait", async || {
        let pods =
            kube::Api::<k8s_openapi::api::core::v1::Pod>::namespaced(rig.namespace.client(), rig.name());
        pods.delete("s-0", &DeleteParams::default()).await.ok();
        (condition(&rig.things().get("a").await, "Ready")["reason"] == "Waiting").then_some(())
    })
    .await;
    assert_eq!(rig.things().get("a").await["status"]["children"][0]["ready"], false);
}

#[tokio::test]
async fn a_namespaced_stack_reaches_no_other_namespace() {
    let (rig, _controller) = Rig::echo("confined", &json!({"permissionScope": "Namespaced"})).await;
    let other = testing::namespace("confined-other").await;
    let foreign = rig.of_in(other.name(), &format!("{}/v1", rig.group), "Thing");
    foreign.apply("foreign", json!({"spec": {"children": [config_map("foreign", "x")]}})).await;
    let far = merged(config_map("far", "x"), &json!({"metadata": {"namespace": other.name()}}));
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": rig.name()}});
    for (name, child) in [("far", far), ("wide", role)] {
        rig.claim(name, &[config_map(name, "near"), child]).await;
        assert_has(
            &rig.things().condition(name, "Synced", "Forbidden").await,
            "permissionScope is Namespaced",
        );
        assert!(rig.config_maps().get(name).await.is_null());
    }
    rig.claim("near", &[config_map("near", "x")]).await;
    rig.things().ready("near").await;
    assert!(!rig.proxy.writes().iter().any(|write| write.path.contains(other.name())));
}

#[tokio::test]
async fn guards_hold_until_an_annotation_lifts_them() {
    let (rig, _controller) = Rig::echo("guards", &json!({})).await;
    let things = rig.things();
    rig.claim("owner", &[config_map("shared", "owner")]).await;
    things.ready("owner").await;
    rig.claim("rival", &[config_map("shared", "rival")]).await;
    assert_has(
        &things.condition("rival", "Synced", "Refused").await,
        "annotate the StackDefinition moorline.dev/allow=take-over=",
    );
    things.patch("rival", json!({"metadata": {"annotations": {"moorline.dev/allow": "take-over"}}})).await;
    things.condition("rival", "Synced", "InvalidAnnotation").await;
    assert_eq!(rig.config_maps().get("shared").await["data"]["key"], "owner");

    rig.claim("owner", &[]).await;
    assert_has(
        &things.condition("owner", "Synced", "Refused").await,
        "annotate the claim moorline.dev/allow=empty",
    );
    things.patch("owner", json!({"metadata": {"annotations": {"moorline.dev/allow": "empty"}}})).await;
    assert_eq!(things.ready("owner").await["status"]["children"], json!([]));
    assert!(rig.config_maps().get("shared").await.is_null());
}

#[tokio::test]
async fn claims_share_the_crds_of_a_helm_2_chart() {
    let rig = Rig::new("hooks").await;
    let crd = format!(
        "apiVersion: apiextensions.k8s.io/v1beta1\nkind: CustomResourceDefinition\nmetadata:\n  name: mice.{0}\n  annotations:\n    helm.sh/hook: crd-install\n\
         spec: {{group: {0}, version: v1, names: {{kind: Mouse, plural: mice}}}}\n",
        rig.group
    );
    let mouse =
        format!("apiVersion: {}/v1\nkind: Mouse\nmetadata:\n  name: {{{{ .Release.Name }}}}\n", rig.group);
    let chart = [
        ("Chart.yaml", "name: c\nversion: 1.0.0\n"),
        ("templates/crd.yaml", &crd),
        ("templates/m.yaml", &mouse),
    ];
    let rules =
        json!([{"apiGroups": ["*"], "resources": ["mice", "customresourcedefinitions"], "verbs": ["*"]}]);
    let root = package(
        &rig.group,
        &json!({"behavior": {"engine": {"type": "helm2"}}, "permissions": {"rules": rules}}),
        &chart,
    );
    install(rig.namespace.client(), root.path(), rig.name(), "chart").await;
    let _controller = rig.start(|settings| settings.env = programs(Program::Helm3)).await;
    for name in ["a", "b"] {
        rig.things().apply(name, json!({})).await;
        assert_eq!(rig.things().ready(name).await["status"]["children"][0]["kind"], "Mouse");
    }
    rig.things().delete("a", DeleteParams::default()).await;
    rig.things().gone("a").await;
    let crd = rig
        .of("apiextensions.k8s.io/v1", "CustomResourceDefinition")
        .get(&format!("mice.{}", rig.group))
        .await;
    assert!(crd.is_object() && crd["metadata"]["deletionTimestamp"].is_null());
}

#[tokio::test]
async fn a_cluster_scoped_claim_owns_children_anywhere() {
    let rig = Rig::new("wide").await;
    let root = package(&rig.group, &json!({}), &[("all.yaml.j2", crate::support::ECHO)]);
    let file = root.path().join("stack.yaml");
    std::fs::write(
        &file,
        std::fs::read_to_string(&file).unwrap().replace("scope: Namespaced", "scope: Cluster"),
    )
    .unwrap();
    install(rig.namespace.client(), root.path(), rig.name(), "echo").await;
    let _controller = rig.start(|_| ()).await;
    let things = rig.of_in("", &format!("{}/v1", rig.group), "Thing");
    let child = merged(config_map("a", "x"), &json!({"metadata": {"namespace": rig.name()}}));
    things.apply("a", json!({"spec": {"children": [child]}})).await;
    let uid = things.ready("a").await["metadata"]["uid"].clone();
    assert_eq!(rig.config_maps().get("a").await["metadata"]["ownerReferences"][0]["uid"], uid);
    things.delete("a", DeleteParams::default()).await;
    things.gone("a").await;
    assert!(rig.config_maps().get("a").await.is_null());
}

#[tokio::test]
async fn a_child_that_crossplane_made_is_adopted_and_one_that_the_server_rejects_is_named() {
    let rig = Rig::new("adopt").await;
    rig.install("echo", &json!({}), crate::support::ECHO).await;
    rig.claim("a", &[config_map("old", "new")]).await;
    let claim = rig.things().get("a").await;
    let owner = json!({"apiVersion": claim["apiVersion"], "kind": "Thing", "name": "a", "uid": claim["metadata"]["uid"], "controller": true});
    rig.config_maps()
        .apply("old", merged(config_map("old", "old"), &json!({"metadata": {"ownerReferences": [owner]}})))
        .await;
    let uid = rig.config_maps().get("old").await["metadata"]["uid"].clone();
    let _controller = rig.start(|_| ()).await;
    rig.things().ready("a").await;
    let adopted = rig.config_maps().get("old").await;
    assert_eq!((&adopted["metadata"]["uid"], &adopted["data"]["key"]), (&uid, &json!("new")));

    rig.claim("a", &[merged(config_map("bad", "x"), &json!({"data": {"not a key": "x"}}))]).await;
    assert_has(
        &rig.things().condition("a", "Synced", "ApplyFailed").await,
        &format!("ConfigMap {}/bad", rig.name()),
    );
    assert_eq!(rig.things().get("a").await["status"]["children"][0]["name"], "bad");
    assert!(rig.config_maps().get("old").await.is_object());
}

#[tokio::test]
async fn a_chart_has_revisions_and_looks_up_only_in_its_claims_namespace() {
    let rig = Rig::new("lookup").await;
    rig.config_maps().apply("own", json!({})).await;
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: seen}\ndata:
  own: '{{ not (empty (lookup `v1` `ConfigMap` .Release.Namespace `own`)) }}'
  other: '{{ not (empty (lookup `v1` `Service` `default` `kubernetes`)) }}'
  state: '{{ .Release.Revision }} {{ .Release.IsUpgrade }} {{ .Values.size }}'\n";
    let chart = [("Chart.yaml", "apiVersion: v2\nname: c\nversion: 1.0.0\n"), ("templates/a.yaml", template)];
    let root = package(&rig.group, &json!({"behavior": {"engine": {"type": "helm3"}}}), &chart);
    install(rig.namespace.client(), root.path(), rig.name(), "chart").await;
    let _controller = rig.start(|_| {}).await;
    for (size, state) in [("small", "1 false small"), ("large", "2 true large")] {
        rig.things().apply("a", json!({"spec": {"size": size}})).await;
        let seen = rig.config_maps().until("seen", |seen| seen["data"]["state"] == state).await;
        assert_eq!(seen["data"], json!({"own": "true", "other": "false", "state": state}));
        rig.things().ready("a").await;
    }
}

#[tokio::test]
async fn the_children_of_a_paused_claim_are_not_written() {
    let (rig, running) = Rig::echo("paused", &json!({})).await;
    rig.claim("one", &[config_map("a", "1")]).await;
    let claim = rig.things().ready("one").await;
    let (cluster, options) =
        (moorline_engine::Cluster::new(rig.namespace.client()), moorline_engine::Options::default());
    let app = moorline_engine::App::new(rig.name(), claim["metadata"]["uid"].as_str().unwrap()).unwrap();
    assert_eq!(cluster.pause(&app, &options).await.unwrap().revision, None);
    rig.claim("one", &[config_map("a", "2")]).await;
    rig.things().condition("one", "Synced", "Paused").await;
    let before = rig.config_maps().get("a").await["data"].clone();
    assert_eq!(before, config_map("a", "1")["data"]);
    cluster.resume(&app, &options).await.unwrap();
    rig.config_maps().until("a", |child| child["data"] != before).await;
    running.stop().await;
}
