//! `moorline diff`

use std::{fs, path::PathBuf, sync::Arc};

use moorline_engine::DryRun;
use moorline_project::{Goal, Outcome, SavedPlans};

use super::Context;
use crate::{error::Error, exit::Exit, flags::ChangeFlags, follow, output::json};

const EXAMPLES: &str = "\
Examples:
  moorline diff -f deploy/ --app shop
  moorline diff --project moorline.yaml -o markdown > comment.md
  moorline diff -f deploy/ --app shop --out plan.json

It exits 0 if nothing would change, 1 if something would, and otherwise as apply would.";

/// Show what apply would change, field by field, and write nothing
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    change: ChangeFlags,
    /// Save the plan, for `apply --plan`; it holds no manifest and no secret
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    out: Option<PathBuf>,
}

pub(crate) async fn run(Args { change, out }: Args, context: &Context) -> Exit {
    let apps = change.spec().and_then(|spec| change.apps.resolve_with(spec, &change.input, context)).map(
        |mut apps| {
            (apps.settings.options.diff, apps.settings.options.saves_plan) = (true, out.is_some());
            apps.settings.render.skip.extend(out.iter().flat_map(std::path::absolute));
            apps
        },
    );
    let save = |outcomes: &[Arc<Outcome>]| {
        let Some(file) = out.filter(|_| outcomes.iter().all(|outcome| outcome.succeeded())) else {
            return Ok(());
        };
        fs::write(&file, json::document(&SavedPlans::of(outcomes)?))
            .map_err(|error| Error::usage(format!("cannot write {}: {error}", file.display())))
    };
    follow::perform_and(context, Goal::Preview(DryRun::Server), &change.run, apps, save).await
}
