//! `moorline render` beside `kustomize build`, each as a whole process.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use moorline_sandbox::programs::{Program, Store};

use super::Bench;
use super::report::{self, Samples};
use super::timing::measure;
use super::workload::Workload;
use crate::binary::isolated;

const SMALL: &str = "Prefix and selector labels";
const LARGE: &str = "The same, 10 times the objects";
const GIVEN: &str = "The given kustomization";

pub(super) async fn run(bench: &Bench, given: Option<&Path>) -> Result<String> {
    let (size, kustomize) = (2 * bench.objects, Store::from_env().fetch(Program::Kustomize).await?);
    let (small, large) = (workload(size)?, workload(10 * size)?);
    let mut cases = vec![(SMALL, small.manifests()), (LARGE, large.manifests())];
    cases.extend(given.map(|directory| (GIVEN, directory.to_owned())));

    let (home, mut samples) = (tempfile::tempdir()?, Samples::default());
    for _ in 0..bench.rounds {
        for (case, directory) in &cases {
            let mut render = isolated(&bench.moorline, home.path());
            let ours = measure(
                render.env("MOORLINE_KUSTOMIZE", "builtin").args(["render", "--raw", "-k"]).arg(directory),
            )?;
            // The program's time grows with the square of the size, and would be many minutes there.
            if *case != LARGE {
                let theirs = measure(isolated(&kustomize, home.path()).arg("build").arg(directory))?;
                let count = |text: &str| text.lines().filter(|line| line.starts_with("kind: ")).count();
                ensure!(
                    count(&ours.stdout) == count(&theirs.stdout),
                    "{case}: the numbers of objects differ"
                );
                samples.add(case, "kustomize", theirs);
            }
            samples.add(case, "moorline", ours);
        }
    }

    let row = |&(case, _): &(&'static str, PathBuf)| {
        let (ours, theirs) = (samples.median(case, "moorline"), samples.median(case, "kustomize"));
        let cells = [
            ("moorline", report::time(ours)),
            ("kustomize", report::time(theirs)),
            ("kustomize ÷ moorline", report::ratio(theirs, ours)),
            (
                "÷ the first row",
                report::ratio(ours, samples.median(SMALL, "moorline").filter(|_| case == LARGE)),
            ),
            ("Memory", samples.peak_memory(case, "moorline")),
        ];
        (case, cells.map(|(heading, cell)| (heading.to_owned(), cell)).into())
    };
    Ok(report::table(&format!("{size} objects"), &cases.iter().map(row).collect::<Vec<_>>()))
}

fn workload(size: usize) -> Result<Workload> {
    let workload = Workload::new("bench", size)?;
    workload.write()?;
    write_kustomization(&workload.manifests())?;
    Ok(workload)
}

fn write_kustomization(directory: &Path) -> Result<()> {
    let mut text =
        "namePrefix: prod-\nlabels:\n- pairs: {env: prod}\n  includeSelectors: true\nresources:\n".to_owned();
    for entry in fs::read_dir(directory)? {
        text += &format!("- {}\n", entry?.file_name().display());
    }
    Ok(fs::write(directory.join("kustomization.yaml"), text)?)
}
