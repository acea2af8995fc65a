//! Waybills, under the rights of `deploy/sync`.

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
};

use moorline_sandbox::testing;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::rig::*;

/// A daemon takes every Waybill of its cluster, so these tests take turns.
pub(crate) static TURN: Mutex<()> = Mutex::const_new(());

pub(crate) fn launch(repository: &Repository) -> Launch {
    launch_as(repository, Launch::bare)
}

pub(crate) fn launch_as(repository: &Repository, begin: fn(&Path) -> Launch) -> Launch {
    static KUBECONFIG: LazyLock<PathBuf> = LazyLock::new(|| {
        let kubeconfig = deployed_identity(testing::shared(), &["-k waybills"]);
        kubectl(
            testing::shared(),
            "wait --for=condition=Established crd/waybills.kube-applier.io --timeout=3m",
            "",
        );
        kubeconfig
    });
    let launch = begin(&KUBECONFIG).env("REPO_REMOTE", repository.url()).env("REPO_SYNC_INTERVAL", "200ms");
    kubectl(testing::shared(), "delete waybills --all --all-namespaces", "");
    launch
}

/// A team with the stock delegate, whose token and rights hold on return.
pub(crate) async fn team(prefix: &str, spec: Value) -> Team<'static> {
    let team = Team::with(prefix, &[]).await;
    team.kubectl("apply -f waybill-team");
    team.kubectl("wait secret/kube-applier-delegate-token --for=jsonpath={.data.token} --timeout=3m");
    set(&team, spec);
    team
}

pub(crate) fn set(team: &Team<'_>, spec: Value) {
    team.kubectl(&format!("patch waybill main --type=merge -p {}", json!({"spec": spec})));
}

fn waybill(team: &Team<'_>) -> Value {
    serde_json::from_str(&team.kubectl("get wb main -o json")).unwrap()
}

#[tokio::test]
async fn a_waybill_is_applied_with_its_delegate_and_told_how_it_went() {
    let (_turn, repository) = (TURN.lock().await, Repository::new());
    let launch_again = launch(&repository);
    let launch = launch(&repository).env("REPO_PATH", "prod").env("REPO_DEPTH", "0");
    let spec = json!({"repositoryPath": "/teams/shop/", "pruneBlacklist": ["core/v1/ConfigMap"]});
    let (team, directory) = (team("waybill", spec).await, "prod/teams/shop");
    team.kubectl_apply("apiVersion: kube-applier.io/v1alpha1\nkind: Waybill\nmetadata: {name: second}\n");
    let commit = repository
        .write(directory, "a.yaml", [config_map("a", "1"), secret("s", "1")].join("---\n"))
        .commit();
    repository.write(".", "README.md", "").commit();
    let (daemon, name) = (launch.start(), team.name());
    team.kubectl("wait waybill/main --for=condition=Ready --timeout=3m");
    let run = waybill(&team)["status"]["lastRun"].clone();
    assert_eq!(
        (&run["success"], &run["commit"], &run["errorMessage"]),
        (&json!(true), &json!(commit[..7]), &json!(""))
    );
    assert_eq!(
        (&run["type"], &run["output"]),
        (&json!("Scheduled run"), &json!("configmap/a created\nsecret/s created\n"))
    );
    assert!(daemon.reaches(name, "ready").await["events"].to_string().contains("MultipleWaybillsFound"));

    repository.write(directory, "a.yaml", deployment("web", "never-ready")).commit();
    team.kubectl("wait waybill/main --for=condition=Ready=false --timeout=3m");
    team.kubectl("wait waybill/main --for=condition=Synced --timeout=3m");
    let commit = repository.write(directory, "a.yaml", deployment("web", "ready")).commit();
    daemon.reaches_at(name, "ready", &commit).await;
    assert_eq!(waybill(&team)["status"]["lastRun"]["type"], "Git polling run");
    assert_eq!([team.has("configmap/a"), team.has("secret/s")], [true, false]);

    let metrics = daemon.get("/__/metrics").await.1;
    for series in [
        "git_last_sync_timestamp ".to_owned(),
        "git_sync_count{success=\"true\"}".to_owned(),
        "git_sync_latency_seconds_bucket{success=\"true\",le=\"300\"}".to_owned(),
        format!("run_latency_seconds_count{{dryrun=\"false\",namespace=\"{name}\",success=\"true\"}}"),
        format!("namespace_apply_count{{namespace=\"{name}\",success=\"true\"}}"),
        format!("kubectl_exit_code_count{{exit_code=\"0\",namespace=\"{name}\"}}"),
        format!("result_summary{{action=\"pruned\",name=\"s\",namespace=\"{name}\",type=\"secret\"}} 1"),
        format!("last_run_success{{namespace=\"{name}\"}} 1"),
        format!("last_run_timestamp_seconds{{namespace=\"{name}\"}}"),
        format!("waybill_spec_auto_apply{{namespace=\"{name}\"}} 1"),
        format!("waybill_spec_dry_run{{namespace=\"{name}\"}} 0"),
        format!("waybill_spec_run_interval{{namespace=\"{name}\"}} 3600"),
        format!("run_queue{{namespace=\"{name}\",type=\"Forced run\"}} 0"),
    ] {
        assert!(metrics.contains(&format!("\nkube_applier_{series}")), "{series}");
    }
    for query in ["", "?namespace=absent"] {
        assert_eq!(daemon.post(&format!("/api/v1/forceRun{query}")).await.0, 400);
    }

    daemon.stop().await;
    let before = waybill(&team);
    let daemon = launch_again.env("REPO_PATH", "prod").start();
    daemon.reaches(name, "ready").await;
    assert_eq!(waybill(&team), before, "a restart wrote");
    set(&team, json!({"runInterval": 1}));
    daemon.until(name, "a scheduled run", |app| app["runs"][0]["trigger"] == "schedule").await;
    team.kubectl("delete waybills --all");
    eventually("no line", async || (daemon.overview().await["total"] == 0).then_some(())).await;
    assert!(team.has("deployment/web"));
}

