//! Where the daemon is more careful than kube-applier.

use std::{fs, os::unix::fs::symlink};

use moorline_sandbox::testing::{self, Verdict};
use serde_json::json;

use crate::rig::*;

#[tokio::test]
async fn a_namespace_that_is_off_in_dry_run_malformed_or_refused_gets_no_write() {
    let cases: [(&[_], _); 6] = [
        (&[], "off"),
        (&[("kube-applier.io/enabled", "false")], "off"),
        (&[ENABLED, ("kube-applier.io/dry-run", "true")], "dry-run"),
        (&[ENABLED, ("kube-applier.io/dry-run", "ture")], "failed"),
        (&[ENABLED, ("kube-applier.io/prune-whitelist", "[example.com/v1/Unserved]")], "failed"),
        (&[ENABLED], "refused"),
    ];
    let (repository, proxy, mut teams) = (Repository::new(), Proxy::new(testing::shared()), Vec::new());
    for (annotations, _) in cases {
        let team = Team::with("quiet", annotations).await;
        repository.write(&team, "a.yaml", config_map("a", "1"));
        teams.push(team);
    }
    teams[5].kubectl("create configmap a --from-literal=value=flux");
    teams[5].kubectl(
        "label configmap a kustomize.toolkit.fluxcd.io/name=a kustomize.toolkit.fluxcd.io/namespace=flux",
    );
    repository
        .write("no-such-namespace", "a.yaml", config_map("a", "1"))
        .write("Docs_", "a.yaml", "")
        .commit();
    let daemon = Daemon::launch(&repository, proxy.kubeconfig()).start();
    for (team, (_, state)) in teams.iter().zip(cases) {
        daemon.reaches(team.name(), state).await;
    }
    daemon.reaches("no-such-namespace", "off").await;
    daemon.reaches("Docs_", "off").await;
    assert_eq!(writes(&proxy), [""; 0]);
    assert!(
        daemon.app(teams[2].name()).await["last_change"]["diffs"][0]["diff"]
            .to_string()
            .contains("+ kind: ConfigMap")
    );
    let refusals = format!("moorline_sync_refusals_total{{app=\"{}\",guard=\"take-over\"}}", teams[5].name());
    assert!(daemon.metric(&refusals).await >= 1.0);

    let problem = daemon.app(teams[5].name()).await["problems"][0]["message"].as_str().unwrap().to_owned();
    teams[5].annotate(&[problem.rsplit_once(' ').unwrap().1.split_once('=').unwrap()]).await;
    teams[5].gets("a", "1").await;
    teams[0].annotate(&[ENABLED]).await;
    teams[0].gets("a", "1").await;
}

#[tokio::test]
async fn what_kube_applier_made_is_adopted_or_listed_and_never_deleted() {
    let (team, repository) = (Team::enabled("moving").await, Repository::new());
    team.kubectl_apply(&[config_map("in-git", "old"), config_map("left", "old")].join("---\n"));
    let uid = || team.kubectl("get configmap in-git -o jsonpath={.metadata.uid}");
    let before = uid();
    repository.write(&team, "a.yaml", config_map("in-git", "new")).commit();
    let daemon = Daemon::start(&repository, &[]);
    let app = daemon.until(team.name(), "leftovers", |app| app["leftovers"][0].is_object()).await;
    assert_eq!(
        app["leftovers"],
        json!([{"group": "", "kind": "ConfigMap", "namespace": team.name(), "name": "left"}])
    );
    assert_eq!((team.value("in-git").await.unwrap().as_str(), uid()), ("new", before));

    let commit = repository.write(&team, "a.yaml", config_map("other", "new")).commit();
    daemon.reaches_at(team.name(), "ready", &commit).await;
    assert_eq!([team.value("in-git").await, team.value("left").await], [None, Some("old".to_owned())]);
}

