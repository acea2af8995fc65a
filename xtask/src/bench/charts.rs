//! `moorline render` beside `helm template`, each as a whole process.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::Bench;
use super::report::{median, ratio, table, time};
use super::timing::measure;
use crate::binary::{isolated, workspace};
use crate::conformance::charts;

pub(super) fn run(bench: &Bench, given: Option<&Path>) -> Result<String> {
    let (home, mut rows) = (tempfile::tempdir()?, Vec::new());
    for chart in charts(given.unwrap_or(&workspace().join("examples")))? {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..bench.rounds {
            let mut render = isolated(&bench.moorline, home.path());
            render.env("MOORLINE_HELM", "builtin").args(["render", "--raw", "--helm=4", "-f"]);
            let mut template = isolated(&bench.helm, home.path());
            template.args(["template", "--include-crds"]);
            let (one, other) = (measure(render.arg(&chart))?, measure(template.arg(&chart))?);
            let count = |text: &str| text.lines().filter(|line| line.starts_with("kind: ")).count();
            ensure!(
                count(&one.stdout) == count(&other.stdout),
                "{}: the numbers of objects differ",
                chart.display()
            );
            ours.push(one.time);
            theirs.push(other.time);
        }
        let name = chart.file_name().unwrap_or_default().to_string_lossy().into_owned();
        rows.push((name, median(ours).unwrap_or_default(), median(theirs).unwrap_or_default()));
    }
    let speed = |(_, ours, theirs): &(String, Duration, Duration)| theirs.div_duration_f64(*ours);
    rows.sort_by(|a, b| speed(a).total_cmp(&speed(b)));
    // Of an even number, the worse of the two in the middle.
    rows.extend(
        rows.get((rows.len() - 1) / 2)
            .map(|(_, ours, theirs)| ("The median chart".to_owned(), *ours, *theirs)),
    );
    let cells = |ours, theirs| {
        let cells =
            [("moorline", time(ours)), ("Helm 4", time(theirs)), ("Helm ÷ moorline", ratio(theirs, ours))];
        cells.map(|(heading, cell)| (heading.to_owned(), cell)).into()
    };
    Ok(table(
        "Chart",
        &Vec::from_iter(rows.iter().map(|(name, ours, theirs)| (&**name, cells(Some(*ours), Some(*theirs))))),
    ))
}
