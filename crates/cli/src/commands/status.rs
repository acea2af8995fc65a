//! `moorline status`

use moorline_project::{Goal, Spec};

use super::Context;
use crate::{
    exit::Exit,
    flags::{AppFlags, ReadinessFlags, RunFlags},
    follow,
};

const EXAMPLES: &str = "\
Examples:
  moorline status --app shop
  moorline status --project moorline.yaml --wait --timeout 20m

It exits 0 if everything is ready, and 1 if not.";

/// Show whether each object of an app is ready, and if not, why
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "moorline status [OPTIONS] <--app <NAME>|--project <FILE>>")]
pub(crate) struct Args {
    #[command(flatten)]
    apps: AppFlags,
    /// Wait until everything is ready, something has failed, or the time is up
    #[arg(long, help_heading = "Run")]
    wait: bool,
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    readiness: ReadinessFlags,
}

pub(crate) async fn run(args: Args, context: &Context) -> Exit {
    let mut spec = Spec::default();
    spec.wait = Some(args.wait);
    args.run.fill(&mut spec);
    let apps = args.readiness.fill(&mut spec).and_then(|()| args.apps.resolve(spec, context));
    follow::perform(context, Goal::Status, &args.run, apps).await
}