#[tokio::test]
async fn a_directory_that_vanishes_deletes_nothing_and_is_an_orphan_even_after_a_restart() {
    let (team, repository) = (Team::enabled("orphan").await, Repository::new());
    repository.write(&team, "a.yaml", config_map("a", "1")).write("never-applied", "a.yaml", "").commit();
    let daemon = Daemon::start(&repository, &[]);
    daemon.reaches(team.name(), "ready").await;
    let emptied = repository.remove(&team, "a.yaml").write(&team, "README.md", "").commit();
    daemon.reaches_at(team.name(), "refused", &emptied).await;
    repository.remove(&team, "README.md").remove("never-applied", "a.yaml").commit();
    daemon.reaches(team.name(), "orphaned").await;
    eventually("one line", async || (daemon.overview().await["total"] == 1).then_some(())).await;
    daemon.stop().await;

    let proxy = Proxy::new(testing::shared());
    proxy.set_rule(|_| Verdict::Answer(401));
    let daemon = Daemon::launch(&repository, proxy.kubeconfig()).start();
    eventually("a failure", async || daemon.log().contains("cannot look for orphaned").then_some(())).await;
    proxy.set_rule(|_| Verdict::Pass);
    let orphan = daemon.reaches(team.name(), "orphaned").await;
    assert!(team.value("a").await.is_some());
    team.follow_advice(&orphan);
    daemon.force(team.name()).await;
    eventually("no line", async || (daemon.overview().await["total"] == 0).then_some(())).await;
    assert_eq!(team.value("a").await, None);
}

#[tokio::test]
async fn a_repository_reaches_nothing_outside_itself_and_its_namespace() {
    let (repository, proxy) = (Repository::new(), Proxy::new(testing::shared()));
    let outside = repository.beside("outside");
    fs::create_dir(&outside).unwrap();
    fs::write(outside.join("a.yaml"), config_map("a", "classified")).unwrap();
    fs::write(outside.join("kustomization.yaml"), "resources: [a.yaml]\n").unwrap();
    let escape = format!("{}{}", "../".repeat(12), outside.display());
    let elsewhere = config_map("a", "1").replace("name: a", "name: a\n  namespace: default");
    let cases = [
        ("a.yaml", elsewhere, "default"),
        ("kustomization.yaml", format!("resources: [{escape}]\n"), "outside"),
        ("kustomization.yaml", format!("resources: [\"{}\"]\n", repository.url()), "https or ssh"),
        ("kustomization.yaml", "resources: [\"https://127.0.0.1:1/org/repo\"]\n".to_owned(), "not allowed"),
        ("a.yaml.j2", config_map("a", "{{ lookup('env', 'TOKEN') }}"), "env"),
        ("a.yaml.j2", config_map("a", &format!("{{{{ lookup('file', '{escape}/a.yaml') }}}}")), "outside"),
        ("a.yaml", "# STRONGBOX ENCRYPTED RESOURCE ; See the tool\nAAAA\n".to_owned(), "strongbox"),
        ("a.yaml", "-----BEGIN AGE ENCRYPTED FILE-----\nAAAA\n".to_owned(), "encrypted"),
        (
            "a.yaml",
            secret("a", "ENC[AES256_GCM,data:AA==,type:str]") + "sops:\n  mac: ENC[AES256_GCM,data:AA==]\n",
            "SOPS",
        ),
        ("link", String::new(), "outside"),
    ];
    let mut teams = Vec::new();
    for (file, text, _) in &cases {
        let team = Team::enabled("confined").await;
        repository.write(&team, file, text);
        teams.push(team);
    }
    symlink(outside.join("a.yaml"), repository.path().join(&teams[9]).join("a.yaml")).unwrap();
    repository.commit();
    let launch = Daemon::launch(&repository, proxy.kubeconfig()).env("TOKEN", "classified");
    let daemon = launch.args(["--remote-hosts=git.example.com"]).start();
    for (team, (_, text, expected)) in teams.iter().zip(&cases) {
        let problems = daemon.failure(team.name()).await;
        assert!(problems.contains(expected) && !problems.contains("classified"), "{text}\n{problems}");
    }
    assert_eq!(writes(&proxy), [""; 0]);
}
