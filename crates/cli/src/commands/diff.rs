//! `moorline diff`

use moorline_engine::DryRun;
use moorline_project::Goal;

use super::Context;
use crate::{exit::Exit, flags::ChangeFlags, follow};

const EXAMPLES: &str = "\
Examples:
  moorline diff -f deploy/ --app shop
  moorline diff --project moorline.yaml -o markdown > comment.md

It exits 0 if nothing would change, 1 if something would, and otherwise as apply would.";

/// Show what apply would change, field by field, and write nothing
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    change: ChangeFlags,
}

pub(crate) async fn run(Args { change }: Args, context: &Context) -> Exit {
    let apps = change.spec().and_then(|spec| change.apps.resolve_with(spec, &change.input, context)).map(
        |mut apps| {
            apps.settings.options.diff = true;
            apps
        },
    );
    follow::perform(context, Goal::Preview(DryRun::Server), &change.run, apps).await
}
