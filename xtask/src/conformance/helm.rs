//! Renders charts in process and with the real Helm, and compares the objects.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use moorline_manifest::parallel;
use moorline_sandbox::programs::{Program, Store};
use serde_json::Value;

use super::compare::{self, Verdict, objects};
use crate::binary::workspace;

/// Compares every chart in or below `corpus`, or else those of the examples, as Helm 4 and as Helm 3.
pub(super) async fn run(args: &compare::Args, corpus: Option<&Path>) -> Result<()> {
    let (moorline, home) = (&args.binary.get()?, tempfile::tempdir()?);
    let renderings = renderings(&corpus.map_or_else(|| workspace().join("examples"), Path::to_owned))?;
    let mut outcomes = Vec::new();
    for (major, program) in [("4", Program::Helm4), ("3", Program::Helm3)] {
        let helm = Store::from_env().fetch(program).await?;
        args.check(&helm)?;
        let verdicts = parallel::map(&renderings, |(chart, values)| {
            let render = |program: &Path, arguments: &[&str]| {
                let mut command = args.command(program);
                command.env("HOME", home.path()).env("KUBECONFIG", home.path().join("none"));
                command.env("MOORLINE_HELM", "builtin").args(arguments).arg(chart);
                objects(command.args(values.iter().flat_map(|file| [Path::new("--values"), file])))
            };
            let by_helm = || render(&helm, &["template", "--include-crds", "release-name"]);
            let mut ours = render(moorline, &["render", "--raw", "--helm", major, "-f"]);
            let mut theirs = by_helm();
            if let (Ok(ours), Ok(theirs)) = (&mut ours, &mut theirs)
                && ours != theirs
            {
                // What differs between two runs of Helm itself is made up. A second apart, so is the time.
                std::thread::sleep(std::time::Duration::from_secs(1));
                for ((ours, theirs), again) in ours.iter_mut().zip(theirs).zip(by_helm().unwrap_or_default())
                {
                    blank_made_up(ours, theirs, &again);
                }
            }
            Verdict::of(ours, theirs)
        });
        let names = renderings.iter().map(|(chart, values)| values.as_ref().unwrap_or(chart).as_path());
        outcomes.push(compare::report(&format!("Renderings, as Helm {major}"), names.zip(verdicts)));
    }
    outcomes.into_iter().collect()
}

/// The outermost charts in or below a directory.
pub(crate) fn charts(top: &Path) -> Result<Vec<PathBuf>> {
    let mut charts = Vec::new();
    let mut entries = walkdir::WalkDir::new(std::path::absolute(top)?).sort_by_file_name().into_iter();
    while let Some(entry) = entries.next().transpose()? {
        if entry.file_type().is_dir() && entry.path().join("Chart.yaml").exists() {
            charts.push(entry.into_path());
            entries.skip_current_dir();
        }
    }
    ensure!(!charts.is_empty(), "{} holds no chart", top.display());
    Ok(charts)
}

/// Each chart with its defaults, and with each file of values in its `ci/`.
fn renderings(top: &Path) -> Result<Vec<(PathBuf, Option<PathBuf>)>> {
    let mut all = Vec::new();
    for chart in charts(top)? {
        all.extend(
            [None].into_iter().chain(sample_values(&chart).map(Some)).map(|values| (chart.clone(), values)),
        );
    }
    Ok(all)
}

/// The files of values in a chart's `ci/`.
pub(super) fn sample_values(chart: &Path) -> impl Iterator<Item = PathBuf> {
    let files =
        walkdir::WalkDir::new(chart.join("ci")).max_depth(1).sort_by_file_name().into_iter().flatten();
    files.map(walkdir::DirEntry::into_path).filter(|file| file.extension().is_some_and(|it| it == "yaml"))
}

/// Makes the two equal wherever Helm's result differs from its own second one, if ours has a value there too.
fn blank_made_up(ours: &mut Value, theirs: &mut Value, again: &Value) {
    match (ours, theirs) {
        (_, theirs) if theirs == again => {}
        (Value::Object(ours), Value::Object(theirs)) => {
            for (key, theirs) in theirs {
                ours.get_mut(key).into_iter().for_each(|ours| blank_made_up(ours, theirs, &again[key]));
            }
        }
        (Value::Array(ours), Value::Array(theirs)) => {
            for (index, (ours, theirs)) in ours.iter_mut().zip(theirs).enumerate() {
                blank_made_up(ours, theirs, &again[index]);
            }
        }
        (ours, theirs) if !ours.is_null() => ours.clone_from(theirs),
        _ => {}
    }
}
