//! Takes each chart through an install and some upgrades, with Helm in one sandbox and moorline in another.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use moorline_sandbox::programs::{Program, Store};
use moorline_sandbox::testing::Proxy;
use moorline_sandbox::{Options, Sandbox};

use super::compare::{self, Verdict, objects};
use super::helm::{charts, sample_values};
use super::snapshot::{Snapshot, made_up};
use crate::binary::{output, workspace};
use crate::release::Release;

/// Values that many charts have. One that lacks them still makes a revision in Helm.
const CHANGES: [&str; 2] = [
    "auth.password=Changed-1,auth.adminPassword=Changed-2,auth.rootPassword=Changed-3",
    "podAnnotations.changed=yes",
];

pub(super) async fn run(args: &compare::Args, corpus: Option<&Path>) -> Result<()> {
    let (moorline, helm) = (&args.binary.get()?, &Store::from_env().fetch(Program::Helm4).await?);
    let corpus = corpus.map_or_else(|| workspace().join("examples"), Path::to_owned);
    if !args.online {
        return again_without_network(args, moorline, &corpus).await;
    }
    let (charts, mut verdicts) = (charts(&corpus)?, Vec::new());
    for chart in &charts {
        eprintln!("{}", chart.display());
        let home = tempfile::tempdir()?;
        let release = Release { moorline, helm, home: home.path(), chart, values: Vec::new() };
        verdicts.push((chart.as_path(), Verdict::of_check(Pair::start(release).await?.check().await)));
    }
    compare::report("Releases", verdicts.into_iter())
}

/// The sandboxes have to share the tools' loopback, so this whole program starts again.
async fn again_without_network(args: &compare::Args, moorline: &Path, corpus: &Path) -> Result<()> {
    // This downloads the control plane while that can be done.
    drop(sandbox().await?);
    let mut command = args.command(Path::new("sh"));
    command.args(["-c", r#"ip link set lo up && exec "$@""#, "sh"]).arg(std::env::current_exe()?);
    command.args(["conformance", "releases", "--online", "--binary"]).arg(moorline).arg(corpus);
    ensure!(command.status()?.success(), "the releases do not all agree");
    Ok(())
}

async fn sandbox() -> Result<Sandbox> {
    Ok(Sandbox::start(Options::default()).await?)
}

/// A cluster for each tool, and what each held after the last step.
struct Pair<'a> {
    release: Release<'a>,
    ours: Sandbox,
    theirs: Sandbox,
    before: [Snapshot; 2],
    /// A chart may keep what it has made up, even once it is given a value.
    made_up: BTreeSet<String>,
}

impl<'a> Pair<'a> {
    async fn start(release: Release<'a>) -> Result<Self> {
        let (ours, theirs) = tokio::try_join!(sandbox(), sandbox())?;
        Ok(Self { release, ours, theirs, before: Default::default(), made_up: BTreeSet::new() })
    }

    async fn check(mut self) -> Result<()> {
        let mut samples = Vec::from_iter(sample_values(self.release.chart));
        samples.sort_by_key(|file| Reverse(file.metadata().map_or(0, |metadata| metadata.len())));
        let mut samples = samples.into_iter().map(|file| ["--values".into(), file.into()]);
        // Some charts make nothing without values.
        if !self.helm_accepts() || objects(&mut self.release.helm_template())?.is_empty() {
            ensure!(samples.any(|values| self.add(values)), "Helm cannot install the chart");
        }
        self.step().await.context("install")?;
        self.step().await.context("repeat")?;
        if samples.any(|values| self.add(values)) {
            self.step().await.context("upgrade with a file of values")?;
        }
        for change in CHANGES {
            if self.add(["--set".into(), change.into()]) {
                self.step().await.with_context(|| format!("upgrade with {change}"))?;
            }
        }
        self.import().await.context("import")
    }

    fn helm_accepts(&self) -> bool {
        output(self.release.helm_upgrade(&self.theirs).arg("--dry-run=server")).is_ok()
    }

    /// Adds a flag for all later steps, if Helm accepts it.
    fn add(&mut self, flag: [OsString; 2]) -> bool {
        let length = self.release.values.len();
        self.release.values.extend(flag);
        let is_accepted = self.helm_accepts();
        if !is_accepted {
            self.release.values.truncate(length);
        }
        is_accepted
    }

    /// Has both tools make a revision, and compares what came of it.
    async fn step(&mut self) -> Result<()> {
        output(&mut self.release.helm_upgrade(&self.theirs))?;
        output(self.release.apply(&self.ours).args(["--upgrade", "--max-prune=100%", "--allow=data-loss"]))?;
        self.ensure_settled(&self.ours)?;

        let template = || objects(&mut self.release.helm_template());
        let first = template()?;
        // A second apart, the time is seen to be made up too.
        tokio::time::sleep(Duration::from_secs(1)).await;
        let now = [Snapshot::take(&self.ours).await?, Snapshot::take(&self.theirs).await?];
        self.made_up.extend(made_up(&first, &template()?));
        let differences = now[0].differences(&now[1], &self.made_up);
        ensure!(differences.is_empty(), "the clusters differ in {}", differences.join(", "));

        let [ours, theirs] = [0, 1].map(|tool| now[tool].restarted(&self.before[tool]));
        ensure!(ours.is_subset(&theirs), "only moorline has restarted {:?}", &ours - &theirs);
        // Helm also restarts Pods because it has made up another value.
        for changed in
            ["Secret", "ConfigMap"].iter().flat_map(|kind| now[0].reconfigured(&self.before[0], kind))
        {
            let missed = Vec::from_iter(theirs.difference(&ours).filter(|it| now[0].refers_to(it, changed)));
            ensure!(missed.is_empty(), "{changed} has changed, and only Helm has restarted {missed:?}");
        }
        eprintln!("  equal; restarted by moorline: {}, by Helm: {}", ours.len(), theirs.len());
        self.before = now;
        Ok(())
    }

    async fn import(&self) -> Result<()> {
        let said = succeed(&mut self.release.import(&self.theirs))?;
        ensure!(!said.contains("do not give the objects"), "{said}");
        let (before, now) = (&self.before[1], Snapshot::take(&self.theirs).await?);
        let changed = Vec::from_iter(now.reconfigured(before, "Secret").chain(now.restarted(before)));
        ensure!(changed.is_empty(), "it has changed {changed:?}");
        self.ensure_settled(&self.theirs)
    }

    fn ensure_settled(&self, cluster: &Sandbox) -> Result<()> {
        let proxy = Proxy::new(cluster);
        output(&mut self.release.apply(&proxy))?;
        let writes = Vec::from_iter(proxy.writes().into_iter().map(|write| write.path));
        ensure!(writes.is_empty(), "a second apply has written {writes:?}");
        Ok(())
    }
}

/// Gives the command's standard error.
fn succeed(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    ensure!(output.status.success(), "{said}");
    Ok(said)
}
