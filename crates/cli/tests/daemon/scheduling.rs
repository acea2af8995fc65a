//! What runs when.

use std::fs;

use moorline_sandbox::testing::{self, Verdict};
use rustix::process::Signal;

use crate::rig::*;

const RENDERS: &str = "moorline_sync_renders_total";

#[tokio::test]
async fn only_directories_whose_inputs_changed_are_rendered_again() {
    let (plain, layered) = (Team::enabled("plain").await, Team::enabled("layered").await);
    let repository = Repository::new();
    repository.write("bases/common", "kustomization.yaml", "resources: [config.yaml]\n");
    repository.write("bases/common", "config.yaml", config_map("shared", "1"));
    let (first, second) = (format!("prod/{}", plain.name()), format!("prod/{}", layered.name()));
    repository.write(&first, "a.yaml", config_map("a", "1")).write(
        &first,
        "deep/b.yml",
        config_map("b", "1"),
    );
    repository.write(&second, "kustomization.yaml", "resources: [../../bases/common]\n").commit();
    let proxy = Proxy::new(testing::shared());
    let daemon = Daemon::launch(&repository, proxy.kubeconfig()).args(["--path=prod"]).start();
    for team in [&plain, &layered] {
        daemon.reaches(team.name(), "ready").await;
    }
    let renders = daemon.metric(RENDERS).await;

    proxy.take_requests();
    daemon.has_seen(&repository.write(".", "README.md", "Hello").commit()).await;
    assert_eq!((writes(&proxy), daemon.metric(RENDERS).await), (Vec::new(), renders));

    let commit = repository.write("bases/common", "config.yaml", config_map("shared", "2")).commit();
    daemon.reaches_at(layered.name(), "ready", &commit).await;
    assert_eq!(
        (layered.value("shared").await.unwrap().as_str(), daemon.metric(RENDERS).await),
        ("2", renders + 1.0)
    );

    let commit = repository.remove(&first, "deep/b.yml").commit();
    let app = daemon.reaches_at(plain.name(), "ready", &commit).await;
    assert_eq!((plain.value("b").await, &app["summary"]["message"]), (None, &"1 pruned".into()));

    daemon.stop().await;
    proxy.take_requests();
    let daemon = Daemon::launch(&repository, proxy.kubeconfig()).args(["--path=prod"]).start();
    for team in [&plain, &layered] {
        daemon.reaches(team.name(), "ready").await;
    }
    assert_eq!(writes(&proxy), [""; 0], "a restart wrote");
}

#[tokio::test]
async fn a_stuck_rollout_holds_no_worker_and_a_newer_commit_ends_its_wait() {
    let (stuck, other) = (Team::enabled("stuck").await, Team::enabled("other").await);
    let repository = Repository::new();
    repository.write(&stuck, "old.yaml", config_map("old", "1")).commit();
    let daemon = Daemon::start(&repository, &["--workers=1", "--timeout=1h"]);
    daemon.reaches(stuck.name(), "ready").await;
    repository
        .remove(&stuck, "old.yaml")
        .write(&stuck, "web.yaml", deployment("web", "never-ready"))
        .commit();
    daemon.reaches(stuck.name(), "waiting").await;
    daemon.until(stuck.name(), "its diff", |app| app["last_change"]["diffs"][0]["name"] == "web").await;

    repository.write(&other, "a.yaml", config_map("a", "1")).commit();
    daemon.reaches(other.name(), "ready").await;
    assert!(stuck.value("old").await.is_some(), "it pruned before the rollout was ready");

    let fix = repository.write(&stuck, "web.yaml", deployment("web", "ready")).commit();
    let app = daemon.reaches_at(stuck.name(), "ready", &fix).await;
    assert_eq!((stuck.value("old").await, &app["runs"][1]["message"]), (None, &"cut short".into()));
}

#[tokio::test]
async fn a_failure_is_retried_and_holds_up_no_other_namespace() {
    let (denied, fine) = (Team::enabled("denied").await, Team::enabled("fine").await);
    let repository = Repository::new();
    repository
        .write(&denied, "a.yaml", config_map("a", "1"))
        .write(&fine, "a.yaml", config_map("a", "1"))
        .commit();
    let (proxy, object) = (Proxy::new(testing::shared()), format!("/{}/configmaps/a", denied.name()));
    proxy.set_rule(move |it| {
        if it.is_write() && it.path.ends_with(&object) { Verdict::Answer(403) } else { Verdict::Pass }
    });
    let daemon = Daemon::launch(&repository, proxy.kubeconfig()).start();
    daemon.reaches(fine.name(), "ready").await;
    assert!(daemon.failure(denied.name()).await.contains("a.yaml"));
    proxy.clear_rule();
    assert_eq!(daemon.reaches(denied.name(), "ready").await["runs"][0]["trigger"], "retry");
}

