//! Helm hooks and generated Secrets.

use moorline_engine::ErrorKind;
use moorline_sandbox::node::OUTCOME;
use serde_json::json;

use crate::support::{Rig, config_maps};

fn job(name: &str, phases: &str, more: &str, outcome: &str) -> String {
    format!(
        "---\n{{apiVersion: batch/v1, kind: Job, metadata: {{name: {name}, annotations: {{helm.sh/hook: '{phases}', {more}}}}}, spec: {{backoffLimit: 0, \
         template: {{metadata: {{annotations: {{{OUTCOME}: {outcome}}}}}, spec: {{restartPolicy: Never, containers: [{{name: a, image: a}}]}}}}}}}}\n"
    )
}

impl Rig<'_> {
    /// The names of the objects that were applied since the last call, in order.
    fn applied(&self) -> Vec<String> {
        let applies = self
            .proxy
            .take_requests()
            .into_iter()
            .filter(|request| request.is_write() && request.json()["kind"].is_string());
        let names =
            applies.filter_map(|request| Some(request.json()["metadata"]["name"].as_str()?.to_owned()));
        names.filter(|name| !name.starts_with("moorline-")).collect()
    }
}

#[tokio::test]
async fn hooks_run_in_phases_by_weight_and_only_with_a_change() {
    let rig = Rig::new("hooks").await;
    let hooks = job("second", "pre-install,pre-upgrade", "helm.sh/hook-weight: '1'", "succeed")
        + &job("first", "pre-install", "helm.sh/hook-weight: '-1'", "succeed")
        + &job("last", "post-install,post-upgrade", "helm.sh/hook-delete-policy: hook-succeeded", "succeed");
    rig.apply(&(config_maps("a") + &hooks)).await;
    assert_eq!(rig.applied(), ["first", "second", "a", "last"]);
    assert!(rig.exists("jobs/second").await && !rig.exists("jobs/last").await);
    rig.assert_settled(&(config_maps("a") + &hooks)).await;

    assert!(!rig.diff(&(config_maps("a") + &hooks)).await.has_changes());
    assert!(rig.diff(&(config_maps("a") + &hooks.replace("image: a", "image: b"))).await.has_changes());

    rig.apply(&(config_maps("a=1") + &hooks)).await;
    assert_eq!(rig.applied(), ["second", "a", "last"]);

    assert_eq!(rig.apply(&config_maps("a=1")).await.pruned, 2);
}

#[tokio::test]
async fn a_failed_hook_stops_the_run_and_is_run_again_by_the_next() {
    let rig = Rig::new("hooks").await;
    assert_eq!(
        rig.error(&(config_maps("a") + &job("check", "pre-install", "", "fail"))).await.kind(),
        ErrorKind::Objects
    );
    assert!(!rig.exists("configmaps/a").await);

    let input = config_maps("a") + &job("check", "post-install", "", "fail");
    for _ in 0..2 {
        rig.applied();
        assert_eq!(rig.error(&input).await.kind(), ErrorKind::Objects);
        assert_eq!(rig.applied().last().unwrap(), "check");
    }
}

#[tokio::test]
async fn a_strangers_job_is_not_deleted_to_make_room_for_a_hook() {
    let rig = Rig::new("hooks").await;
    let hook = job("task", "pre-install", "", "succeed");
    let mut theirs = rig.objects(&hook)[0].value().clone();
    theirs["metadata"]["annotations"] = json!({});
    let uid = rig.create("jobs", theirs).await["metadata"]["uid"].clone();
    assert_eq!(rig.error(&hook).await.kind(), ErrorKind::Objects);
    assert_eq!(rig.get("jobs/task").await["metadata"]["uid"], uid);
}

#[tokio::test]
async fn a_generated_value_is_made_once() {
    let rig = Rig::new("hooks").await;
    let secret = |password: &str, user: &str| {
        format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: s, annotations: {{moorline.dev/generated-fields: /data/password}}}}, stringData: {{password: {password}, user: {user}}}}}"
        )
    };
    rig.apply(&secret("one", "a")).await;
    rig.assert_settled(&secret("two", "a")).await;
    rig.apply(&secret("three", "b")).await;
    assert_eq!(rig.get("secrets/s").await["data"], json!({"password": "b25l", "user": "Yg=="}));
}
