//! kube-applier 2.3: its variables, annotations, routes and metrics, under the rights of `deploy/sync`.

use std::{fs, os::unix::fs::symlink};

use moorline_sandbox::testing::{self, Verdict};

use crate::rig::*;

#[tokio::test]
async fn it_stands_in_for_kube_applier_beside_a_sidecar() {
    let kubeconfig = deployed_identity(testing::shared(), &["-k namespaces"]);
    let (team, unbound, filtered) =
        (Team::enabled("ours").await, Team::enabled("ours").await, Team::enabled("not").await);
    team.kubectl("apply -f team");
    let repository = Repository::new();
    for team in [&team, &unbound, &filtered] {
        repository.write("prod", &format!("{}/a.yaml", team.name()), config_map("a", "1"));
    }
    let commit =
        repository.write("prod", &format!("{}/web.yaml", team.name()), deployment("web", "ready")).commit();
    // As git-sync does it: a worktree for each commit, behind a link that is switched.
    let publish = |commit: &str| {
        let worktree = repository.beside(commit);
        repository.git(&["worktree", "add", "--quiet", "--detach", worktree.to_str().unwrap(), commit]);
        symlink(worktree, repository.beside("next")).unwrap();
        fs::rename(repository.beside("next"), repository.beside("current")).unwrap();
    };
    let daemon = Launch::bare(&kubeconfig)
        .env("REPO_PATH", repository.beside("current/prod"))
        .env("REPO_PATH_FILTERS", "ours-*")
        .env("POLL_INTERVAL_SECONDS", "1")
        .env("SERVER", format!("https://{}", testing::shared().address()))
        .env("DIFF_URL_FORMAT", "https://git.example.com/commit/%s")
        .start();
    assert_eq!(daemon.get("/__/ready").await.0, 503);
    publish(&commit);
    daemon.reaches(team.name(), "ready").await;
    assert!(daemon.failure(unbound.name()).await.contains("forbidden"));
    assert_eq!(daemon.overview().await["total"], 2);

    let name = team.name();
    for series in [
        format!(r#"namespace_apply_count{{namespace="{name}",success="true"}}"#),
        format!(r#"namespace_apply_count{{namespace="{}",success="false"}}"#, unbound.name()),
        format!(r#"kubectl_exit_code_count{{exit_code="0",namespace="{name}"}}"#),
        format!(r#"result_summary{{action="created",name="web",namespace="{name}",type="deployment.apps"}}"#),
        r#"run_latency_seconds_count{success="false"}"#.to_owned(),
    ] {
        assert!(daemon.metric(&series).await >= 1.0, "{series}");
    }
    assert!(
        daemon
            .get("/__/metrics")
            .await
            .1
            .contains(r#"run_latency_seconds_bucket{success="false",le="0.005"}"#)
    );
    assert_eq!(daemon.get("/__/ready").await, (200, "ready\n".to_owned()));
    assert!(daemon.get("/__/about").await.1.contains("\"owners\""));
    assert!(
        daemon
            .get("/any/other/path")
            .await
            .1
            .contains(&format!("https://git.example.com/commit/{}", &commit[..7]))
    );
    let rejected = r#"{"result":"error","message":"Error: force rejected, must be a POST request."}"#;
    assert_eq!(daemon.get("/api/v1/forceRun").await, (400, rejected.to_owned()));
    let queued = r#"{"result":"success","message":"Run queued, will begin upon completion of current run."}"#;
    assert_eq!(daemon.post("/api/v1/forceRun/").await, (200, queued.to_owned()));
    daemon.until(name, "the forced run", |app| app["runs"][0]["trigger"] == "forced").await;

    publish(&repository.write("prod", &format!("{name}/a.yaml"), config_map("a", "2")).commit());
    fs::remove_dir_all(repository.beside(&commit)).unwrap();
    team.gets("a", "2").await;
    team.annotate(&[("kube-applier.io/enabled", "false")]).await;
    daemon.reaches(name, "off").await;
}

#[tokio::test]
async fn the_prune_list_matches_on_group_and_kind() {
    let cases: [(&[_], _); 3] = [
        (&[ENABLED], [false, true]),
        (&[ENABLED, ("kube-applier.io/prune-whitelist", "- core/v1beta7/Secret")], [true, false]),
        (&[ENABLED, ("kube-applier.io/prune", "False")], [true, true]),
    ];
    let (repository, mut teams) = (Repository::new(), Vec::new());
    for (annotations, _) in cases {
        let team = Team::with("prune", annotations).await;
        repository.write(&team, "all.yaml", [config_map("gone", "1"), secret("gone", "1")].join("---\n"));
        teams.push(team);
    }
    repository.commit();
    let daemon = Daemon::start(&repository, &[]);
    for team in &teams {
        daemon.reaches(team.name(), "ready").await;
        repository.write(team, "all.yaml", config_map("stays", "1"));
    }
    let commit = repository.commit();
    for (team, (annotations, remains)) in teams.iter().zip(cases) {
        daemon.reaches_at(team.name(), "ready", &commit).await;
        assert_eq!([team.has("configmap/gone"), team.has("secret/gone")], remains, "{annotations:?}");
    }
}

#[tokio::test]
async fn a_new_team_gets_its_namespaces_unless_all_is_a_dry_run() {
    let (repository, proxy) = (Repository::new(), Proxy::new(testing::shared()));
    let existing = Team::with("wet", &[ENABLED, ("kube-applier.io/dry-run", "false")]).await;
    repository
        .write("brand-new", "a.yaml", config_map("a", "1"))
        .write(&existing, "a.yaml", config_map("a", "1"))
        .commit();
    let launch = || Daemon::launch(&repository, proxy.kubeconfig()).args(["--create-namespaces"]);
    let daemon = launch().env("DRY_RUN", "true").start();
    daemon.reaches("brand-new", "off").await;
    daemon.reaches(existing.name(), "dry-run").await;
    assert_eq!(writes(&proxy), [""; 0]);
    daemon.stop().await;
    assert_eq!(launch().start().reaches("brand-new", "ready").await["summary"]["objects"], 1);
}

#[test]
fn bad_settings_stop_it_at_the_start() {
    let repository = Repository::new();
    repository.write(".", "file", "");
    let file = repository.path().join("file");
    for (name, value, expected) in [
        ("DIFF_URL_FORMAT", "https://git.example.com/", "%s"),
        ("POLL_INTERVAL_SECONDS", "0", "polls"),
        ("LOG_LEVEL", "loud", "LOG_LEVEL"),
        ("REPO_PATH_FILTERS", "a[", "filter"),
        ("REPO_PATH", file.to_str().unwrap(), "not a directory"),
    ] {
        let launch = Launch::bare(testing::shared().kubeconfig()).env("REPO_PATH", repository.path());
        let said = launch.env(name, value).refusal();
        assert!(said.contains(expected), "{name}: {said}");
    }
}

#[tokio::test]
async fn a_namespace_that_may_not_be_read_is_skipped_until_it_may() {
    let (team, repository, proxy) =
        (Team::enabled("hidden").await, Repository::new(), Proxy::new(testing::shared()));
    repository.write(&team, "a.yaml", config_map("a", "1")).commit();
    proxy.set_rule(|it| {
        if it.path.starts_with("/api/v1/namespaces") { Verdict::Answer(403) } else { Verdict::Pass }
    });
    let daemon = Daemon::launch(&repository, proxy.kubeconfig()).start();
    daemon.reaches(team.name(), "off").await;
    proxy.clear_rule();
    team.gets("a", "1").await;
}
