//! A cluster and a repository with many namespaces, and a daemon that is timed by its log.

use std::collections::HashSet;
use std::fmt::Debug;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::pin::pin;
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::StreamExt;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, ServiceAccount};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Resource, ResourceExt};
use moorline_sandbox::{Access, Options, Sandbox};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::bench::timing::{measure, memory_mib};
use crate::bench::workload::service;
use crate::bench::{Bench, floor};
use crate::binary::{isolated, output};

/// With no line in the log for so long, the daemon has stalled.
const PATIENCE: Duration = Duration::from_secs(90);
const LOOK_EVERY: Duration = Duration::from_millis(250);

pub(super) struct Fleet {
    pub(super) sandbox: Sandbox,
    size: usize,
    home: TempDir,
}

fn namespace(index: usize) -> String {
    format!("team-{index}")
}

fn objects(index: usize) -> Vec<Value> {
    service("main", &namespace(index)).into()
}

impl Fleet {
    /// The Namespaces exist and the directories are committed, and nothing is applied.
    pub(super) async fn new(size: usize) -> Result<Self> {
        Self::start(size, true).await
    }

    /// The same with no controllers, so that no Deployment ever becomes ready.
    pub(super) async fn inert(size: usize) -> Result<Self> {
        Self::start(size, false).await
    }

    async fn start(size: usize, has_controllers: bool) -> Result<Self> {
        let sandbox = Sandbox::start(Options::default().controllers(has_controllers)).await?;
        let fleet = Self { sandbox, size, home: tempfile::tempdir()? };
        let enabled = json!({"kube-applier.io/enabled": "true"});
        let metadata = |index| json!({"name": namespace(index), "annotations": enabled});
        let namespaces = (0..size)
            .map(|index| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata(index)}));
        let rights = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRoleBinding",
            "metadata": {"name": "teams"},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "Group", "name": "system:serviceaccounts"}],
        });
        floor::send(&namespaces.chain([rights]).collect::<Vec<_>>(), &fleet.sandbox, fleet.home.path())?;
        (0..size).try_for_each(|index| fleet.write(index, &objects(index)))?;
        fleet.git(&["init", "--quiet"])?;
        fleet.commit()?;
        if has_controllers {
            // The controllers give each Namespace these two, which is not part of a sync.
            let named = |name| watcher::Config::default().fields(&format!("metadata.name={name}"));
            fleet.await_all::<ServiceAccount>(named("default"), |_| true).await?;
            fleet.await_all::<ConfigMap>(named("kube-root-ca.crt"), |_| true).await?;
        }
        Ok(fleet)
    }

    /// Until each team's Namespace has such an object.
    async fn await_all<K>(&self, selected: watcher::Config, holds: fn(&K) -> bool) -> Result<Instant>
    where
        K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
    {
        let mut objects =
            pin!(watcher(Api::<K>::all(self.sandbox.client()), selected).default_backoff().applied_objects());
        let mut missing: HashSet<_> = (0..self.size).map(namespace).collect();
        while !missing.is_empty() {
            let next = tokio::time::timeout(PATIENCE, objects.next())
                .await
                .context("the controllers have stalled")?;
            if let Some(Ok(object)) = next
                && holds(&object)
            {
                missing.remove(&object.namespace().unwrap_or_default());
            }
        }
        Ok(Instant::now())
    }

    /// From the floor's first request until every Deployment is available.
    pub(super) async fn floor_until_ready(&self) -> Result<Duration> {
        let sending = self.floor()?;
        let sent = Instant::now();
        let is_available =
            |it: &Deployment| it.status.as_ref().is_some_and(|status| status.available_replicas == Some(1));
        Ok(sending + (self.await_all(watcher::Config::default(), is_available).await? - sent))
    }

    /// The bare apply requests.
    pub(super) fn floor(&self) -> Result<Duration> {
        let objects: Vec<_> = (0..self.size).flat_map(objects).collect();
        Ok(floor::send(&objects, &self.sandbox, self.home.path())?.time)
    }

    pub(super) fn follow(&self, bench: &Bench, access: &Access, flags: &[&str]) -> Result<Daemon> {
        let mut command = isolated(&bench.moorline, self.home.path());
        command.args([
            "sync",
            "--repo=repository",
            "--work-dir=work",
            "--poll=200ms",
            "--listen=127.0.0.1:0",
        ]);
        command
            .args(["--log-format=json", "--log-level=moorline_sync=info", "--kubeconfig"])
            .arg(access.kubeconfig());
        command.args(flags).current_dir(self.home.path()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let started = Instant::now();
        let mut child = command.spawn()?;
        let (lines, (sender, log)) =
            (BufReader::new(child.stderr.take().context("no log")?).lines(), mpsc::channel());
        thread::spawn(move || {
            lines.map_while(Result::ok).try_for_each(|line| sender.send((Instant::now(), line)))
        });
        let mut greeting = String::new();
        BufReader::new(child.stdout.as_mut().context("no output")?).read_line(&mut greeting)?;
        let url = greeting
            .split(['"', ' ', '\n'])
            .find(|word| word.starts_with("http://"))
            .unwrap_or_default()
            .to_owned();
        Ok(Daemon { child, started, url, log, home: self.home.path().to_owned() })
    }

    /// How long curl takes to get the overview.
    pub(super) fn open_page(&self, daemon: &Daemon) -> Result<Duration> {
        Ok(measure(isolated("curl", self.home.path()).args(["--fail", "--silent", &daemon.url]))?.time)
    }

    /// Asks for a full run of every app.
    pub(super) fn force(&self, daemon: &Daemon) -> Result<()> {
        let url = format!("{}/api/v1/forceRun", daemon.url);
        output(isolated("curl", self.home.path()).args(["--fail", "--request", "POST", &url])).map(drop)
    }

    /// Commits a change to one directory. Gives the time from the end of the fetch to the end of its run.
    pub(super) async fn change(&self, daemon: &Daemon, round: usize) -> Result<Duration> {
        let (index, value) = (round % self.size, round.to_string());
        let mut objects = objects(index);
        objects
            .iter_mut()
            .filter(|it| it["kind"] == "ConfigMap")
            .for_each(|it| it["data"]["ROUND"] = json!(value));
        self.write(index, &objects)?;
        self.commit()?;
        let (fetched, line) = daemon.next_line()?;
        ensure!(line["message"] == "fetched", "more than the changed directory was run: {line}");
        let ended = daemon.await_runs(1)?;
        let live = Api::<ConfigMap>::namespaced(self.sandbox.client(), &namespace(index)).get("main").await?;
        ensure!(live.data.unwrap_or_default().get("ROUND") == Some(&value), "the change is not live");
        Ok(ended - fetched)
    }

    fn write(&self, index: usize, objects: &[Value]) -> Result<()> {
        let directory = self.home.path().join("repository").join(namespace(index));
        fs::create_dir_all(&directory)?;
        let documents = objects.iter().map(serde_saphyr::to_string).collect::<Result<Vec<_>, _>>()?;
        Ok(fs::write(directory.join("main.yaml"), documents.join("---\n"))?)
    }

    fn commit(&self) -> Result<()> {
        self.git(&["add", "--all"])?;
        self.git(&[
            "-c",
            "user.name=Bench",
            "-c",
            "user.email=bench@example.com",
            "commit",
            "--message=Change",
        ])
    }

    fn git(&self, arguments: &[&str]) -> Result<()> {
        let mut git = isolated("git", self.home.path());
        output(git.current_dir(self.home.path().join("repository")).args(["-c", "gc.auto=0"]).args(arguments))
            .map(drop)
    }
}

