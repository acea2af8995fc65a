//! Three real processes that share the apps, under the rights of `deploy/sync`.

use std::collections::BTreeMap;

use moorline_sandbox::{
    Options, Sandbox,
    testing::{self, Gate, Verdict},
};
use rustix::process::Signal;

use crate::rig::*;

/// The replica of each app, once `daemon` shows all of them ready at this commit, on these replicas.
async fn settled(daemon: &Daemon, commit: &str, replicas: &[&str]) -> BTreeMap<String, String> {
    eventually(&format!("{replicas:?} to settle"), async || {
        let overview = daemon.overview().await;
        let owner = |app: &serde_json::Value| {
            let done = app["state"] == "ready" && app["running"] == false && app["commit"]["hash"] == commit;
            Some((app["name"].as_str()?.to_owned(), app["replica"].as_str().filter(|_| done)?.to_owned()))
        };
        let owners: BTreeMap<_, _> = overview["apps"].as_array()?.iter().map(owner).collect::<Option<_>>()?;
        let all_work = replicas.iter().all(|replica| owners.values().any(|owner| owner == replica));
        (all_work && owners.values().all(|owner| replicas.contains(&owner.as_str()))).then_some(owners)
    })
    .await
}

#[tokio::test]
async fn replicas_outlast_a_kill_a_pause_and_a_restart_of_the_api_server() {
    let sandbox = Sandbox::start(Options::default()).await.unwrap();
    let kubeconfig = deployed_identity(&sandbox, &["-k namespaces", "-f replicas/rights.yaml"]);
    // Fixed names, since they decide the shares.
    let names: Vec<_> = (0..9).map(|index| format!("team-{index}")).collect();
    let binding = std::fs::read_to_string(deploy("team/admin.yaml")).unwrap();
    let namespace = |name: &String| {
        let binding = binding.replacen("metadata:", &format!("metadata:\n  namespace: {name}"), 1);
        format!(
            "apiVersion: v1\nkind: Namespace\nmetadata: {{name: {name}, annotations: {{{}: 'true'}}}}\n---\n{binding}---\n",
            ENABLED.0
        )
    };
    kubectl(&sandbox, "apply -f -", &names.iter().map(namespace).collect::<String>());

    // Each version keeps one object and replaces another.
    let repository = Repository::new();
    let publish = |version: u32| {
        for name in &names {
            let objects = [config_map("kept", &version.to_string()), config_map(&format!("v{version}"), "")];
            repository.write(name, "all.yaml", objects.join("---\n"));
        }
        repository.commit()
    };
    let list = |template: &str| {
        let range = format!("jsonpath={{range.items[*]}}{template},{{end}}");
        kubectl(&sandbox, &format!("get configmaps -A -l moorline.dev/app -o {range}"), "")
    };
    let uids =
        || kubectl(&sandbox, "get configmaps -A --field-selector metadata.name=kept -o jsonpath={..uid}", "");
    let holds = |version| {
        assert_eq!(list("{.metadata.name}={.data.value}"), format!("kept={version},v{version}=,").repeat(9))
    };
    let start = |name, kubeconfig| {
        Launch::bare(kubeconfig).following(&repository).args(["--replicas", "--replica-name", name]).start()
    };

    let commit = publish(1);
    let proxy = Proxy::new(&sandbox);
    let (a, b) = (start("a", &kubeconfig), start("b", &kubeconfig));
    let two = settled(&a, &commit, &["a", "b"]).await;
    let c = Launch::bare(proxy.kubeconfig())
        .following(&repository)
        .args(["--replicas", "--replica-name=c", "-n", "moorline-sync"])
        .start();
    let three = settled(&c, &commit, &["a", "b", "c"]).await;
    assert!(three.iter().all(|(app, owner)| *owner == two[app] || owner == "c"));
    let first_uids = uids();
    let of_c = three.iter().find(|(_, owner)| *owner == "c").unwrap().0;
    a.force(of_c).await;
    b.until(of_c, "the forced run", |app| app["runs"][0]["trigger"] == "forced").await;

    // Killed in the middle of a run, with a lock in its hand.
    let gate = Gate::new();
    let held = gate.clone();
    proxy.set_rule(move |request| {
        match request.is_write() && !request.is_dry_run() && request.path.ends_with("/v2") {
            true => Verdict::HoldReply(held.clone()),
            false => Verdict::Pass,
        }
    });
    let commit = publish(2);
    gate.reached().await;
    drop(c);
    assert_eq!(settled(&b, &commit, &["a", "b"]).await, two);
    holds(2);

    // Paused while the other takes over and moves on. It wakes knowing only an old commit.
    b.signal(Signal::STOP);
    let commit = publish(3);
    settled(&a, &commit, &["a"]).await;
    let versions = list("{.metadata.resourceVersion}");
    b.signal(Signal::CONT);
    assert_eq!(settled(&b, &commit, &["a", "b"]).await, two);
    assert_eq!(list("{.metadata.resourceVersion}"), versions);

    sandbox.stop_api_server();
    let commit = publish(4);
    sandbox.restart_api_server().await.unwrap();
    settled(&a, &commit, &["a", "b"]).await;
    holds(4);

    b.stop().await;
    let leases = || kubectl(&sandbox, "get leases -n moorline-sync -o name", "");
    eventually("one Lease", async || (leases() == "lease.coordination.k8s.io/moorline-sync.a").then_some(()))
        .await;
    settled(&a, &commit, &["a"]).await;
    assert_eq!(uids(), first_uids);
}

#[test]
fn the_component_for_replicas_builds_into_what_the_server_accepts() {
    let sandbox = testing::shared();
    deployed_identity(sandbox, &["-k base"]);
    let overlay = tempfile::tempdir().unwrap();
    let up = format!("{}{}", "../".repeat(overlay.path().components().count()), deploy("").display());
    let kustomization = format!("resources: [{up}namespaces]\ncomponents: [{up}replicas]\n");
    std::fs::write(overlay.path().join("kustomization.yaml"), kustomization).unwrap();
    let accepted = kubectl(
        sandbox,
        &format!("apply --server-side --dry-run=server -o yaml -k {}", overlay.path().display()),
        "",
    );
    assert!(
        accepted.contains("replicas: 3") && accepted.contains("- --replicas") && accepted.contains("POD_IP")
    );
}
