//! Definitions that come, change, break and clash while the controller runs.

use kube::api::DeleteParams;
use moorline_sandbox::testing::Proxy;
use serde_json::json;

use crate::support::{Rig, assert_has, config_map, install, package};

fn template(value: &str) -> String {
    config_map("made", value).to_string().replace("}}", "} }")
}

#[tokio::test]
async fn new_templates_reach_every_claim_and_the_old_ones_are_pruned() {
    let rig = Rig::new("upgrade").await;
    let _controller = rig.start(|_| ()).await;
    rig.install("s", &json!({}), &template("one")).await;
    rig.things().apply("a", json!({})).await;
    rig.config_maps().until("made", |map| map["data"]["key"] == "one").await;
    let stored = rig.definitions().get("s").await["spec"]["behavior"]["source"]["stored"].clone();

    let (proxy, root) =
        (Proxy::new(&rig.namespace), package(&rig.group, &json!({}), &[("all.yaml.j2", &template("two"))]));
    install(proxy.client(), root.path(), rig.name(), "s").await;
    let writes = proxy.writes();
    let last = |path: &str| {
        writes.iter().rposition(|write| write.path.contains(path) && write.method == "PATCH").unwrap()
    };
    assert!(last("/s-templates-").max(last("/clusterroles/")) < last("/stackdefinitions/"), "{writes:?}");
    rig.config_maps().until("made", |map| map["data"]["key"] == "two").await;
    assert!(rig.config_maps().get(stored["configMaps"][0].as_str().unwrap()).await.is_null());
}

#[tokio::test]
async fn a_broken_definition_says_why_and_holds_up_no_other() {
    let (rig, controller) = Rig::echo("broken", &json!({})).await;
    let definitions = rig.definitions();
    let unserved = json!({"crd": {"apiVersion": format!("{}/v1", rig.group), "kind": "Absent"}, "engine": {"type": "jinja"}, "source": {"path": "t"}});
    for (name, spec, expected) in [
        ("empty", json!({}), "spec.behavior.crd.apiVersion is missing"),
        ("odd", json!({"behavior": 7, "permissionScope": []}), "spec.permissionScope is not valid"),
        ("unserved", json!({"behavior": unserved}), "does not serve Absent"),
    ] {
        definitions.apply(name, json!({"spec": spec})).await;
        assert_has(&definitions.condition(name, "Synced", "LoadFailed").await, expected);
    }
    rig.claim("a", &[config_map("a", "x")]).await;
    rig.things().ready("a").await;
    assert_eq!(controller.metric(r#"definitions{state="broken"}"#).await, 3);
    assert_eq!(controller.page("/readyz").await, "ready\n");

    definitions.patch("echo", json!({"spec": {"behavior": {"source": {"stored": {"digest": "0"}}}}})).await;
    assert_has(&rig.things().condition("a", "Synced", "DefinitionBroken").await, "do not match their digest");
    assert!(rig.config_maps().get("a").await.is_object());
}

#[tokio::test]
async fn of_two_definitions_for_the_same_claims_the_older_serves() {
    let rig = Rig::new("clash").await;
    let _controller = rig.start(|_| ()).await;
    rig.install("old", &json!({}), &template("old")).await;
    rig.definitions().condition("old", "Synced", "Loaded").await;

    let root = package(&rig.group, &json!({}), &[("all.yaml", &template("new"))]);
    let file = root.path().join("stack.yaml");
    let renamed =
        std::fs::read_to_string(&file).unwrap().replace("stacks.crossplane.io", "packages.crossplane.io");
    std::fs::write(file, renamed).unwrap();
    install(rig.namespace.client(), root.path(), rig.name(), "new").await;
    let later = rig.of("packages.crossplane.io/v1alpha1", "StackDefinition");
    assert_has(&later.condition("new", "Synced", "LoadFailed").await, "/old already serves these claims");
    rig.things().apply("a", json!({})).await;
    rig.config_maps().until("made", |map| map["data"]["key"] == "old").await;

    rig.definitions().delete("old", DeleteParams::default()).await;
    rig.config_maps().until("made", |map| map["data"]["key"] == "new").await;
}
