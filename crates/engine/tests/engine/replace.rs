//! Objects that are deleted and made again to change an immutable field.

use moorline_engine::{ErrorKind, Report};
use serde_json::json;

use crate::support::{Rig, WIDGET_CRD, allow, config_maps, widget};

const RECREATE: &str = "annotations: {moorline.dev/recreate: 'true'}";

fn frozen(value: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a, {RECREATE}}}, immutable: true, data: {{value: {value}}}}}"
    )
}

impl Rig<'_> {
    /// Replaces ConfigMap `a`, with `meanwhile` between the plan and the first write.
    async fn replace_after(&self, meanwhile: impl AsyncFnOnce()) -> Report {
        let gate = self.proxy.hold(|request| request.is_write());
        let run = self.start(&frozen("new"), |_| {});
        gate.reached().await;
        meanwhile().await;
        gate.open();
        run.finish().await
    }
}

#[tokio::test]
async fn an_object_that_was_claimed_since_the_plan_stays() {
    let rig = Rig::new("replace").await;
    rig.apply(&frozen("old")).await;
    let claim = json!({"metadata": {"annotations": {"meta.helm.sh/release-name": "theirs"}}});
    let report = rig.replace_after(async || drop(rig.patch("configmaps/a", claim).await)).await;
    assert!(report.failures[0].message.contains("--allow take-over="), "{report:?}");
    assert_eq!(rig.get("configmaps/a").await["data"]["value"], "old");
}

#[tokio::test]
async fn an_object_that_came_to_own_a_claim_since_the_plan_stays() {
    let rig = Rig::new("replace").await;
    rig.apply(&frozen("old")).await;
    let uid = rig.get("configmaps/a").await["metadata"]["uid"].clone();
    let claim = json!({
        "metadata": {"name": "data", "ownerReferences": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "a", "uid": uid}]},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    });
    let report = rig.replace_after(async || drop(rig.create("persistentvolumeclaims", claim).await)).await;
    assert!(report.failures[0].message.contains("--allow data-loss="), "{report:?}");
    assert_eq!(rig.get("configmaps/a").await["data"]["value"], "old");
}

#[tokio::test]
async fn the_owner_of_an_object_of_the_input_is_not_replaced() {
    let rig = Rig::new("replace").await;
    let input = |value| format!("{}\n---\n{}", frozen(value), config_maps("child"));
    rig.apply(&input("old")).await;
    let uid = rig.get("configmaps/a").await["metadata"]["uid"].clone();
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "a", "uid": uid});
    rig.patch("configmaps/child", json!({"metadata": {"ownerReferences": [owner]}})).await;
    let error = rig.start(&input("new"), allow("cascade")).finish().await.error.unwrap();
    assert!(error.to_string().contains("/child, which is in the input"), "{error}");
    assert_eq!(rig.get("configmaps/a").await["metadata"]["uid"], uid);

    rig.patch("configmaps/child", json!({"metadata": {"ownerReferences": null}})).await;
    assert_eq!(rig.apply(&input("new")).await.replaced, 1);
}

#[tokio::test]
async fn an_object_stays_if_its_successor_would_be_rejected() {
    let rig = Rig::new("replace").await;
    let service = |spec: &str| {
        format!(
            "{{apiVersion: v1, kind: Service, metadata: {{name: web, {RECREATE}}}, spec: {{ports: [{{port: 80}}], {spec}}}}}"
        )
    };
    rig.apply(&service("")).await;
    let out_of_range = service("clusterIP: 127.1.1.1");
    assert_eq!(rig.diff(&out_of_range).await.error.unwrap().kind(), ErrorKind::Objects);
    assert_eq!(rig.error(&out_of_range).await.kind(), ErrorKind::Objects);
    assert!(rig.exists("services/web").await);
    assert_eq!(rig.apply(&service("clusterIP: None")).await.replaced, 1);
}

#[tokio::test]
async fn a_generated_value_outlives_a_replacement() {
    let rig = Rig::new("replace").await;
    let secret = |password: &str, user: &str| {
        format!(
            "{{apiVersion: v1, kind: Secret, immutable: true, stringData: {{password: {password}, user: {user}}}, metadata: \
             {{name: s, annotations: {{moorline.dev/recreate: 'true', moorline.dev/generated-fields: /data/password}}}}}}"
        )
    };
    rig.apply(&secret("one", "a")).await;
    assert_eq!(rig.apply(&secret("two", "b")).await.replaced, 1);
    assert_eq!(rig.get("secrets/s").await["data"], json!({"password": "b25l", "user": "Yg=="}));
}

#[tokio::test]
async fn the_objects_of_a_replaced_crd_are_made_again() {
    let rig = Rig::new("replace").await;
    let crd = WIDGET_CRD.replace("example.com}", &format!("example.com, {RECREATE}}}"));
    let input = |kind: &str| (crd.clone() + &widget("own")).replace("Widget", kind);
    rig.apply(&input("Widget")).await;
    let summary =
        rig.apply_with(&input("Widget").replace("Namespaced", "Cluster"), allow("cascade crd-change")).await;
    assert_eq!((summary.replaced, summary.created), (1, 1));
    assert!(rig.exists("/apis/$NS.example.com/v1/widgets/own").await);
}
