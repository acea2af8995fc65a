//! The cases for `moorline sync`: a directory of four objects for each namespace.

mod fleet;

use std::time::Duration;

use anyhow::{Result, ensure};
use moorline_sandbox::testing::{Proxy, Request};

use self::fleet::{Daemon, Fleet};
use super::Bench;
use super::report::{median, ratio, table, time};

/// How many commits are timed in each round.
const TIMED_COMMITS: usize = 5;
const SOAK_COMMITS: usize = 500;
/// Long enough for the daemon to finish what it does between runs.
const QUIET: Duration = Duration::from_secs(3);

/// As many directories as `--objects`, beside the floor.
pub(super) async fn fleet(bench: &Bench) -> Result<String> {
    let [mut floor, mut first, mut changed, mut page, mut restart] = <[Vec<_>; 5]>::default();
    let mut peak = 0;
    for _ in 0..bench.rounds {
        floor.push(Fleet::new(bench.objects).await?.floor()?);
        let fleet = Fleet::new(bench.objects).await?;
        let daemon = fleet.follow(bench, &fleet.sandbox, &[])?;
        first.push(daemon.await_runs(bench.objects)? - daemon.started);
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
        drop(daemon);
        let proxy = Proxy::new(&fleet.sandbox);
        fleet.follow(bench, &proxy, &[])?.await_runs(bench.objects)?;
        ensure!(proxy.writes().is_empty(), "a restart with nothing changed wrote");
    }
    let (floor, first) = (median(floor), median(first));
    let row = |figures: [String; 3]| {
        ["moorline", "floor", "moorline ÷ floor"].map(String::from).into_iter().zip(figures).collect()
    };
    let alone = |figure| row([figure, String::new(), String::new()]);
    let rows = [
        ("First sync", row([time(first), time(floor), ratio(first, floor)])),
        ("One directory changed", alone(time(median(changed)))),
        ("Restart, with no write", alone(time(median(restart)))),
        ("The overview page", alone(time(median(page)))),
        ("Peak memory", alone(format!("{peak} MiB"))),
    ];
    Ok(table(&format!("{} directories", bench.objects), &rows))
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
