//! The cases that run on an API server with no controllers.

use std::time::Duration;

use anyhow::{Result, ensure};
use moorline_sandbox::Access;
use moorline_sandbox::testing::{Proxy, SlowLink};

use super::Bench;
use super::report::{Samples, ratio, table, time};
use super::tool::{Arena, Tool};
use super::workload::Workload;

const FIRST: &str = "First apply";
const UNCHANGED: &str = "Nothing changed";
const ONE_CHANGED: &str = "One object changed";

const ROUND_TRIP: Duration = Duration::from_millis(20);
const LARGE_FACTOR: usize = 10;
const CROWD_FACTOR: usize = 50;
const SMALL_APP: usize = 10;
/// Runs of the small app to a round. They are short, and so noisy.
const SMALL_RUNS: u32 = 5;

pub(super) async fn near(bench: &Bench) -> Result<String> {
    let title = format!("{} objects", bench.objects);
    against_peers(bench, &title, &[FIRST, UNCHANGED, ONE_CHANGED], None).await
}

pub(super) async fn far(bench: &Bench) -> Result<String> {
    let title = format!("{} objects, {} ms round trip", bench.objects, ROUND_TRIP.as_millis());
    against_peers(bench, &title, &[FIRST, UNCHANGED], Some(ROUND_TRIP)).await
}

async fn against_peers(
    bench: &Bench,
    title: &str,
    steps: &[&'static str],
    round_trip: Option<Duration>,
) -> Result<String> {
    let mut samples = Samples::default();
    for _ in 0..bench.rounds {
        for &tool in [Tool::Moorline].iter().chain(&bench.peers) {
            let trial = Trial { tool, size: bench.objects, round_trip, steps };
            trial.run(bench, &tool.to_string(), &mut samples).await?;
        }
    }
    let row = |step| {
        let of = |tool| samples.median(step, tool);
        let ours = of(Tool::Moorline);
        let mut cells = vec![(Tool::Moorline.to_string(), time(ours))];
        cells.extend(Tool::PEERS.map(|peer| (peer.to_string(), time(of(peer)))));
        cells.push(("moorline ÷ floor".to_owned(), ratio(ours, of(Tool::Floor))));
        cells.extend(
            [Tool::Kubectl, Tool::Helm].map(|peer| (format!("{peer} ÷ moorline"), ratio(of(peer), ours))),
        );
        (step, cells)
    };
    Ok(table(title, &steps.iter().copied().map(row).collect::<Vec<_>>()))
}

pub(super) async fn large(bench: &Bench) -> Result<String> {
    let (steps, small, large) = ([FIRST, UNCHANGED], bench.objects, bench.objects * LARGE_FACTOR);
    let label = |size| format!("{size} objects");
    let mut samples = Samples::default();
    for _ in 0..bench.rounds {
        for size in [small, large] {
            let trial = Trial { tool: Tool::Moorline, size, round_trip: None, steps: &steps };
            trial.run(bench, &label(size), &mut samples).await?;
        }
    }
    let rows = steps.map(|step| {
        let mut cells = compare(&samples, step, [&label(small), &label(large)]);
        cells.push((format!("Peak memory at {large}"), samples.peak_memory(step, label(large))));
        (step, cells)
    });
    Ok(table("moorline", &rows))
}

pub(super) async fn crowded(bench: &Bench) -> Result<String> {
    let (empty, full) = (Arena::bare(bench).await?, Arena::bare(bench).await?);
    let labels = ["Empty cluster", &format!("Among {} objects", bench.objects * CROWD_FACTOR)];
    for part in 1..=CROWD_FACTOR {
        eprintln!("filling the cluster, part {part} of {CROWD_FACTOR}");
        full.apply(Tool::Floor, &Workload::new(&format!("crowd-{part}"), bench.objects)?, &full.sandbox)?;
    }
    for arena in [&full, &empty] {
        arena.warm_up(Tool::Moorline, &arena.sandbox).await?;
    }
    let (steps, mut samples) = ([FIRST, UNCHANGED], Samples::default());
    for run in 0..bench.rounds * SMALL_RUNS {
        let app = Workload::new(&format!("small-{run}"), SMALL_APP)?;
        app.write()?;
        for (arena, label) in [&empty, &full].into_iter().zip(labels) {
            for step in steps {
                samples.add(step, label, arena.apply(Tool::Moorline, &app, &arena.sandbox)?);
            }
        }
    }
    Ok(table(
        &format!("moorline, {SMALL_APP} objects"),
        &steps.map(|step| (step, compare(&samples, step, labels))),
    ))
}

fn compare(samples: &Samples, step: &'static str, labels: [&str; 2]) -> Vec<(String, String)> {
    let [base, other] = labels.map(|label| samples.median(step, label));
    let cells = [(labels[0], time(base)), (labels[1], time(other)), ("Ratio", ratio(other, base))];
    cells.map(|(heading, cell)| (heading.to_owned(), cell)).into()
}

/// One tool's turn in one round, on a cluster of its own.
struct Trial<'a> {
    tool: Tool,
    size: usize,
    round_trip: Option<Duration>,
    steps: &'a [&'static str],
}

impl Trial<'_> {
    async fn run(&self, bench: &Bench, label: &str, samples: &mut Samples) -> Result<()> {
        let arena = Arena::bare(bench).await?;
        let link = self.round_trip.map(|round_trip| SlowLink::new(&arena.sandbox, round_trip));
        let access: &Access = link.as_deref().unwrap_or(&arena.sandbox);
        let mut workload = Workload::new("bench", self.size)?;
        workload.write()?;
        arena.warm_up(self.tool, access).await?;

        // The floor of a run with nothing to do is no request at all.
        for &step in self.steps.iter().filter(|step| **step == FIRST || self.tool != Tool::Floor) {
            if step == ONE_CHANGED {
                workload.each("ConfigMap").take(1).for_each(|map| map["data"]["LOG_LEVEL"] = "debug".into());
                workload.write()?;
            }
            samples.add(step, label, arena.apply(self.tool, &workload, access)?);
        }
        arena.verify(&workload).await?;
        if self.tool == Tool::Moorline {
            let proxy = Proxy::new(&arena.sandbox);
            arena.apply(self.tool, &workload, &proxy)?;
            ensure!(proxy.writes().is_empty(), "a run with nothing to do wrote: {:#?}", proxy.writes());
        }
        Ok(())
    }
}
