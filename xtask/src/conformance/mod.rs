//! Compares what moorline renders with what the original tools do.

mod jinja;
mod kustomize;

use std::path::PathBuf;

use anyhow::Result;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Compare only this part
    part: Option<Part>,
    /// A directory of further inputs, beside the project's own cases
    #[arg(long, value_name = "DIR")]
    corpus: Option<PathBuf>,
    #[command(flatten)]
    jinja: jinja::Args,
    #[command(flatten)]
    kustomize: kustomize::Args,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    Jinja,
    Kustomize,
}

pub(crate) async fn run(args: &Args) -> Result<()> {
    if args.part.is_none_or(|part| part == Part::Jinja) {
        jinja::run(&args.jinja, args.corpus.as_deref())?;
    }
    if args.part.is_none_or(|part| part == Part::Kustomize) {
        kustomize::run(&args.kustomize, args.corpus.as_deref()).await?;
    }
    Ok(())
}
