//! Running moorline and the program that it stands in for, and comparing their objects.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use moorline_manifest::{Origin, Reader, pointer_token};
use serde_json::Value;

use crate::binary::{Binary, output};

const EQUAL: &str = "equal";
const REJECTED: &str = "rejected by both";

#[derive(clap::Args)]
#[group(id = "compare")]
pub(super) struct Args {
    /// Let kustomizations and Helm fetch what they name. Otherwise all is run under `unshare`, with no network
    #[arg(long)]
    pub(super) online: bool,
    #[command(flatten)]
    pub(super) binary: Binary,
}

impl Args {
    pub(super) fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(if self.online { program } else { Path::new("unshare") });
        if !self.online {
            command.args(["--map-root-user", "--net"]).arg(program);
        }
        command
    }

    /// Otherwise every input would be rejected by both.
    pub(super) fn check(&self, program: &Path) -> Result<()> {
        output(self.command(program).arg("version"))
            .map(drop)
            .context("cannot cut off the network; see --online")
    }
}

/// The objects that a command prints, in their order.
pub(super) fn objects(command: &mut Command) -> Result<Vec<Value>> {
    let objects = Reader::new().last_key_wins(true).objects(output(command)?, &Origin::new("the output"));
    Ok(objects.into_result()?.into_iter().map(|object| object.into_value()).collect())
}

/// How two results compare, and what there is to say of that.
pub(super) struct Verdict(&'static str, String);

impl Verdict {
    pub(super) fn of_check(check: Result<()>) -> Self {
        check.map_or_else(|error| Self("different", format!("{error:#}")), |()| Self(EQUAL, String::new()))
    }

    pub(super) fn of(ours: Result<Vec<Value>>, theirs: Result<Vec<Value>>) -> Self {
        match (ours, theirs) {
            (Ok(ours), Ok(theirs)) if ours == theirs => Self(EQUAL, String::new()),
            (Ok(ours), Ok(theirs)) => Self("different", first_difference(&ours, &theirs)),
            (Err(_), Err(_)) => Self(REJECTED, String::new()),
            (Err(error), Ok(_)) => Self("built only by the program", error.to_string()),
            (Ok(_), Err(error)) => Self("built only by moorline", error.to_string()),
        }
    }
}

fn first_difference(ours: &[Value], theirs: &[Value]) -> String {
    match ours.iter().zip(theirs).find(|(ours, theirs)| ours != theirs) {
        Some((ours, theirs)) => {
            format!(
                "in the {} {}, at {}",
                theirs["kind"],
                theirs["metadata"]["name"],
                pointer_to_difference(ours, theirs)
            )
        }
        None => format!("with {} objects for {}", ours.len(), theirs.len()),
    }
}

fn pointer_to_difference(ours: &Value, theirs: &Value) -> String {
    let keys = theirs.as_object().into_iter().flatten().map(|(key, _)| format!("/{}", pointer_token(key)));
    let mut steps = keys.chain((0..theirs.as_array().map_or(0, Vec::len)).map(|index| format!("/{index}")));
    let Some(step) = steps.find(|step| ours.pointer(step) != theirs.pointer(step)) else {
        return String::new();
    };
    let [ours, theirs] = [ours, theirs].map(|value| value.pointer(&step).unwrap_or(&Value::Null));
    step + &pointer_to_difference(ours, theirs)
}

/// Prints a table of the verdicts, and fails unless all agree.
pub(super) fn report<'a>(title: &str, verdicts: impl Iterator<Item = (&'a Path, Verdict)>) -> Result<()> {
    let mut counts = BTreeMap::<_, usize>::new();
    for (input, Verdict(verdict, detail)) in verdicts {
        if verdict != EQUAL {
            eprintln!("{verdict}: {} {detail}", input.display());
        }
        *counts.entry(verdict).or_default() += 1;
    }
    println!("| {title} | Count |\n|---|--:|");
    counts.iter().for_each(|(verdict, count)| println!("| {verdict} | {count} |"));
    ensure!(counts.keys().all(|verdict| [EQUAL, REJECTED].contains(verdict)), "the results do not all agree");
    Ok(())
}
