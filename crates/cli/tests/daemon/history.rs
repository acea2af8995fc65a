//! Rollbacks and pauses under the daemon.

use std::process::Command;

use moorline_sandbox::testing;
use serde_json::Value;

use crate::rig::{Daemon, Launch, Repository, Team, config_map, deployment, secret};

fn start(repository: &Repository) -> Daemon {
    Launch::bare(testing::shared().kubeconfig())
        .following(repository)
        .args(["--app=history", "--self-heal"])
        .start()
}

/// Runs a command on the team's app, and gives its JSON.
fn moorline(team: &Team, command: &str) -> Value {
    let mut moorline = Command::new(env!("CARGO_BIN_EXE_moorline"));
    moorline.args([command, "--app=history", "-o=json", "--inventory-namespace", team.name()]);
    let output = moorline.arg("--kubeconfig").arg(team.kubeconfig()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

#[tokio::test]
async fn a_rollback_stands_until_the_app_changes_and_drift_is_repaired_towards_it() {
    let (team, repository) = (Team::enabled("rolled").await, Repository::new());
    let commit = |value, password| {
        repository.write(&team, "a.yaml", config_map("a", value) + "---\n" + &secret("s", password)).commit()
    };
    let first = commit("1", "hunter1");
    let daemon = start(&repository);
    daemon.reaches_at(team.name(), "ready", &first).await;
    daemon.reaches_at(team.name(), "ready", &commit("2", "hunter2")).await;
    assert_eq!(moorline(&team, "history")["revisions"][0]["commit"], first);
    moorline(&team, "rollback");
    daemon.stop().await;

    let daemon = start(&repository);
    daemon.reaches(team.name(), "rolled-back").await;
    team.kubectl("delete configmap a");
    team.gets("a", "1").await;
    assert_eq!(moorline(&team, "history")["revisions"].as_array().unwrap().len(), 3);
    daemon.reaches_at(team.name(), "ready", &commit("2", "hunter3")).await;
    assert_eq!(team.value("a").await.unwrap(), "2");
}

#[tokio::test]
async fn what_has_failed_is_rolled_back_and_not_tried_again() {
    let (team, repository) = (Team::enabled("atomic").await, Repository::new());
    team.annotate(&[("moorline.dev/rollback-on-failure", "true"), ("moorline.dev/stable-for", "0s")]).await;
    let commit = |outcome| repository.write(&team, "web.yaml", deployment("web", outcome)).commit();
    let first = commit("ready");
    let daemon = start(&repository);
    daemon.reaches_at(team.name(), "ready", &first).await;
    daemon.reaches_at(team.name(), "rolled-back", &commit("start-error")).await;
    daemon.force(team.name()).await;
    let is_forced = |run: &Value| run["trigger"] == "forced" && run["state"] == "rolled-back";
    daemon
        .until(team.name(), "the forced run", |app| app["runs"].as_array().unwrap().iter().any(is_forced))
        .await;
    let history = moorline(&team, "history");
    assert!(
        history["revisions"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| &it["result"])
            .eq(["ready", "failed", "ready"].iter()),
        "{history}"
    );
    daemon.reaches_at(team.name(), "ready", &commit("ready")).await;
}

#[tokio::test]
async fn a_paused_app_is_not_written_until_it_is_resumed() {
    let (team, repository) = (Team::enabled("paused").await, Repository::new());
    repository.write(&team, "a.yaml", config_map("a", "1")).commit();
    let daemon = start(&repository);
    daemon.reaches(team.name(), "ready").await;
    moorline(&team, "pause");
    let commit = repository.write(&team, "a.yaml", config_map("a", "2")).commit();
    daemon.reaches_at(team.name(), "paused", &commit).await;
    assert_eq!(team.value("a").await.unwrap(), "1");
    moorline(&team, "resume");
    team.gets("a", "2").await;
}
