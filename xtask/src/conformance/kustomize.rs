//! Builds kustomizations in process and with the real kustomize, and compares the objects.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};
use moorline_manifest::parallel;
use moorline_sandbox::programs::{Program, Store};

use super::compare::{self, Verdict, objects};
use crate::binary::workspace;

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// Compares every kustomization in or below `corpus`, or else those of the examples.
pub(super) async fn run(args: &compare::Args, corpus: Option<&Path>) -> Result<()> {
    let moorline = &args.binary.get()?;
    let top = &corpus.map_or_else(|| workspace().join("examples"), Path::to_owned);
    let kustomize = Store::from_env().fetch(Program::Kustomize).await?;
    args.check(&kustomize)?;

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
        let theirs = objects(args.command(&kustomize).arg("build").arg(directory));
        let ours = objects(
            args.command(moorline)
                .env("MOORLINE_KUSTOMIZE", "builtin")
                .args(["render", "--raw", "-k"])
                .arg(directory),
        );
        Verdict::of(ours, theirs)
    });
    compare::report("Kustomizations", directories.iter().map(AsRef::as_ref).zip(verdicts))
}