#[tokio::test]
async fn scheduled_runs_repair_drift_and_otherwise_write_nothing() {
    let (team, repository, proxy) =
        (Team::enabled("hourly").await, Repository::new(), Proxy::new(testing::shared()));
    repository.write(&team, "a.yaml", config_map("a", "1")).commit();
    let daemon = Daemon::launch(&repository, proxy.kubeconfig()).args(["--full-run-interval=1s"]).start();
    daemon.reaches(team.name(), "ready").await;
    proxy.take_requests();
    let scheduled =
        async || daemon.metric(r#"moorline_sync_runs_total{state="ready",trigger="schedule"}"#).await;
    let before = scheduled().await;
    eventually("two full runs", async || (scheduled().await >= before + 2.0).then_some(())).await;
    assert!(writes(&proxy).is_empty() && proxy.requests().iter().any(|request| request.is_dry_run()));

    team.kubectl(r#"patch configmap a -p {"data":{"value":"edited"}}"#);
    team.gets("a", "1").await;
}

#[tokio::test]
async fn self_heal_repairs_an_edit_and_a_deletion() {
    let (team, repository) = (Team::enabled("heal").await, Repository::new());
    repository.write(&team, "a.yaml", config_map("a", "1")).commit();
    let daemon = Daemon::start(&repository, &["--self-heal"]);
    daemon.reaches(team.name(), "ready").await;
    team.kubectl(r#"patch configmap a -p {"data":{"value":"edited"}}"#);
    team.gets("a", "1").await;
    let app = daemon.reaches(team.name(), "ready").await;
    assert!(app["last_repair"].to_string().contains("changed in the cluster by kubectl"), "{app}");
    assert_eq!(
        daemon.metric(&format!("moorline_sync_drifted_objects_total{{app=\"{}\"}}", team.name())).await,
        1.0
    );
    team.kubectl("delete configmap a");
    team.gets("a", "1").await;
}

#[tokio::test]
async fn an_unreachable_remote_prunes_nothing_and_a_force_push_is_followed() {
    let (team, repository) = (Team::enabled("remote").await, Repository::new());
    repository.write(&team, "a.yaml", config_map("a", "1")).commit();
    let daemon = Daemon::start(&repository, &[]);
    daemon.reaches(team.name(), "ready").await;
    fs::rename(repository.path(), repository.beside("away")).unwrap();
    eventually("bad health", async || daemon.get("/__/health").await.1.contains("degraded").then_some(()))
        .await;
    daemon.force(team.name()).await;
    daemon.until(team.name(), "the forced run", |app| app["runs"][0]["trigger"] == "forced").await;
    assert_eq!((team.value("a").await.unwrap().as_str(), daemon.get("/__/ready").await.0), ("1", 200));

    fs::rename(repository.beside("away"), repository.path()).unwrap();
    repository.write(&team, "a.yaml", config_map("a", "2")).git(&["commit", "--all", "--amend", "--no-edit"]);
    team.gets("a", "2").await;
}

#[tokio::test]
async fn sigterm_lets_a_write_finish_and_leaves_no_lock() {
    let (team, repository, proxy) =
        (Team::enabled("drain").await, Repository::new(), Proxy::new(testing::shared()));
    repository.write(&team, "web.yaml", deployment("web", "never-ready")).commit();
    let gate = proxy.hold(|request| request.is_write() && request.path.ends_with("/web"));
    let mut daemon = Daemon::launch(&repository, proxy.kubeconfig()).args(["--timeout=1h"]).start();
    gate.reached().await;
    let lock = async || {
        moorline_engine::Cluster::new(team.client())
            .apps(Some(team.name()))
            .await
            .unwrap()
            .remove(0)
            .locked_by
    };
    assert!(lock().await.is_some());

    daemon.signal(Signal::TERM);
    eventually("the log", async || daemon.log().contains("stopping").then_some(())).await;
    gate.open();
    assert!(daemon.exit().await.success());
    assert_eq!(lock().await, None);
    eventually("the Deployment", async || team.has("deployment/web").then_some(())).await;
}

#[tokio::test]
async fn push_back_from_the_server_slows_it_down_and_loses_nothing() {
    let (team, repository, proxy) =
        (Team::enabled("busy").await, Repository::new(), Proxy::new(testing::shared()));
    repository.write(&team, "a.yaml", config_map("a", "1")).commit();
    proxy.set_rule(|request| if request.is_write() { Verdict::Answer(429) } else { Verdict::Pass });
    let daemon = Daemon::launch(&repository, proxy.kubeconfig()).start();
    let slowed = async || (1.0..16.0).contains(&daemon.metric("moorline_sync_workers").await).then_some(());
    eventually("fewer workers", slowed).await;
    assert!(daemon.metric("moorline_sync_throttled_requests_total").await > 0.0);
    assert!(
        daemon.get("/").await.1.contains("is throttling requests")
            && daemon.log().contains("is throttling requests")
    );
    proxy.clear_rule();
    team.gets("a", "1").await;
}
