//! What apps fetch and decrypt, each with its own credentials and keys.

use std::{fs, path::Path, process::Command};

use axum::{
    Router,
    http::{HeaderMap, StatusCode},
    routing::get,
};
use moorline_sandbox::testing;

use crate::{
    registry::{Registry, serve},
    rig::*,
};

#[track_caller]
fn run(directory: &Path, line: &str) -> String {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().unwrap());
    let output = command.args(words).current_dir(directory).env("HOME", directory).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
async fn an_app_fetches_only_from_listed_hosts_and_only_with_its_own_login() {
    let private = async |headers: HeaderMap| {
        headers
            .get("authorization")
            .filter(|it| *it == "Basic bWU6cHc=")
            .map(|_| config_map("a", "1"))
            .ok_or(StatusCode::UNAUTHORIZED)
    };
    let url = format!("http://{}", serve(Router::new().route("/a.yaml", get(private))).await);
    let owner = Team::with("fetch", &[ENABLED, ("moorline.dev/pull-secret", "login")]).await;
    let (stranger, repository) = (Team::enabled("fetch").await, Repository::new());
    owner.kubectl(&format!("create secret generic login --from-literal=url={url} --from-literal=username=me --from-literal=password=pw"));
    let kustomization = format!("resources: ['{url}/a.yaml']");
    repository
        .write(&owner, "kustomization.yaml", &kustomization)
        .write(&stranger, "kustomization.yaml", "resources: ['https://localhost:1/a/b//c']")
        .commit();

    let unlisted = Daemon::start(&repository, &[]);
    for team in [&owner, &stranger] {
        assert!(unlisted.failure(team.name()).await.contains("--remote-hosts"));
    }
    unlisted.stop().await;

    let daemon = Daemon::start(&repository, &["--remote-hosts=127.0.0.1"]);
    owner.gets("a", "1").await;
    let digest = hex::encode(ring::digest::digest(&ring::digest::SHA256, config_map("a", "1").as_bytes()));
    let lock = format!("format: 1\nsources: [{{address: '{url}/a.yaml', digest: 'sha256:{digest}'}}]");
    repository
        .write(&stranger, "kustomization.yaml", &kustomization)
        .write(&stranger, "moorline.lock", lock)
        .commit();
    daemon.until(stranger.name(), "a refusal", |app| app.to_string().contains("without a login")).await;
    assert!(!stranger.has("configmap/a"));
}

#[tokio::test]
#[ignore = "needs sops and age"]
async fn an_app_has_only_the_keys_of_the_secret_that_it_names() {
    let (scratch, repository) = (tempfile::tempdir().unwrap(), Repository::new());
    let (owner, stranger) = (
        Team::with("keys", &[ENABLED, ("moorline.dev/keys-secret", "keys")]).await,
        Team::enabled("keys").await,
    );
    let key = scratch.path().join("key");
    run(scratch.path(), "age-keygen -o key");
    fs::write(scratch.path().join("a.yaml"), config_map("a", "hunter2")).unwrap();
    let file = run(
        scratch.path(),
        &format!("sops -e --disable-version-check --age {} a.yaml", run(scratch.path(), "age-keygen -y key")),
    );
    owner.kubectl(&format!("create secret generic keys --from-file=team.agekey={}", key.display()));
    repository.write(&owner, "a.yaml", &file).write(&stranger, "a.yaml", &file).commit();

    let daemon =
        Daemon::launch(&repository, testing::shared().kubeconfig()).env("SOPS_AGE_KEY_FILE", &key).start();
    owner.gets("a", "hunter2").await;
    assert!(daemon.failure(stranger.name()).await.contains("moorline.dev/keys-secret"));
    let shown = daemon.reaches(owner.name(), "ready").await.to_string()
        + &daemon.get(&format!("/ns/{}", owner.name())).await.1;
    assert!(!(shown + &daemon.log()).contains("hunter2"));
    daemon.stop().await;

    let project = format!(
        "apps: {{{0}: {{paths: [{0}], namespace: {0}, inventoryNamespace: {0}, keysSecret: keys, allow: [take-over]}}}}",
        owner.name()
    );
    repository.write(".", "moorline.yaml", project).commit();
    Daemon::start(&repository, &["--project=moorline.yaml"]).reaches(owner.name(), "ready").await;
}

#[tokio::test]
#[ignore = "needs docker-registry and flux"]
async fn the_daemon_follows_an_artifact() {
    let (registry, team) = (Registry::start().await, Team::enabled("artifact").await);
    let (scratch, address) = (registry.directory.path(), format!("oci://{}/manifests", registry.host));
    let push = |name: &str, value: &str| {
        let directory = scratch.join(value).join(team.name());
        fs::create_dir_all(&directory)
            .and_then(|()| fs::write(directory.join("a.yaml"), config_map(name, value)))
            .unwrap();
        run(
            scratch,
            &format!(
                "flux push artifact {address}:stable --path {value} --source test --revision a@sha1:0 --creds me:hunter2"
            ),
        );
    };
    push("a", "1");
    fs::write(scratch.join("config.json"), registry.login("hunter2")).unwrap();
    let flags =
        [&format!("--repo={address}"), "--ref=stable", "--poll=200ms", &format!("--filter={}", team.name())];
    let daemon =
        Launch::bare(testing::shared().kubeconfig()).args(flags).env("DOCKER_CONFIG", scratch).start();
    team.gets("a", "1").await;
    push("b", "2");
    team.gets("b", "2").await;
    testing::eventually("the prune", async || (!team.has("configmap/a")).then_some(())).await;
    fs::remove_dir_all(scratch.join("data")).unwrap();
    assert!(daemon.source_error().await.contains("404") && team.has("configmap/b"));
}
