//! The hooks of Helm and of Argo CD, and generated Secrets.

use moorline_engine::{Error, ErrorKind};
use moorline_sandbox::{node::OUTCOME, testing::eventually};
use serde_json::json;

use crate::support::{Rig, config_maps, deployment};

fn annotated_job(name: &str, annotations: &str, outcome: &str) -> String {
    format!(
        "---\n{{apiVersion: batch/v1, kind: Job, metadata: {{name: {name}, annotations: {{{annotations}}}}}, spec: {{backoffLimit: 0, \
         template: {{metadata: {{annotations: {{{OUTCOME}: {outcome}}}}}, spec: {{restartPolicy: Never, containers: [{{name: a, image: a}}]}}}}}}}}\n"
    )
}

fn job(name: &str, phases: &str, more: &str, outcome: &str) -> String {
    annotated_job(name, &format!("helm.sh/hook: '{phases}', {more}"), outcome)
}

pub(crate) fn argo_job(name: &str, phases: &str, more: &str, outcome: &str) -> String {
    annotated_job(name, &format!("argocd.argoproj.io/hook: '{phases}', {more}"), outcome)
}

impl Rig<'_> {
    /// The names of the objects that were applied since the last call, in order.
    pub(crate) fn applied(&self) -> Vec<String> {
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

#[tokio::test]
async fn each_of_argo_cds_hooks_runs_in_its_phase_only() {
    let rig = Rig::new("argo").await;
    let others = ["Sync", "PostSync", "SyncFail", "Skip", "PreDelete", "PostDelete"]
        .map(|phase| argo_job(&phase.to_lowercase(), phase, "", "succeed"));
    let input = |outcome| config_maps("a") + &argo_job("presync", "PreSync", "", outcome) + &others.concat();
    assert_eq!(rig.error(&input("fail")).await.kind(), ErrorKind::Objects);
    assert_eq!(rig.applied(), ["presync", "syncfail"]);

    rig.apply(&input("succeed")).await;
    assert_eq!(rig.applied(), ["presync", "a", "sync", "postsync"]);
    rig.assert_settled(&input("succeed")).await;

    rig.cluster.delete(rig.app.clone(), rig.options.clone()).finish().await.into_result().unwrap();
    let writes = rig.proxy.writes();
    let place = |end: &str| writes.iter().position(|write| write.path.ends_with(end)).unwrap();
    assert!(["/predelete", "/configmaps/a", "/postdelete"].map(place).is_sorted());
    assert!(!rig.exists("jobs/skip").await && !rig.exists("jobs/presync").await);
}

#[tokio::test]
async fn sync_fail_follows_a_failed_rollout_and_post_sync_does_not() {
    let rig = Rig::new("argo").await;
    let hooks = argo_job("undo", "SyncFail", "", "succeed") + &argo_job("smoke", "PostSync", "", "succeed");
    rig.error(&(annotated_job("work", "", "fail") + &hooks)).await;
    assert_eq!(rig.applied(), ["work", "undo"]);
}

#[tokio::test]
async fn delete_policies_follow_the_outcome() {
    let rig = Rig::new("policy").await;
    let policy = |policy| format!("argocd.argoproj.io/hook-delete-policy: {policy}");
    let hooks = |outcome| {
        argo_job("tidy", "PreSync", &policy("HookSucceeded"), outcome)
            + &argo_job("shy", "PreSync", &policy("HookFailed"), outcome)
    };
    rig.error(&(config_maps("a") + &hooks("fail"))).await;
    assert!(rig.exists("jobs/tidy").await && !rig.exists("jobs/shy").await);
    rig.apply(&(config_maps("a") + &hooks("succeed"))).await;
    assert!(!rig.exists("jobs/tidy").await && rig.exists("jobs/shy").await);
}

#[tokio::test]
async fn a_member_that_becomes_a_skip_or_a_delete_hook_is_released() {
    let rig = Rig::new("skip").await;
    let names = ["skipped", "last"];
    rig.apply(&(config_maps("a") + &names.map(|name| annotated_job(name, "", "succeed")).concat())).await;
    let input = config_maps("a")
        + &argo_job("skipped", "Skip", "", "succeed")
        + &argo_job("last", "PostDelete", "", "succeed");
    assert_eq!(rig.apply(&input).await.pruned, 0);
    rig.assert_settled(&input).await;
    assert_eq!(rig.apply(&config_maps("a")).await.pruned, 0);
    assert!(rig.exists("jobs/skipped").await && rig.exists("jobs/last").await);
}

#[tokio::test]
async fn a_hook_with_a_generated_name_and_an_empty_weight_runs_for_each_change() {
    let rig = Rig::new("generated").await;
    let hook = job("x", "pre-install,pre-upgrade", "helm.sh/hook-weight: ''", "succeed")
        .replace("name: x", "generateName: migrate-");
    for input in ["a=1", "a=2"] {
        rig.apply(&(config_maps(input) + &hook)).await;
        let applied = rig.applied();
        assert!(applied.len() == 2 && applied[0].starts_with("migrate-"), "{applied:?}");
    }
    rig.assert_settled(&(config_maps("a=2") + &hook)).await;
    assert_eq!(rig.apply(&config_maps("a=2")).await.pruned, 1);
}

#[tokio::test]
async fn a_post_install_hook_does_not_wait_for_the_workload_that_needs_it() {
    let rig = Rig::new("deadlock").await;
    let stuck = deployment("web", "", &format!("annotations: {{{OUTCOME}: never-ready}}"), "");
    let run = rig.start(&(stuck + &job("seed", "post-install", "", "succeed")), |_| {});
    eventually("the hook", async || rig.find("jobs/seed").await).await;
    run.stopper().stop();
    assert!(matches!(run.finish().await.error, Some(Error::Stopped)));
}

#[tokio::test]
async fn a_stuck_hook_does_not_block_the_run_that_mends_it() {
    let rig = Rig::new("stuck").await;
    let input = |value, outcome| {
        config_maps(value)
            + &argo_job("migrate", "PreSync", "", outcome)
            + &argo_job("undo", "SyncFail", "", "succeed")
    };
    let stuck = rig.start(&input("a=1", "never-ready"), |_| {});
    eventually("the hook", async || rig.find("jobs/migrate").await).await;
    rig.apply(&input("a=2", "succeed")).await;
    assert!(matches!(stuck.finish().await.error, Some(Error::Superseded)));
    assert_eq!(rig.get("configmaps/a").await["data"]["value"], "2");
    assert!(!rig.exists("jobs/undo").await);
}

#[tokio::test]
async fn a_hook_that_is_still_running_is_awaited_and_neither_deleted_nor_doubled() {
    let rig = Rig::new("running").await;
    let hook = job("migrate", "pre-install", "", "succeed");
    let input = config_maps("a") + &hook.replace("succeed", "succeed, sandbox.moorline.dev/lifetime: 10s");
    let first = rig.start(&input, |_| {});
    let started = eventually("the hook", async || rig.find("jobs/migrate").await).await;
    first.stopper().stop();
    first.finish().await;
    rig.apply(&input).await;
    assert_eq!(rig.applied(), ["migrate", "a"]);
    assert_eq!(rig.get("jobs/migrate").await["metadata"]["uid"], started["metadata"]["uid"]);
}

#[tokio::test]
async fn a_hook_that_runs_for_an_earlier_change_is_left_to_end_and_then_run_again() {
    let rig = Rig::new("again").await;
    let hook = job("smoke", "post-install,post-upgrade", "", "succeed, sandbox.moorline.dev/lifetime: 5s");
    rig.apply(&config_maps("a=1")).await;
    let first = rig.start(&(config_maps("a=2") + &hook), |_| {});
    let started = eventually("the hook", async || rig.find("jobs/smoke").await).await;
    let gate = rig.proxy.hold(|request| request.method == "DELETE" && request.path.ends_with("/smoke"));
    let second = rig.start(&(config_maps("a=3") + &hook), |_| {});
    gate.reached().await;
    assert_eq!(rig.get("jobs/smoke").await["status"]["succeeded"], 1);
    gate.open();
    second.finish().await.into_result().unwrap();
    assert!(matches!(first.finish().await.error, Some(Error::Superseded)));
    assert_ne!(rig.get("jobs/smoke").await["metadata"]["uid"], started["metadata"]["uid"]);
}
