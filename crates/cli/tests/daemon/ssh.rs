//! Fetching over ssh, from a real `sshd` on loopback. `.ci/suites/ssh` runs these.

use std::{
    fs,
    net::{TcpListener, TcpStream},
    path::PathBuf,
    process::{Child, Command},
};

use moorline_sandbox::testing;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::{rig::*, waybills};

/// Serves a repository of bases to the user who runs the test.
struct Server {
    bases: Repository,
    sshd: Child,
    port: u16,
}

impl Server {
    async fn start() -> Self {
        let bases = Repository::new();
        bases
            .write("base", "kustomization.yaml", "resources: [a.yaml]\n")
            .write("base", "a.yaml", config_map("a", "remote"))
            .commit();
        for key in ["host", "client", "stranger"] {
            let mut keygen = Command::new("ssh-keygen");
            assert!(
                keygen
                    .args(["-q", "-t", "ed25519", "-N", "", "-f"])
                    .arg(bases.beside(key))
                    .status()
                    .unwrap()
                    .success()
            );
        }
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let config = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {}\nAuthorizedKeysFile {}\nPidFile none\nStrictModes no\n\
             PasswordAuthentication no\nKbdInteractiveAuthentication no\nUsePAM yes\n",
            bases.beside("host").display(),
            bases.beside("client.pub").display(),
        );
        fs::write(bases.beside("sshd_config"), config).unwrap();
        let sshd = Command::new("/usr/sbin/sshd")
            .args(["-D", "-e", "-o", "LogLevel=ERROR", "-f"])
            .arg(bases.beside("sshd_config"))
            .spawn()
            .unwrap();
        let mut server = Self { bases, sshd, port };
        let listens = async || {
            assert_eq!(server.sshd.try_wait().unwrap(), None, "sshd has ended");
            TcpStream::connect(("127.0.0.1", port)).ok()
        };
        eventually("sshd", listens).await;
        server
    }

    fn url(&self, repository: &Repository) -> String {
        let user = String::from_utf8(Command::new("id").arg("-un").output().unwrap().stdout).unwrap();
        format!("ssh://{}@127.0.0.1:{}{}", user.trim(), self.port, repository.path().display())
    }

    fn kustomization(&self, comment: &str) -> String {
        format!("resources:\n  {comment}\n  - {}//base?ref=master\n", self.url(&self.bases))
    }

    /// A file that gives this key as the server's.
    fn known_hosts(&self, key: &str) -> PathBuf {
        let (file, key) =
            (self.bases.beside(&format!("hosts of {key}")), self.bases.beside(&format!("{key}.pub")));
        fs::write(&file, format!("[127.0.0.1]:{} {}", self.port, fs::read_to_string(key).unwrap())).unwrap();
        file
    }

    fn flags(&self, host_key: &str) -> [PathBuf; 4] {
        [
            "--ssh-key".into(),
            self.bases.beside("client"),
            "--ssh-known-hosts".into(),
            self.known_hosts(host_key),
        ]
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.sshd.kill();
        let _ = self.sshd.wait();
    }
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_repository_and_its_bases_come_over_ssh_only_from_a_known_host() {
    let (server, team, repository) = (Server::start().await, Team::enabled("ssh").await, Repository::new());
    repository.write(&team, "kustomization.yaml", server.kustomization("")).commit();
    let launch = || Launch::bare(testing::shared().kubeconfig()).args(["--app=ssh"]);
    let over_ssh = ["--repo".to_owned(), server.url(&repository)];

    for flags in [&server.flags("stranger")[..], &server.flags("host")[..2]] {
        let daemon = launch().args(&over_ssh).args(flags).start();
        assert!(daemon.source_error().await.contains("Host key verification failed"));
        let daemon = launch().following(&repository).args(flags).args(["--remote-hosts=127.0.0.1"]).start();
        let problems = daemon.failure(team.name()).await;
        assert!(
            problems.contains("Host key verification failed") && team.value("a").await.is_none(),
            "{problems}"
        );
    }
    let daemon =
        launch().args(&over_ssh).args(server.flags("host")).args(["--remote-hosts=127.0.0.1"]).start();
    daemon.reaches(team.name(), "ready").await;
    team.gets("a", "remote").await;
    server.bases.write("base", "a.yaml", config_map("a", "newer")).commit();
    daemon.force(team.name()).await;
    team.gets("a", "newer").await;
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_waybill_fetches_with_its_own_keys_and_never_with_the_daemons() {
    let (_turn, server, repository) = (waybills::TURN.lock().await, Server::start().await, Repository::new());
    let launch = waybills::launch(&repository).args(server.flags("host")).args(["--remote-hosts=127.0.0.1"]);
    let spec = |namespace: &str| json!({"gitSSHSecretRef": {"name": "kube-applier-git-ssh", "namespace": namespace}});
    let (sole, wrong) = (waybills::team("sole", spec("")).await, waybills::team("wrong", spec("")).await);
    let keeper = Team::with("keeper", &[]).await;
    let (marked, unmarked) = (
        waybills::team("shared", spec(keeper.name())).await,
        waybills::team("shared", spec(keeper.name())).await,
    );
    let read = |file: PathBuf| fs::read_to_string(file).unwrap().trim().to_owned();
    let [client, stranger] = ["client", "stranger"].map(|key| read(server.bases.beside(key)));
    for (team, items) in [
        (&sole, json!({"key_only": client})),
        (&wrong, json!({"key_only": stranger})),
        (
            &keeper,
            json!({"key_a": stranger, "key_b": client, "known_hosts": read(server.known_hosts("host"))}),
        ),
    ] {
        let annotations = json!({"kube-applier.io/allowed-namespaces": "other, shared-*"});
        let metadata = json!({"name": "kube-applier-git-ssh", "annotations": annotations});
        team.kubectl_apply(
            &json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": items})
                .to_string(),
        );
    }
    for (team, comment) in [(&sole, ""), (&wrong, ""), (&marked, "# kube-applier: key_b"), (&unmarked, "")] {
        repository.write(team, "kustomization.yaml", server.kustomization(comment));
    }
    repository.commit();
    let daemon = launch.start();
    for team in [&sole, &marked] {
        daemon.reaches(team.name(), "ready").await;
    }
    for team in [&wrong, &unmarked] {
        let problems = daemon.failure(team.name()).await;
        assert!(problems.contains("Permission denied"), "{problems}");
    }
}

/// The processes below one, zombies included, from the top down.
fn descendants(process: u32) -> Vec<u32> {
    let parent = |id: u32| {
        fs::read_to_string(format!("/proc/{id}/stat"))
            .ok()?
            .rsplit_once(") ")?
            .1
            .split(' ')
            .nth(1)?
            .parse()
            .ok()
    };
    let all =
        fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    all.filter(|id| parent(*id) == Some(process))
        .flat_map(|id| [vec![id], descendants(id)].concat())
        .collect()
}

#[tokio::test]
#[ignore = "needs the right to make a PID namespace"]
async fn as_process_one_it_leaves_no_zombie_and_no_stray_after_timeouts() {
    // It takes connections and never answers, so git and ssh hang until they are stopped.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let (team, repository) = (Team::enabled("hangs").await, Repository::new());
    let base = format!("resources: [\"ssh://git@{}/org/repo//base\"]\n", silent.local_addr().unwrap());
    repository.write(&team, "kustomization.yaml", base).commit();
    let unshare = ["unshare", "--user", "--map-current-user", "--pid", "--fork", "--kill-child"];
    let launch = Launch::under(&unshare, testing::shared().kubeconfig()).following(&repository);
    let mut daemon = launch.args(["--app=hangs", "--fetch-timeout=2s", "--remote-hosts=127.0.0.1"]).start();
    assert!(daemon.failure(team.name()).await.contains("did not finish"));
    daemon.until(team.name(), "a second timeout", |app| app["runs"][1].is_object()).await;
    team.annotate(&[("kube-applier.io/enabled", "false")]).await;
    daemon.reaches(team.name(), "off").await;

    let only_the_two = async || <[u32; 2]>::try_from(descendants(daemon.id())).ok();
    let [first, _daemon] = eventually("process 1 and the daemon alone", only_the_two).await;
    kill_process(Pid::from_raw(first.cast_signed()).unwrap(), Signal::TERM).unwrap();
    assert!(daemon.exit().await.success());
}
