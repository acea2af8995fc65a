//! `moorline completions`

use clap_complete::Shell;

use super::Context;
use crate::exit::Exit;

const EXAMPLES: &str = "\
Examples:
  source <(moorline completions bash)
  moorline completions fish > ~/.config/fish/completions/moorline.fish";

/// Print a script that completes commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The shell
    shell: Shell,
}

pub(crate) fn run(args: &Args, context: &Context) -> Exit {
    // The generator panics if a write fails, as one to a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut crate::command(), "moorline", &mut script);
    context.console.data(&String::from_utf8_lossy(&script));
    Exit::Success
}
