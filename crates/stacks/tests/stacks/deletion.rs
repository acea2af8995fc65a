//! What deleting a claim removes, in which order, and what it spares.

use kube::api::DeleteParams;
use moorline_sandbox::testing;
use serde_json::{Value, json};

use crate::support::{Rig, assert_has, config_map, merged};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

fn annotated(object: Value, key: &str, value: &str) -> Value {
    merged(object, &json!({"metadata": {"annotations": {key: value}}}))
}

fn cluster_role(rig: &Rig) -> Value {
    json!({"apiVersion": RBAC, "kind": "ClusterRole", "metadata": {"name": rig.name()}})
}

#[tokio::test]
async fn children_go_wherever_they_are_even_if_nothing_renders() {
    let (rig, _controller) = Rig::echo("delete", &json!({})).await;
    let other = testing::namespace("delete-other").await;
    let far = merged(config_map("far", "x"), &json!({"metadata": {"namespace": other.name()}}));
    let kept = annotated(config_map("kept", "x"), "helm.sh/resource-policy", "keep");
    rig.claim("a", &[config_map("near", "x"), far, cluster_role(&rig), kept]).await;
    let uid = rig.things().ready("a").await["metadata"]["uid"].clone();
    let unowned =
        [(rig.of_in(other.name(), "v1", "ConfigMap"), "far"), (rig.of(RBAC, "ClusterRole"), rig.name())];
    for (objects, name) in &unowned {
        let metadata = &objects.get(name).await["metadata"];
        assert!(metadata["uid"].is_string() && metadata["ownerReferences"].is_null(), "{metadata}");
    }

    rig.install("echo", &json!({}), "{{ broken").await;
    rig.things().condition("a", "Synced", "RenderFailed").await;
    rig.things().delete("a", DeleteParams::default()).await;
    rig.things().gone("a").await;
    for (objects, name) in unowned.iter().chain([&(rig.config_maps(), "near")]) {
        assert!(objects.get(name).await.is_null(), "{name}");
    }
    let kept = rig.config_maps().get("kept").await;
    assert!(kept.is_object() && kept["metadata"]["ownerReferences"].is_null());
    let apps = moorline_engine::Cluster::new(rig.namespace.client()).apps(Some(rig.name())).await.unwrap();
    assert!(apps.is_empty(), "the inventory of {uid} is left");
}

#[tokio::test]
async fn lower_priorities_wait_until_the_highest_is_gone() {
    let (rig, _controller) = Rig::echo("priority", &json!({})).await;
    let ranked =
        |name, rank| annotated(config_map(name, "x"), "templatestacks.crossplane.io/deletion-priority", rank);
    rig.claim("a", &[ranked("high", "soon")]).await;
    assert_has(&rig.things().condition("a", "Synced", "RenderFailed").await, "deletion-priority");

    rig.claim("a", &[ranked("low", "-1"), config_map("middle", "x"), ranked("high", "10")]).await;
    rig.things().ready("a").await;
    let maps = rig.config_maps();
    maps.patch("high", json!({"metadata": {"finalizers": ["example.com/hold"]}})).await;
    rig.things().delete("a", DeleteParams::default()).await;
    rig.things().until("a", |claim| claim["status"].to_string().contains("high is not gone yet")).await;
    assert!(maps.get("middle").await.is_object() && maps.get("low").await.is_object());
    maps.patch("high", json!({"metadata": {"finalizers": null}})).await;
    rig.things().gone("a").await;
    let deletes = rig.proxy.writes().into_iter().filter(|write| write.method == "DELETE");
    let names: Vec<_> =
        deletes.map(|write| write.path.rsplit('/').next().unwrap().to_owned()).take(3).collect();
    assert_eq!(names, ["high", "middle", "low"]);
}

#[tokio::test]
async fn a_volume_claim_goes_only_when_that_is_allowed() {
    let (rig, _controller) = Rig::echo("data", &json!({})).await;
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    rig.claim("a", &[json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "d"}, "spec": spec})]).await;
    rig.things().ready("a").await;
    rig.things().delete("a", DeleteParams::foreground()).await;
    assert_has(&rig.things().condition("a", "Synced", "Refused").await, "moorline.dev/allow=data-loss");
    let volume = rig.of("v1", "PersistentVolumeClaim").get("d").await;
    assert!(volume.is_object() && volume["metadata"]["deletionTimestamp"].is_null());
    rig.things().patch("a", json!({"metadata": {"annotations": {"moorline.dev/allow": "data-loss"}}})).await;
    rig.things().gone("a").await;
    assert!(rig.of("v1", "PersistentVolumeClaim").get("d").await.is_null());
}

#[tokio::test]
async fn the_garbage_collector_gets_no_hold_on_a_set_that_takes_its_volumes_along() {
    let (rig, _controller) = Rig::echo("retention", &json!({})).await;
    let labels = json!({"a": "b"});
    let spec = json!({
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "c", "image": "i"}]}},
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"},
    });
    let set =
        json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "s"}, "spec": spec});
    rig.claim("a", &[set]).await;
    rig.things().ready("a").await;
    let sets = rig.of("apps/v1", "StatefulSet");
    assert_eq!(sets.get("s").await["metadata"]["ownerReferences"], Value::Null);
    // That it has no owner is no sign of orphaning.
    rig.things().delete("a", DeleteParams::default()).await;
    rig.things().gone("a").await;
    assert!(sets.get("s").await.is_null());
}

#[tokio::test]
async fn orphaning_is_honoured_even_if_no_controller_saw_it() {
    let (rig, controller) = Rig::echo("orphan", &json!({})).await;
    rig.claim("a", &[config_map("near", "x"), cluster_role(&rig)]).await;
    rig.things().ready("a").await;
    controller.stop().await;
    rig.things().delete("a", DeleteParams::orphan()).await;
    // What the garbage collector does, which learns of a new CRD only after half a minute.
    rig.config_maps().patch("near", json!({"metadata": {"ownerReferences": null}})).await;
    rig.things()
        .patch("a", json!({"metadata": {"finalizers": ["templating-controller.crossplane.io"]}}))
        .await;

    let _controller = rig.start(|_| ()).await;
    rig.things().gone("a").await;
    assert!(rig.config_maps().get("near").await.is_object());
    assert!(rig.of(RBAC, "ClusterRole").get(rig.name()).await.is_object());
}

#[tokio::test]
async fn removing_a_definition_deletes_nothing_and_claims_stay_deletable() {
    let (rig, controller) = Rig::echo("removed", &json!({})).await;
    rig.claim("a", &[config_map("near", "x"), cluster_role(&rig)]).await;
    rig.things().ready("a").await;
    rig.definitions().delete("echo", DeleteParams::default()).await;
    rig.things().condition("a", "Synced", "NoDefinition").await;
    controller.stop().await;
    assert!(!rig.proxy.writes().iter().any(|write| write.method == "DELETE"));

    rig.things().delete("a", DeleteParams::default()).await;
    let _controller = rig.start(|_| ()).await;
    rig.things().gone("a").await;
    assert!(rig.of(RBAC, "ClusterRole").get(rig.name()).await.is_null());
}
