//! `moorline apply`

use moorline_project::Goal;

use super::Context;
use crate::{
    exit::Exit,
    flags::{ChangeFlags, DryRunFlag},
    follow,
    output::question,
};

const EXAMPLES: &str = "\
Examples:
  moorline apply -f deploy/ --app shop
  moorline apply -k overlays/prod --app shop --context prod --timeout 15m
  moorline apply --project moorline.yaml --dry-run=server";

/// Apply the manifests, wait until they are ready, and prune what has left them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    change: ChangeFlags,
    #[command(flatten)]
    dry_run: DryRunFlag,
}

pub(crate) async fn run(Args { change, dry_run }: Args, context: &Context) -> Exit {
    let goal = dry_run.get().map_or(Goal::Apply, Goal::Preview);
    let apps = change.spec().and_then(|spec| change.apps.resolve_with(spec, &change.input, context)).map(
        |mut apps| {
            apps.settings.options.ask = goal.writes() && !change.guards.yes && question::can_ask();
            apps
        },
    );
    follow::perform(context, goal, &change.run, apps).await
}
