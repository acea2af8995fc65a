//! Objects that no record lists.

use moorline_engine::{Action, Event, Readiness};
use moorline_sandbox::{
    node,
    testing::{Grant, Program},
};
use serde_json::json;

use super::{
    after, assert_moved_in, assert_owned_by, before, identities,
    tools::{helm, kubectl},
};
use crate::support::{Rig, allow, cluster, config_maps, deployment};

async fn adopt_from_kubectl(arguments: &str) {
    let rig = Rig::new("adopt").await;
    kubectl(&rig, arguments, &before());
    let identities = identities(&rig).await;
    rig.patch("services/web", json!({"metadata": {"annotations": {"set-by": "a controller"}}})).await;

    let preview = rig.diff(&after()).await;
    assert_eq!(preview.plan.as_ref().unwrap().count(Action::Adopt), 3);
    assert!(serde_json::to_string(&preview.diffs).unwrap().contains("dropped"), "{:?}", preview.diffs);
    rig.assert_no_writes();

    assert_eq!(rig.apply(&after()).await.adopted, 3);
    assert_moved_in(&rig, &identities).await;
    assert_eq!(rig.get("services/web").await["metadata"]["annotations"], json!({"set-by": "a controller"}));
    assert!(rig.exists("configmaps/old").await);
}

#[tokio::test]
async fn what_kubectl_applied_client_side_is_adopted() {
    adopt_from_kubectl("apply").await;
}

#[tokio::test]
async fn what_kubectl_applied_server_side_is_adopted() {
    adopt_from_kubectl("apply --server-side").await;
}

#[tokio::test]
async fn what_kubectl_created_is_adopted() {
    adopt_from_kubectl("create").await;
}

#[tokio::test]
async fn a_key_that_kubectl_applied_as_string_data_leaves_when_it_is_dropped() {
    let rig = Rig::new("stringdata").await;
    let secret = |name, fields| {
        format!("---\n{{apiVersion: v1, kind: Secret, metadata: {{name: {name}}}, {fields}}}\n")
    };
    kubectl(&rig, "apply", &secret("client", "stringData: {a: a, dropped: b}"));
    kubectl(&rig, "apply --server-side", &secret("server", "stringData: {a: a, dropped: b}"));
    let yaml = secret("client", "data: {a: YQ==}") + &secret("server", "data: {a: YQ==}");
    assert_eq!(
        serde_json::to_string(&rig.diff(&yaml).await.diffs).unwrap().matches("data.dropped").count(),
        2
    );
    rig.apply(&yaml).await;
    for path in ["secrets/client", "secrets/server"] {
        assert_eq!(rig.get(path).await["data"], json!({"a": "YQ=="}), "{path}");
    }
}

#[tokio::test]
async fn the_diff_of_an_adoption_has_no_defaults_after_a_hand_edit_nor_without_the_right_to_update() {
    let mut rig = Rig::new("adopt").await;
    kubectl(&rig, "create", &deployment("web", "", "", "").replace("name: main", "name: old"));
    let edit = json!({"op": "add", "path": "/spec/template/spec/containers/0/args", "value": ["x"]});
    rig.patch("deployments/web", json!([edit])).await;
    let user = rig.ns.user("ci", &[Grant::new(&["get", "list", "patch"], &["*"], &["*"])]).await;
    rig.cluster = cluster(&user);

    let preview = rig.diff(&deployment("web", "", "", "")).await;
    let paths: Vec<_> = preview.diffs[0].fields.iter().map(|field| field.path.as_str()).collect();
    let containers = ["old", "main"].map(|name| format!("spec.template.spec.containers[name={name}]"));
    assert_eq!(paths, [r#"metadata.labels["moorline.dev/app"]"#, &containers[0], &containers[1]]);
}

#[tokio::test]
async fn a_dropped_field_leaves_although_the_old_pipeline_ran_once_more() {
    let rig = Rig::new("adopt").await;
    let old = config_maps("a").replace("{value", "{dropped: x, value");
    rig.apply(&old).await;
    kubectl(&rig, "apply --server-side", &old.replace("{dropped", "{added: x, dropped"));
    assert_eq!(rig.diff(&config_maps("a")).await.diffs[0].fields[0].path, "data.dropped");
    rig.apply(&config_maps("a")).await;
    assert_eq!(rig.get("configmaps/a").await["data"], json!({"added": "x", "value": "0"}));
    rig.assert_settled(&config_maps("a")).await;
}

#[tokio::test]
async fn a_take_over_needs_leave_and_prunes_nothing() {
    let rig = Rig::new("takeover").await;
    helm(&rig, Program::Helm3, &before());
    let identities = identities(&rig).await;
    assert_owned_by(&rig, "Helm release").await;
    let error = rig.error_with(&after(), allow(&rig.fill("take-over=Service/$NS/web"))).await;
    assert_eq!(error.to_string().lines().count(), 2, "{error}");

    assert_eq!(rig.apply_with(&after(), allow("take-over")).await.adopted, 3);
    assert_moved_in(&rig, &identities).await;
    assert!(rig.exists("configmaps/old").await);
}

#[tokio::test]
async fn the_depends_on_annotation_of_cli_utils_waits_for_readiness() {
    let rig = Rig::new("depends").await;
    let depends =
        "name: late, annotations: {config.kubernetes.io/depends-on: apps/namespaces/$NS/Deployment/web}";
    let slow = format!("annotations: {{{}: 1s}}", node::DELAY);
    let yaml = config_maps("late").replace("name: late", depends) + &deployment("web", "", &slow, "");
    let mut order = Vec::new();
    let run = rig.start(&yaml, |_| {}).follow(|event| match event {
        Event::Applied { object, .. } => order.push(format!("{} applied", object.name)),
        Event::Readiness { object, readiness: Readiness::Ready } => {
            order.push(format!("{} ready", object.name))
        }
        _ => {}
    });
    run.await.into_result().unwrap();
    assert_eq!(order[..3], ["web applied", "web ready", "late applied"]);
}
