//! A restart costs what has changed while no daemon ran.

use futures::future::join_all;

use crate::rig::{Daemon, Proxy, Repository, Team, config_map, eventually, secret};

/// Enough for a census.
const TEAMS: usize = 24;

#[tokio::test]
async fn apps_that_are_as_wanted_make_no_request_and_the_others_are_put_right() {
    let (teams, repository) =
        (join_all((0..TEAMS).map(|_| Team::enabled("restart"))).await, Repository::new());
    for team in &teams {
        repository.write(team, "a.yaml", config_map("a", "1")).write(team, "b.yaml", secret("b", "1"));
    }
    repository.commit();
    let daemon = Daemon::start(&repository, &[]);
    for team in &teams {
        daemon.reaches(team.name(), "ready").await;
    }
    daemon.stop().await;

    let [changed, drifted, dry, watched, quiet @ ..] = &teams[..] else { unreachable!() };
    repository
        .write(changed, "a.yaml", config_map("a", "2"))
        .write(dry, "a.yaml", config_map("a", "2"))
        .commit();
    drifted.kubectl("delete configmap a");
    dry.annotate(&[("kube-applier.io/dry-run", "true")]).await;
    let proxy = Proxy::new(changed);
    let daemon = Daemon::launch(&repository, proxy.kubeconfig()).start();
    changed.gets("a", "2").await;
    drifted.gets("a", "1").await;
    daemon.reaches(dry.name(), "dry-run").await;
    assert_eq!(dry.value("a").await.unwrap(), "1");
    for team in quiet.iter().chain([watched]) {
        daemon
            .until(team.name(), "live health", |app| {
                app["summary"]["live"] == true && app["summary"]["ready"] == 2
            })
            .await;
    }
    // Live health lists the first few namespaces one by one, and a run may come before the watch on Namespaces.
    let is_about = |team: &Team, path: &str| path.contains(&format!("/namespaces/{}/", team.name()));
    let own = proxy.requests().into_iter().filter(|it| it.parameter("labelSelector").is_none());
    let own = Vec::from_iter(own.filter(|it| quiet.iter().any(|team| is_about(team, &it.path))));
    assert!(own.is_empty(), "{own:#?}");

    watched.kubectl("delete secret b");
    daemon.reaches(watched.name(), "degraded").await;
    quiet[0].annotate(&[("kube-applier.io/enabled", "false")]).await;
    eventually("the setting", async || {
        (daemon.app(quiet[0].name()).await["summary"]["state"] == "off").then_some(())
    })
    .await;
}
