//! Benchmarks, conformance runs and packaging. Run it as `cargo xtask`.

#![allow(clippy::print_stdout, clippy::print_stderr, reason = "tables go to stdout, and progress to stderr")]

mod bench;
mod bench_stacks;
mod binary;
mod conformance;
mod dist;

use clap::Parser;

/// Development tasks for moorline.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Time `moorline apply` against kubectl, Helm and the floor
    Bench(bench::Args),
    /// Time `moorline render` against kustomize
    BenchKustomize(bench::kustomize::Args),
    /// Pack the binary, completions and man pages into a release archive
    Dist(dist::Args),
    /// Time the controller of template stacks against bare runs of Helm
    BenchStacks(bench_stacks::Args),
    /// Compare rendering with the tools that it imitates
    Conformance(conformance::Args),
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Bench(args) => bench::run(args).await,
        Task::BenchKustomize(args) => bench::kustomize::run(args).await,
        Task::Dist(args) => dist::run(args),
        Task::BenchStacks(args) => bench_stacks::run(args).await,
        Task::Conformance(args) => conformance::run(&args).await,
    }
}
