//! `moorline stack run`

use std::{net::SocketAddr, num::NonZeroUsize, time::Duration};

use moorline_project::Destination;
use moorline_stacks::{Controller, ControllerError, Settings};

use super::{Context, ImageFlags};
use crate::{error::Error, flags};

const EXAMPLES: &str = "\
Examples:
  moorline stack run
  moorline stack run --listen 0.0.0.0:8081 --log-format json";

/// Serve the claims of every installed stack, until stopped
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The address of /metrics, /healthz and /readyz
    #[arg(long, value_name = "ADDR", default_value_t = Settings::default().listen)]
    listen: SocketAddr,
    /// The namespace of the claims' inventories and of the Lease
    #[arg(long, value_name = "NAMESPACE", default_value = "moorline")]
    inventory_namespace: String,
    /// Serve only the StackDefinitions in this namespace
    #[arg(long, value_name = "NAMESPACE")]
    definitions_namespace: Option<String>,
    /// Work without holding the Lease
    #[arg(long)]
    no_leader_election: bool,
    /// How many claims of one type are rendered and applied at once
    #[arg(long, value_name = "N", default_value = "8")]
    workers: NonZeroUsize,
    #[command(flatten)]
    concurrency: flags::ConcurrencyFlag,
    /// The time for one run of a claim, after which another begins
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = flags::duration)]
    timeout: Duration,
    /// How often a settled claim is looked at, and an image's tag is resolved again
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = flags::duration)]
    resync: Duration,
    #[command(flatten)]
    images: ImageFlags,
}

pub(super) async fn run(args: Args, context: &Context) -> Result<(), Error> {
    let mut settings = Settings::default();
    settings.listen = args.listen;
    settings.inventory_namespace = args.inventory_namespace;
    settings.definitions_namespace = args.definitions_namespace;
    settings.leader_election = !args.no_leader_election;
    settings.workers = args.workers.get();
    settings.timeout = args.timeout;
    settings.resync = args.resync;
    settings.images = args.images.into();
    let connection = context.signals.unless_stopped(context.connection.open()).await??;
    let cluster = Destination::new(&connection, args.concurrency.get()).cluster().clone();
    Ok(Controller::bind(cluster, settings).await?.run(context.signals.token()).await?)
}

impl From<ControllerError> for Error {
    fn from(error: ControllerError) -> Self {
        match error {
            ControllerError::Namespace(_) => Self::usage(error),
            ControllerError::Listen { .. } => {
                Self::aborted(error).help("choose another address with --listen")
            }
            _ => Self::aborted(error),
        }
    }
}