pub(super) struct Daemon {
    child: Child,
    pub(super) started: Instant,
    url: String,
    log: Receiver<(Instant, String)>,
    home: PathBuf,
}

impl Daemon {
    fn next_line(&self) -> Result<(Instant, Value)> {
        let (time, line) = self.log.recv_timeout(PATIENCE).with_context(|| {
            let unready = self.apps("").unwrap_or_default().into_iter().filter(|app| app["state"] != "ready");
            format!(
                "the daemon fell silent; the first apps that are not ready: {:#}",
                Value::from_iter(unready.take(5))
            )
        })?;
        Ok((time, serde_json::from_str(&line).with_context(|| line.clone())?))
    }

    /// The lines of the overview, in one state or in any.
    fn apps(&self, state: &str) -> Result<Vec<Value>> {
        let url = format!("{}/api/v1/status?state={state}", self.url);
        let mut status: Value =
            serde_json::from_str(&output(isolated("curl", &self.home).args(["--fail", "--silent", &url]))?)?;
        Ok(serde_json::from_value(status["apps"].take())?)
    }

    /// When this many apps had all been applied, and were waiting.
    pub(super) fn await_waiting(&self, count: usize) -> Result<Instant> {
        let (mut waiting, mut grown) = (0, Instant::now());
        while waiting < count {
            ensure!(grown.elapsed() < PATIENCE, "only {waiting} apps are waiting");
            // The overview costs time too, so it is asked for seldom until the end is near.
            thread::sleep(if waiting < count * 3 / 4 { 4 * LOOK_EVERY } else { LOOK_EVERY });
            let before = std::mem::replace(&mut waiting, self.apps("waiting")?.len());
            grown = if waiting > before { Instant::now() } else { grown };
        }
        Ok(Instant::now())
    }

    /// When the last of this many runs ended. Each must end ready.
    pub(super) fn await_runs(&self, mut count: usize) -> Result<Instant> {
        loop {
            let (time, line) = self.next_line()?;
            if let Some(state) = line.get("state") {
                ensure!(state == "ready", "a run did not succeed: {line}");
                count -= 1;
            }
            if count == 0 {
                return Ok(time);
            }
        }
    }

    pub(super) fn expect_no_more_runs(&self) -> Result<()> {
        let more: Vec<_> =
            self.log.try_iter().map(|(_, line)| line).filter(|line| !line.contains(r#""fetched""#)).collect();
        ensure!(more.is_empty(), "the daemon did more than was asked: {more:?}");
        Ok(())
    }

    pub(super) fn memory_mib(&self, field: &str) -> Result<u64> {
        memory_mib(self.child.id(), field)
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
