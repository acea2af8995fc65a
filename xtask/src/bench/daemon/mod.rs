//! The cases for `moorline sync`: a directory of five objects for each namespace.

mod fleet;

use std::time::Duration;

use anyhow::{Result, ensure};
use moorline_sandbox::testing::{Proxy, Request};

use self::fleet::{Daemon, Fleet};
use super::Bench;
use super::report::{median, ratio, table, time};
use super::tool::Tool;

/// How many commits are timed in each round.
const TIMED_COMMITS: usize = 5;
const SOAK_COMMITS: usize = 500;
/// Long enough for the daemon to finish what it does between runs.
const QUIET: Duration = Duration::from_secs(3);

/// As many directories as `--objects`, beside the floor.
pub(super) async fn fleet(bench: &Bench) -> Result<String> {
    let [mut floor, mut first, mut changed, mut page, mut restart] = <[Vec<_>; 5]>::default();
    let (mut peak, mut restart_peak) = (0, 0);
    for _ in 0..bench.rounds {
        if bench.peers.contains(&Tool::Floor) {
            floor.push(Fleet::new(bench.objects).await?.floor_until_ready().await?);
        }
        let fleet = Fleet::new(bench.objects).await?;
        let daemon = fleet.follow(bench, &fleet.sandbox, &[])?;
        first.push(daemon.await_runs(bench.objects)? - daemon.started);
        eprintln!("first sync: {}, {} MiB", time(first.last().copied()), daemon.memory_mib("VmHWM")?);
        tokio::time::sleep(QUIET).await;
        for round in 0..TIMED_COMMITS {
            changed.push(fleet.change(&daemon, round).await?);
            page.push(fleet.open_page(&daemon)?);
        }
        tokio::time::sleep(QUIET).await;
        daemon.expect_no_more_runs()?;
        peak = peak.max(daemon.memory_mib("VmHWM")?);
        drop(daemon);

        let daemon = fleet.follow(bench, &fleet.sandbox, &[])?;
        restart.push(daemon.await_runs(bench.objects)? - daemon.started);
        tokio::time::sleep(QUIET).await;
        restart_peak = restart_peak.max(daemon.memory_mib("VmHWM")?);
        drop(daemon);
        let proxy = Proxy::new(&fleet.sandbox);
        fleet.follow(bench, &proxy, &[])?.await_runs(bench.objects)?;
        ensure!(proxy.writes().is_empty(), "a restart with nothing changed wrote");
    }

    let rows = [
        ("First sync, until all are ready", beside_floor(first, floor)),
        ("One directory changed", alone(time(median(changed)))),
        ("Restart, with no write", alone(time(median(restart)))),
        ("The overview page", alone(time(median(page)))),
        ("Peak memory", alone(format!("{peak} MiB"))),
        ("Peak memory after a restart", alone(format!("{restart_peak} MiB"))),
    ];
    Ok(table(&format!("{} directories", bench.objects), &rows))
}

/// The same directories where nothing becomes ready, so that all apps wait at once.
pub(super) async fn waiting(bench: &Bench) -> Result<String> {
    let (mut floor, mut applied, mut peak) = (Vec::new(), Vec::new(), 0);
    for _ in 0..bench.rounds {
        if bench.peers.contains(&Tool::Floor) {
            floor.push(Fleet::inert(bench.objects).await?.floor()?);
        }
        let fleet = Fleet::inert(bench.objects).await?;
        let daemon = fleet.follow(bench, &fleet.sandbox, &[])?;
        applied.push(daemon.await_waiting(bench.objects)? - daemon.started);
        // By then each wait has looked for its Pods.
        tokio::time::sleep(2 * QUIET).await;
        daemon.expect_no_more_runs()?;
        peak = peak.max(daemon.memory_mib("VmHWM")?);
    }
    let rows = [
        ("First sync, until all wait", beside_floor(applied, floor)),
        ("Peak memory", alone(format!("{peak} MiB"))),
    ];
    Ok(table(&format!("{} directories, no controllers", bench.objects), &rows))
}

fn beside_floor(ours: Vec<Duration>, floor: Vec<Duration>) -> Vec<(String, String)> {
    let (ours, floor) = (median(ours), median(floor));
    cells([time(ours), time(floor), ratio(ours, floor)])
}

fn alone(figure: String) -> Vec<(String, String)> {
    cells([figure, String::new(), String::new()])
}

fn cells(figures: [String; 3]) -> Vec<(String, String)> {
    ["moorline", "floor", "moorline ÷ floor"].map(String::from).into_iter().zip(figures).collect()
}

/// A tenth as many directories, over many commits.
pub(super) async fn soak(bench: &Bench) -> Result<String> {
    let size = bench.objects.div_ceil(10);
    let fleet = Fleet::new(size).await?;
    let daemon = fleet.follow(bench, &fleet.sandbox, &[])?;
    daemon.await_runs(size)?;
    let (mut changed, mut memory) = (Vec::new(), Vec::new());
    for round in 1..=SOAK_COMMITS {
        changed.push(fleet.change(&daemon, round).await?);
        if round % (SOAK_COMMITS / 5) == 0 {
            memory.push(daemon.memory_mib("VmRSS")?.to_string());
        }
    }
    daemon.expect_no_more_runs()?;
    let row = |figure| vec![("moorline".to_owned(), figure)];
    let rows = [
        ("One directory changed", row(time(median(changed.clone())))),
        ("The slowest of those", row(time(changed.into_iter().max()))),
        ("Memory after each 100 commits", row(format!("{} MiB", memory.join(", ")))),
    ];
    Ok(table(&format!("{size} directories, {SOAK_COMMITS} commits"), &rows))
}

/// What an app costs the API server, under one identity for all and under one for each.
pub(super) async fn cost(bench: &Bench) -> Result<String> {
    let size = bench.objects.div_ceil(10);
    let steps = ["First sync", "Restart", "Full run", "Watches with `--self-heal`"];
    let mut rows = steps.map(|step| (step, Vec::new()));
    for (identity, flags) in [("One identity", &[][..]), ("One for each app", &["--service-account=default"])]
    {
        let fleet = Fleet::new(size).await?;
        let proxy = Proxy::new(&fleet.sandbox);
        let per_app = async |daemon: &Daemon, counts: fn(&Request) -> bool| {
            daemon.await_runs(size)?;
            await_silence(&proxy).await;
            let requests = proxy.take_requests().into_iter().filter(counts).count();
            eprintln!("{identity}: {requests} requests");
            anyhow::Ok(format!("{:.2}", requests as f64 / size as f64))
        };
        let first = per_app(&fleet.follow(bench, &proxy, flags)?, |_| true).await?;
        let daemon = fleet.follow(bench, &proxy, flags)?;
        let restart = per_app(&daemon, |_| true).await?;
        fleet.force(&daemon)?;
        let full = per_app(&daemon, |_| true).await?;
        drop(daemon);
        let healing = fleet.follow(bench, &proxy, &[flags, &["--self-heal"]].concat())?;
        let figures = [first, restart, full, per_app(&healing, Request::is_watch).await?];
        rows.iter_mut()
            .zip(figures)
            .for_each(|((_, cells), figure)| cells.push((identity.to_owned(), figure)));
    }
    Ok(table(&format!("Requests per app, of {size}"), &rows))
}

async fn await_silence(proxy: &Proxy) {
    let mut seen = None;
    while seen.replace(proxy.requests().len()) != seen {
        tokio::time::sleep(QUIET).await;
    }
}
