//! Compares what moorline renders with what the original tools do.

mod jinja;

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
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    Jinja,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    if args.part.is_none_or(|part| part == Part::Jinja) {
        jinja::run(&args.jinja, args.corpus.as_deref())?;
    }
    Ok(())
}