#[tokio::test]
async fn each_field_of_the_spec_takes_effect_or_is_refused_by_name() {
    let (_turn, repository) = (TURN.lock().await, Repository::new());
    let launch = launch(&repository);
    let manual = team("manual", json!({"autoApply": false})).await;
    let dry = team("dry", json!({"dryRun": true})).await;
    let slow = team("slow", json!({"runTimeout": 3})).await;
    let (faulty, cluster) = (team("faulty", json!({})).await, team("cluster", json!({})).await);
    for team in [&manual, &dry, &faulty, &cluster] {
        repository.write(team, "a.yaml", config_map("a", "1"));
    }
    let role = format!(
        "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata:\n  name: {}\n",
        cluster.name()
    );
    repository
        .write(&slow, "web.yaml", deployment("web", "never-ready"))
        .write(&cluster, "role.yaml", role)
        .commit();
    set(&faulty, json!({"strongboxKeyringSecretRef": {"name": "keyring"}}));
    let daemon = launch.start();

    daemon.reaches(dry.name(), "dry-run").await;
    daemon.until(slow.name(), "the timeout", |app| app["summary"]["state"] == "failed").await;
    slow.kubectl("delete waybill main");
    assert_eq!([manual.value("a").await, dry.value("a").await], [None, None]);
    assert_eq!(
        daemon.post(&format!("/api/v1/forceRun?namespace={}", manual.name())).await.1,
        r#"{"result":"success","message":"Run queued"}"#
    );
    daemon.reaches(manual.name(), "ready").await;
    assert_eq!(waybill(&manual)["status"]["lastRun"]["type"], "Forced run");

    assert!(daemon.failure(faulty.name()).await.contains("/keyring"));
    assert!(daemon.app(faulty.name()).await["events"].to_string().contains("WaybillRunRequestFailed"));
    let run = waybill(&faulty)["status"]["lastRun"].clone();
    assert!(run["success"] == false && run["command"] == "" && run["started"] == run["finished"]);
    manual.kubectl("create secret generic kube-applier-git-ssh --from-literal=key_a=key");
    let foreign = json!({"name": "kube-applier-git-ssh", "namespace": manual.name()});
    for (spec, expected) in [
        (json!({"strongboxKeyringSecretRef": foreign}), "the strongbox Secret"),
        (json!({"strongboxKeyringSecretRef": null, "gitSSHSecretRef": foreign}), "allowed-namespaces"),
        (json!({"gitSSHSecretRef": null, "repositoryPath": "absent"}), "no directory absent"),
        (json!({"delegateServiceAccountSecretRef": "other"}), "cannot read Secret"),
    ] {
        set(&faulty, spec);
        daemon.until(faulty.name(), expected, |app| app["problems"].to_string().contains(expected)).await;
    }
    assert_eq!(faulty.value("a").await, None);

    // OpenSSL's AES-SIV has sealed this file.
    let (sealed, key) =
        (include_str!("../../../decrypt/tests/fixtures/strongbox.yaml"), Vec::from_iter(0..32));
    let keyring = json!({".strongbox_keyring": json!({"keyentries": [{"key": data_encoding::BASE64.encode(&key)}]}).to_string()});
    let name = "kube-applier-strongbox-keyring";
    let metadata = json!({"name": name, "annotations": {"kube-applier.io/allowed-namespaces": "dr*"}});
    manual.kubectl_apply(
        &json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": keyring})
            .to_string(),
    );
    repository.write(&dry, "sealed.yaml", sealed).commit();
    assert!(daemon.failure(dry.name()).await.contains("still encrypted by strongbox"));
    set(
        &dry,
        json!({"dryRun": false, "strongboxKeyringSecretRef": {"name": name, "namespace": manual.name()}}),
    );
    daemon.reaches(dry.name(), "ready").await;
    assert_eq!(dry.kubectl("get configmap sealed -o jsonpath={.data.key}"), "hunter2");

    let escape = json!({"spec": {"repositoryPath": "a/../.."}});
    let patch = http::Request::patch(format!(
        "/apis/kube-applier.io/v1alpha1/namespaces/{}/waybills/main",
        faulty.name()
    ));
    let patch =
        patch.header("content-type", "application/merge-patch+json").body(escape.to_string().into_bytes());
    assert!(
        faulty
            .client()
            .request_text(patch.unwrap())
            .await
            .unwrap_err()
            .to_string()
            .contains("stay in the repository")
    );

    assert!(daemon.failure(cluster.name()).await.contains("forbidden"));
    let (name, role) = (cluster.name(), format!("clusterrole/{}", cluster.name()));
    cluster.kubectl(&format!("create clusterrolebinding {name} --clusterrole=cluster-admin --serviceaccount={name}:kube-applier-delegate"));
    daemon.force(name).await;
    daemon.reaches(name, "ready").await;
    daemon.reaches_at(name, "ready", &repository.remove(&cluster, "role.yaml").commit()).await;
    assert!(cluster.has(&role));
    set(&cluster, json!({"pruneClusterResources": true, "prune": false}));
    daemon.until(name, "a run", |app| app["runs"][0]["trigger"] == "settings").await;
    assert!(cluster.has(&role));
    set(&cluster, json!({"prune": true}));
    eventually("the prune", async || (!cluster.has(&role)).then_some(())).await;
}
