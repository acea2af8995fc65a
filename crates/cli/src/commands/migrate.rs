//! `moorline migrate`

use std::{num::NonZeroUsize, time::Duration};

use moorline_engine::{Allow, Options};
use moorline_project::Destination;

use super::Context;
use crate::{
    error::Error,
    exit::Exit,
    flags,
    output::{Text, json, style},
};

const EXAMPLES: &str = "\
Example:
  moorline migrate certificates.cert-manager.io";

/// Rewrite the objects of a CRD in its storage version, so that older versions can be dropped
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The CRD, as PLURAL.GROUP
    crd_name: String,
    /// The time for the whole migration
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = flags::duration)]
    timeout: Duration,
    /// The most requests in flight [default: 32]
    #[arg(long, value_name = "N")]
    concurrency: Option<NonZeroUsize>,
    /// Lift the crd-change guard, which refuses to rewrite objects that would lose fields
    #[arg(long, value_name = "GUARD[=OBJECT]")]
    allow: Vec<Allow>,
    /// The form of the result
    #[arg(short, long, value_name = "FORMAT", default_value = "text", help_heading = "Output")]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<Exit, Error> {
    let Context { console, signals, connection } = context;
    let destination = Destination::new(&signals.unless_stopped(connection.open()).await??, args.concurrency);
    let mut options = Options::default();
    options.timeout = args.timeout;
    options.allow = args.allow;
    let migration = signals.unless_stopped(destination.cluster().migrate(&args.crd_name, &options)).await??;
    match args.output {
        Format::Text => console.out(Text::line(style::PLAIN, migration)),
        Format::Json => console.data(&json::document(&migration)),
    }
    Ok(Exit::Success)
}
