//! What to write in place of what kubectl, Helm and kapp take.

use clap::error::{ContextKind, ErrorKind};

use crate::error::Error;

/// Advice for a word that is known from another tool. clap's own would be the nearest spelling, which for
/// `--prune` is `--no-prune`.
pub(crate) fn explain(error: &clap::Error) -> Option<Error> {
    let (complaint, word, advise): (_, _, fn(&str) -> _) = match error.kind() {
        ErrorKind::UnknownArgument => ("unexpected argument", ContextKind::InvalidArg, for_argument),
        ErrorKind::InvalidSubcommand if !names_a_command() => {
            ("unknown command", ContextKind::InvalidSubcommand, for_command)
        }
        _ => return None,
    };
    let word = error.get(word)?.to_string();
    Some(Error::usage(format!("{complaint} '{word}'")).help(advise(&word)?))
}

/// Whether the unknown word stands under a command, as in `sandbox create`, where the advice would be wrong.
fn names_a_command() -> bool {
    let matches = crate::command().ignore_errors(true).try_get_matches();
    matches.is_ok_and(|matches| matches.subcommand().is_some())
}

fn for_argument(argument: &str) -> Option<&'static str> {
    Some(match argument {
        "--prune" => "apply prunes unless you give --no-prune",
        "--wait" => "apply and delete wait by default; to apply without waiting, give --no-wait",
        "-R" | "--recursive" => "leave it out: a directory is always read with its subdirectories",
        "--server-side" | "--force-conflicts" => {
            "leave it out: every apply is server-side, and takes back the fields that the manifests set"
        }
        "-l" | "--selector" => "pruning needs no selector; to leave objects out of the input, use --exclude",
        "-f" | "--filename" | "-k" | "--kustomize" => {
            "this command takes no manifests, and delete removes a whole app; to remove some objects, apply without them"
        }
        "--force" => "a refusal names the --allow that lifts it, and --yes skips the question",
        "--atomic" => "apply takes --rollback-on-failure",
        "--history-max" => "apply takes --history N",
        "--to-revision" => "rollback takes --to N",
        "-a" => "name the app with --app NAME",
        "client" | "server" => "join it to its flag, as in --dry-run=server",
        _ => return None,
    })
}

fn for_command(command: &str) -> Option<&'static str> {
    Some(match command {
        "create" | "deploy" | "install" | "upgrade" => "use `moorline apply -f PATH --app NAME`",
        "plan" => "use `moorline diff -f PATH --app NAME`",
        "build" | "template" => "use `moorline render -f PATH`",
        "get" | "inspect" => {
            "`moorline list` shows the apps, and `moorline status --app NAME` the objects of one"
        }
        "uninstall" => "use `moorline delete --app NAME`",
        "suspend" => "use `moorline pause --app NAME`",
        "version" => "use `moorline --version`",
        _ => return None,
    })
}
