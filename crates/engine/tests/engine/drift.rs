//! What is told as drift, and what is not.

use futures::StreamExt;
use kube::api::{DeleteParams, Patch, PatchParams};
use moorline_engine::{Cluster, Drift};
use moorline_sandbox::testing::{self, Grant, Namespace, PATIENCE, Proxy};
use serde_json::{Value, json};

use crate::readiness::{api, app, apply, config_map, workload};

async fn next(drift: &mut Drift) -> Vec<String> {
    let drifted = tokio::time::timeout(PATIENCE, drift.next()).await.unwrap().unwrap();
    drifted.objects.into_iter().map(|id| id.name).collect()
}

async fn edit(namespace: &Namespace<'_>, object: &Value, patch: Value) {
    let name = object["metadata"]["name"].as_str().unwrap();
    api(namespace, object).patch(name, &PatchParams::default(), &Patch::Merge(patch)).await.unwrap();
}

/// Each step ends in drift that must be told, and must be the next that is: what went before was quiet.
#[tokio::test]
async fn only_the_changes_of_others_are_told_and_each_once() {
    let namespace = testing::namespace("drift").await;
    let tenant = namespace.user("tenant", &[Grant::all()]).await;
    let mut drift = Cluster::new(tenant.client()).drift(app(&namespace));
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "data": {"key": "YQ=="}});
    let mut input = vec![
        config_map("a", "1"),
        config_map("b", "1"),
        secret,
        workload("Deployment", "web", "ready"),
        config_map("pruned", "1"),
    ];
    apply(&namespace, &input).await;
    edit(&namespace, &input[0], json!({"data": {"key": "edited"}})).await;
    assert_eq!(next(&mut drift).await, ["a"]);

    edit(&namespace, &input[0], json!({"metadata": {"labels": {"theirs": "1"}}})).await;
    edit(&namespace, &input[2], json!({"data": {"key": "Yg=="}})).await;
    assert_eq!(next(&mut drift).await, ["login"]);

    input.pop();
    input[1] = config_map("b", "2");
    input[3]["spec"]["replicas"] = json!(2);
    apply(&namespace, &input).await;
    edit(&namespace, &input[0], json!({"data": {"key": "edited"}})).await;
    assert_eq!(next(&mut drift).await, ["a"]);

    api(&namespace, &input[1]).delete("b", &DeleteParams::default()).await.unwrap();
    assert_eq!(next(&mut drift).await, ["b"]);
    edit(&namespace, &input[3], json!({"spec": {"replicas": 3}})).await;
    assert_eq!(next(&mut drift).await, ["web"]);
}

#[tokio::test]
async fn drift_from_before_the_watch_or_in_a_gap_of_it_is_told() {
    let namespace = testing::namespace("drift").await;
    let input = [config_map("a", "1"), config_map("b", "1")];
    apply(&namespace, &input).await;
    edit(&namespace, &input[0], json!({"metadata": {"labels": null}})).await;
    let proxy = Proxy::new(&namespace);
    let mut drift = Cluster::new(proxy.client()).drift(app(&namespace));
    assert_eq!(next(&mut drift).await, ["a"]);

    proxy.set_rule(
        |request| if request.is_watch() { testing::Verdict::Answer(410) } else { testing::Verdict::Pass },
    );
    proxy.drop_watches();
    api(&namespace, &input[1]).delete("b", &DeleteParams::default()).await.unwrap();
    assert_eq!(next(&mut drift).await, ["b"]);
}
