//! `cargo xtask bench`. The method is in `docs/benchmarks.md`.

mod cases;
mod charts;
mod daemon;
mod floor;
mod gitops;
mod index;
mod kustomize;
mod ready;
mod release;
mod report;
mod shapes;
mod stacks;
mod targets;
mod timing;
mod tool;
mod trial;
mod tuning;
mod workload;

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use moorline_sandbox::programs::{Program, Store};

use self::tool::Tool;
use crate::binary::Binary;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The cases to run [default: all]
    cases: Vec<Case>,

    /// How often each measurement is taken
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,

    /// The size of the workload; `large` has 10 times as many objects, and `crowded` 50 times
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(5..))]
    objects: u32,

    /// Peers to leave out
    #[arg(long, value_name = "TOOL", value_delimiter = ',')]
    without: Vec<Tool>,

    /// One more kustomization for the case `kustomize`. It should have no remote base
    #[arg(long, value_name = "DIR")]
    kustomization: Option<PathBuf>,

    /// A directory of charts for the cases `charts` and `gitops` [default: the examples]
    #[arg(long, value_name = "DIR")]
    charts: Option<PathBuf>,

    #[command(flatten)]
    release: release::Args,

    #[command(flatten)]
    binary: Binary,
}

#[derive(Clone, Copy, ValueEnum)]
enum Case {
    /// First apply, nothing changed and one object changed, on loopback
    Near,
    /// First apply and nothing changed, at a 20 ms round trip
    Far,
    /// Each choice about the connection beside its alternative, over three links
    Tuning,
    /// Time and peak memory at 10 times the size
    Large,
    /// A 10-object app in an empty cluster and in a full one
    Crowded,
    /// The memory of a diff of 30 changed ConfigMaps of 1 MB
    Heavy,
    /// The processor time of a first apply of 50 and of 450 CRDs, with an object each
    Crds,
    /// From the last object's readiness to the exit
    Ready,
    /// The daemon with a directory of five objects for each of `--objects` namespaces
    Fleet,
    /// The same while no app becomes ready
    Waiting,
    /// The daemon with a tenth of those, over 500 commits
    Soak,
    /// The daemon's requests and watches for each app
    Cost,
    /// Rendering a kustomization of twice `--objects`, and one 10 times as large
    Kustomize,
    /// Rendering each chart in `--charts`
    Charts,
    /// Installing `--chart`, repeating that, and changing one value
    Release,
    /// Finding one chart in an index of 50 MB
    Index,
    /// The controller of template stacks, with claims that have `--objects` children in all
    Stacks,
    /// Previewing and rendering a Flux repository with a tenth of `--objects` releases of `--charts`
    Gitops,
    /// Twenty apps on a tenth of `--objects` targets, at a 20 ms round trip
    Targets,
}

/// What every case needs.
struct Bench {
    rounds: u32,
    objects: usize,
    peers: Vec<Tool>,
    moorline: PathBuf,
    kubectl: PathBuf,
    helm: PathBuf,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let store = Store::from_env();
    let bench = Bench {
        rounds: args.rounds,
        objects: args.objects.try_into()?,
        peers: Tool::PEERS.into_iter().filter(|peer| !args.without.contains(peer)).collect(),
        moorline: args.binary.get()?,
        kubectl: store.fetch(Program::Kubectl).await?,
        helm: store.fetch(Program::Helm4).await?,
    };
    for case in if args.cases.is_empty() { Case::value_variants() } else { &args.cases } {
        let table = match case {
            Case::Near => cases::near(&bench).await?,
            Case::Far => cases::far(&bench).await?,
            Case::Tuning => tuning::run(&bench).await?,
            Case::Large => cases::large(&bench).await?,
            Case::Crowded => cases::crowded(&bench).await?,
            Case::Ready => ready::run(&bench).await?,
            Case::Fleet => daemon::fleet(&bench).await?,
            Case::Waiting => daemon::waiting(&bench).await?,
            Case::Heavy => shapes::heavy(&bench).await?,
            Case::Crds => shapes::crds(&bench).await?,
            Case::Soak => daemon::soak(&bench).await?,
            Case::Cost => daemon::cost(&bench).await?,
            Case::Kustomize => kustomize::run(&bench, args.kustomization.as_deref()).await?,
            Case::Charts => charts::run(&bench, args.charts.as_deref())?,
            Case::Release => release::run(&bench, &args.release).await?,
            Case::Targets => targets::run(&bench).await?,
            Case::Index => index::run(&bench).await?,
            Case::Stacks => stacks::run(&bench).await?,
            Case::Gitops => gitops::run(&bench, args.charts.as_deref())?,
        };
        println!("{table}");
    }
    Ok(())
}
