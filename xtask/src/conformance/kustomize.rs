//! Builds kustomizations in process and with the real kustomize, and compares the objects.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use moorline_manifest::{Origin, Reader, parallel};
use moorline_sandbox::programs::{Program, Store};
use serde_json::Value;

use crate::binary::{Binary, output, workspace};

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const EQUAL: &str = "equal";
const REJECTED: &str = "rejected by both";

#[derive(clap::Args)]
#[group(id = "kustomize")]
pub(super) struct Args {
    /// Let kustomizations fetch remote bases. Otherwise they are built under `unshare`, with no network
    #[arg(long)]
    online: bool,
    #[command(flatten)]
    binary: Binary,
}

/// Compares every kustomization in or below `corpus`, or else those of the examples.
pub(super) async fn run(args: &Args, corpus: Option<&Path>) -> Result<()> {
    let (moorline, online) = (&args.binary.get()?, args.online);
    let top = &corpus.map_or_else(|| workspace().join("examples"), Path::to_owned);
    let kustomize = Store::from_env().fetch(Program::Kustomize).await?;
    let command = |program: &Path| {
        let mut command = Command::new(if online { program } else { Path::new("unshare") });
        if !online {
            command.args(["--map-root-user", "--net"]).arg(program);
        }
        command
    };
    output(command(&kustomize).arg("version")).context("cannot cut off the network; see --online")?;

    let mut directories = BTreeSet::new();
    for entry in walkdir::WalkDir::new(std::path::absolute(top)?) {
        let entry = entry?;
        if FILE_NAMES.iter().any(|name| entry.file_name() == *name) {
            directories.insert(entry.path().with_file_name(""));
        }
    }
    let directories: Vec<_> = directories.into_iter().collect();
    ensure!(!directories.is_empty(), "{} holds no kustomization", top.display());

    let verdicts = parallel::map(&directories, |directory| {
        let theirs = objects(command(&kustomize).arg("build").arg(directory));
        let ours = objects(
            command(moorline)
                .env("MOORLINE_KUSTOMIZE", "builtin")
                .args(["render", "--raw", "-k"])
                .arg(directory),
        );
        match (ours, theirs) {
            (Ok(ours), Ok(theirs)) if ours == theirs => (EQUAL, String::new()),
            (Ok(ours), Ok(theirs)) => ("different", first_difference(&ours, &theirs)),
            (Err(_), Err(_)) => (REJECTED, String::new()),
            (Err(error), Ok(_)) => ("built only by kustomize", error.to_string()),
            (Ok(_), Err(error)) => ("built only by moorline", error.to_string()),
        }
    });
    let mut counts = BTreeMap::<_, usize>::new();
    for (directory, (verdict, detail)) in directories.iter().zip(verdicts) {
        if verdict != EQUAL {
            eprintln!("{verdict}: {} {detail}", directory.display());
        }
        *counts.entry(verdict).or_default() += 1;
    }
    println!("| Kustomizations | Count |\n|---|--:|");
    counts.iter().for_each(|(verdict, count)| println!("| {verdict} | {count} |"));
    ensure!(counts.keys().all(|verdict| [EQUAL, REJECTED].contains(verdict)), "the builds do not all agree");
    Ok(())
}

/// The objects that a command prints, in their order.
fn objects(command: &mut Command) -> Result<Vec<Value>> {
    let objects = Reader::new().objects(output(command)?, &Origin::new("the output")).into_result()?;
    Ok(objects.into_iter().map(|object| object.into_value()).collect())
}

fn first_difference(ours: &[Value], theirs: &[Value]) -> String {
    match ours.iter().zip(theirs).find(|(ours, theirs)| ours != theirs) {
        Some((_, theirs)) => format!("at the {} {}", theirs["kind"], theirs["metadata"]["name"]),
        None => format!("with {} objects for {}", ours.len(), theirs.len()),
    }
}
