//! What is told as drift, and what is not.

use futures::StreamExt;
use moorline_engine::Drift;
use moorline_sandbox::testing::{Grant, PATIENCE, Verdict};
use serde_json::json;

use crate::{
    readiness::{apply, config_map, rig_with, workload},
    support::Rig,
};

async fn next(drift: &mut Drift) -> Vec<String> {
    let drifted = tokio::time::timeout(PATIENCE, drift.next()).await.unwrap().unwrap();
    drifted.objects.into_iter().map(|id| id.name).collect()
}

/// Each step ends in drift that must be told, and must be the next that is: what went before was quiet.
#[tokio::test]
async fn only_the_changes_of_others_are_told_and_each_once() {
    let rig = rig_with("drift", Grant::all()).await;
    let mut drift = rig.cluster.drift(rig.app.clone());
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "data": {"key": "YQ=="}});
    let mut input = vec![
        config_map("a", "1"),
        config_map("b", "1"),
        secret,
        workload("Deployment", "web", "ready"),
        config_map("pruned", "1"),
    ];
    apply(&rig, &input).await;
    rig.patch("configmaps/a", json!({"data": {"key": "edited"}})).await;
    assert_eq!(next(&mut drift).await, ["a"]);

    rig.patch("configmaps/a", json!({"metadata": {"labels": {"theirs": "1"}}})).await;
    rig.patch("secrets/login", json!({"data": {"key": "Yg=="}})).await;
    assert_eq!(next(&mut drift).await, ["login"]);

    input.pop();
    input[1] = config_map("b", "2");
    input[3]["spec"]["replicas"] = json!(2);
    apply(&rig, &input).await;
    rig.patch("configmaps/a", json!({"data": {"key": "edited"}})).await;
    assert_eq!(next(&mut drift).await, ["a"]);

    rig.remove("configmaps/b").await;
    assert_eq!(next(&mut drift).await, ["b"]);
    rig.patch("deployments/web", json!({"spec": {"replicas": 3}})).await;
    assert_eq!(next(&mut drift).await, ["web"]);
}

#[tokio::test]
async fn drift_from_before_the_watch_or_in_a_gap_of_it_is_told() {
    let rig = Rig::new("drift").await;
    let input = [config_map("a", "1"), config_map("b", "1")];
    apply(&rig, &input).await;
    rig.patch("configmaps/a", json!({"metadata": {"labels": null}})).await;

    let mut drift = rig.cluster.drift(rig.app.clone());
    assert_eq!(next(&mut drift).await, ["a"]);

    rig.proxy.set_rule(|request| if request.is_watch() { Verdict::Answer(410) } else { Verdict::Pass });
    rig.proxy.drop_watches();
    rig.remove("configmaps/b").await;
    assert_eq!(next(&mut drift).await, ["b"]);
}

#[tokio::test]
async fn a_status_that_moves_is_told_with_no_objects_to_whoever_asks() {
    let rig = Rig::new("drift").await;
    apply(&rig, &[workload("Deployment", "web", "ready"), config_map("a", "1")]).await;
    let mut drift = rig.cluster.drift_and_status(rig.app.clone());
    rig.remove("configmaps/a").await;
    while next(&mut drift).await != ["a"] {}

    rig.patch("deployments/web/status", json!({"status": {"collisionCount": 1}})).await;
    assert!(next(&mut drift).await.is_empty());
}
