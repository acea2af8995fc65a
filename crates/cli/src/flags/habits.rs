//! What to write in place of what kubectl, Helm and kapp take.

use clap::error::{ContextKind, ErrorKind};

use crate::error::Error;

/// Advice for an argument that is known from another tool. clap's own would be the flag with the nearest
/// spelling, which for `--prune` is `--no-prune`.
pub(crate) fn explain(error: &clap::Error) -> Option<Error> {
    let argument =
        error.get(ContextKind::InvalidArg).filter(|_| error.kind() == ErrorKind::UnknownArgument)?;
    let argument = argument.to_string();
    let advice = match argument.as_str() {
        "--prune" => "leave it out: apply prunes unless you give --no-prune",
        "--wait" => "leave it out: apply and delete wait by default",
        "-R" | "--recursive" => "leave it out: a directory is always read with its subdirectories",
        "--server-side" | "--force-conflicts" => {
            "leave it out: every apply is server-side, and takes back the fields that the manifests set"
        }
        "--force" => "a refusal names the --allow that lifts it, and --yes skips the question",
        "--atomic" | "--rollback-on-failure" => "there is no rollback; to go back, apply the older manifests",
        "-a" => "name the app with --app NAME",
        "client" | "server" => "join it to its flag, as in --dry-run=server",
        _ => return None,
    };
    Some(Error::usage(format!("unexpected argument '{argument}'")).help(advice))
}
