//! Asking before a plan that deletes.

use std::io::{self, IsTerminal};

use moorline_engine::{Action, Plan};
use moorline_project::Subject;

use super::{Console, Text, style};

/// Whether there is someone to see a question and to answer it.
pub(crate) fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Names what would be deleted, and reads the answer. Anything but a yes is a no.
pub(crate) async fn ask(console: &Console, subject: &Subject, plan: &Plan) -> bool {
    let replaced = plan.steps.iter().filter(|step| step.action == Action::Replace);
    let doomed = (plan.pruned().map(ToString::to_string))
        .chain(replaced.map(|step| format!("{}, to make it again", step.object)));

    let mut text = Text::line(style::STRONG, format_args!("This deletes from {subject}:"));
    for object in doomed {
        text.styled(style::BAD, format_args!("  {object}")).end();
    }
    text.styled(style::STRONG, "Go on? [y/N] ");
    console.err(text);

    let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await;
    matches!(answer, Ok(Some(Ok(answer))) if ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}
