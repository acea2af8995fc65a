//! `moorline apply` beside `helm upgrade --install`, on one chart.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use moorline_sandbox::{Options, Sandbox};

use super::Bench;
use super::report::{Samples, ratio, table, time};
use super::timing::measure;
use super::tool::Tool;
use super::trial::{FIRST, UNCHANGED};
use crate::binary::workspace;
use crate::release::Release;

const CHANGED: &str = "One value changed";
/// The controllers are busy with what a step has made for this long.
const SETTLE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
#[group(id = "release")]
pub(super) struct Args {
    /// The chart of the case `release` [default: the example]
    #[arg(long, value_name = "DIR", requires = "change")]
    chart: Option<PathBuf>,

    /// The value that is changed in it
    #[arg(long, value_name = "KEY=VALUE", default_value = "replicas=3")]
    change: String,
}

pub(super) async fn run(bench: &Bench, args: &Args) -> Result<String> {
    let chart = args.chart.clone().unwrap_or_else(|| workspace().join("examples/chart"));
    let mut samples = Samples::default();
    for tool in (0..bench.rounds).flat_map(|_| [Tool::Moorline, Tool::Helm]) {
        // A hook's Job needs the controllers.
        let (sandbox, home) = (Sandbox::start(Options::default()).await?, tempfile::tempdir()?);
        let (moorline, helm) = (&bench.moorline, &bench.helm);
        let mut release = Release { moorline, helm, home: home.path(), chart: &chart, values: Vec::new() };
        for step in [FIRST, UNCHANGED, CHANGED] {
            if step == CHANGED {
                release.values = vec!["--set".into(), args.change.clone().into()];
            }
            let mut command =
                if tool == Tool::Helm { release.helm_upgrade(&sandbox) } else { release.apply(&sandbox) };
            samples.add(step, tool, measure(&mut command)?);
            tokio::time::sleep(SETTLE).await;
        }
    }
    let row = |step| {
        let [ours, theirs] = [Tool::Moorline, Tool::Helm].map(|tool| samples.median(step, tool));
        let cells =
            [("moorline", time(ours)), ("Helm 4", time(theirs)), ("Helm ÷ moorline", ratio(theirs, ours))];
        (step, cells.map(|(heading, cell)| (heading.to_owned(), cell)).into())
    };
    Ok(table(&chart.file_name().unwrap_or_default().to_string_lossy(), &[FIRST, UNCHANGED, CHANGED].map(row)))
}
