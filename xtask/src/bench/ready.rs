//! How long moorline takes to notice that the last object is ready, and exit.

use std::collections::HashSet;
use std::pin::pin;
use std::time::Instant;

use anyhow::{Result, bail};
use futures::TryStreamExt;
use k8s_openapi::api::apps::v1::Deployment;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, ResourceExt};
use moorline_sandbox::{Options, node};

use super::Bench;
use super::report::{median, table, time};
use super::timing::measure;
use super::tool::Arena;
use super::workload::Workload;

const OBJECTS: usize = 50;
/// Long enough that moorline is already waiting when the last Pod comes up.
const LAST_POD_DELAY: &str = "2s";

pub(super) async fn run(bench: &Bench) -> Result<String> {
    let arena = Arena::new(bench, Options::default()).await?;
    let mut lags = Vec::new();
    for round in 0..bench.rounds {
        let mut workload = Workload::new(&format!("ready-{round}"), OBJECTS)?;
        for last in workload.each("Deployment").take(1) {
            last["spec"]["template"]["metadata"]["annotations"][node::DELAY] = LAST_POD_DELAY.into();
        }
        workload.write()?;
        let namespace = workload.namespaces[0]["metadata"]["name"].as_str().unwrap_or_default();
        let deployments = Api::namespaced(arena.sandbox.client(), namespace);
        let observer = tokio::spawn(all_available(deployments, workload.each("Deployment").count()));

        let ended = measure(&mut arena.moorline(&workload, &arena.sandbox))?.ended;
        let lag = ended.saturating_duration_since(observer.await??);
        eprintln!("last ready to exit: {}", time(Some(lag)));
        lags.push(lag);
    }
    let cells = [("Slowest", lags.iter().max().copied()), ("Median", median(lags))];
    let cells = cells.into_iter().rev().map(|(heading, lag)| (heading.to_owned(), time(lag))).collect();
    Ok(table("moorline", &[("Last object ready, to exit", cells)]))
}

/// When a watch of our own sees the last Deployment become available.
async fn all_available(deployments: Api<Deployment>, count: usize) -> Result<Instant> {
    let mut changes = pin!(watcher(deployments, watcher::Config::default()).applied_objects());
    let mut available = HashSet::new();
    while let Some(deployment) = changes.try_next().await? {
        if deployment.status.as_ref().and_then(|status| status.available_replicas) == Some(1) {
            available.insert(deployment.name_any());
        }
        if available.len() == count {
            return Ok(Instant::now());
        }
    }
    bail!("the watch ended")
}
