//! Argo CD's sync waves.

use moorline_engine::{Error, ErrorKind};
use moorline_sandbox::{
    node::{DELAY, OUTCOME},
    testing::eventually,
};

use crate::{
    hooks::argo_job,
    support::{Rig, config_maps, deployment},
};

fn in_wave(wave: &str, manifest: &str) -> String {
    manifest.replacen(
        "metadata: {",
        &format!("metadata: {{annotations: {{argocd.argoproj.io/sync-wave: '{wave}'}}, "),
        1,
    )
}

fn database(pod_annotation: &str) -> String {
    in_wave("-1", &deployment("db", "", &format!("annotations: {{{pod_annotation}}}"), ""))
}

#[tokio::test]
async fn each_wave_awaits_the_one_before_even_if_the_run_does_not_wait() {
    let rig = Rig::new("waves").await;
    let hook = argo_job("migrate", "Sync", "argocd.argoproj.io/sync-wave: '1'", "succeed");
    let input = in_wave("2", &config_maps("last"))
        + &hook
        + &config_maps("plain")
        + &database(&format!("{DELAY}: 2s"));
    let gate = rig.proxy.hold(|request| request.is_write() && request.path.ends_with("/plain"));
    let run = rig.start(&input, |options| options.wait = false);
    gate.reached().await;
    assert_eq!(rig.get("deployments/db").await["status"]["readyReplicas"], 1);
    gate.open();
    run.finish().await.into_result().unwrap();
    assert_eq!(rig.applied(), ["db", "plain", "migrate", "last"]);
    rig.assert_settled(&input).await;
}

#[tokio::test]
async fn a_wave_that_fails_holds_back_the_later_ones_and_the_prune() {
    let rig = Rig::new("waves").await;
    rig.apply(&config_maps("old")).await;
    let failing = argo_job("x", "", "", "fail")
        .replace("argocd.argoproj.io/hook: ''", "argocd.argoproj.io/sync-wave: '-1'");
    for _ in 0..2 {
        assert_eq!(rig.error(&(config_maps("new") + &failing)).await.kind(), ErrorKind::Objects);
        assert_eq!(rig.config_maps().await, ["old"]);
    }
}

#[tokio::test]
async fn a_stuck_wave_does_not_block_the_run_that_mends_it() {
    let rig = Rig::new("waves").await;
    let stuck = rig.start(&(database(&format!("{OUTCOME}: never-ready")) + &config_maps("stale")), |_| {});
    eventually("the first wave", async || rig.find("deployments/db").await).await;
    rig.apply(&(database("") + &config_maps("fresh"))).await;
    assert!(matches!(stuck.finish().await.error, Some(Error::Superseded)));
    assert_eq!(rig.config_maps().await, ["fresh"]);
}

#[tokio::test]
async fn a_wave_that_is_no_number_is_an_error_of_the_input() {
    let rig = Rig::new("waves").await;
    let error = rig.error(&in_wave("first", &config_maps("a"))).await;
    assert!(matches!(error, Error::Input(_)), "{error}");
    rig.assert_no_writes();
}
