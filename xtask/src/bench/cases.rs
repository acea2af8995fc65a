//! The cases that run on an API server with no controllers.

use anyhow::Result;

use super::Bench;
use super::report::{Samples, ratio, table, time};
use super::tool::{Arena, Tool};
use super::trial::{FIRST, Link, ONE_CHANGED, Trial, UNCHANGED};
use super::tuning::Tuning;
use super::workload::Workload;

const LARGE_FACTOR: usize = 10;
const CROWD_FACTOR: usize = 50;
const SMALL_APP: usize = 10;
/// Runs of the small app to a round. They are short, and so noisy.
const SMALL_RUNS: u32 = 5;

pub(super) async fn near(bench: &Bench) -> Result<String> {
    let title = format!("{} objects", bench.objects);
    against_peers(bench, &title, &[FIRST, UNCHANGED, ONE_CHANGED], Link::Loopback).await
}

pub(super) async fn far(bench: &Bench) -> Result<String> {
    let title = format!("{} objects, {}", bench.objects, Link::Far);
    against_peers(bench, &title, &[FIRST, UNCHANGED], Link::Far).await
}

async fn against_peers(bench: &Bench, title: &str, steps: &[&'static str], link: Link) -> Result<String> {
    let mut samples = Samples::default();
    for _ in 0..bench.rounds {
        for &tool in [Tool::Moorline].iter().chain(&bench.peers) {
            let trial = Trial { tool, size: bench.objects, link, tuning: Tuning::Default, steps };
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
            let trial = Trial {
                tool: Tool::Moorline,
                size,
                link: Link::Loopback,
                tuning: Tuning::Default,
                steps: &steps,
            };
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
