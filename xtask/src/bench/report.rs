//! Medians, ratios and Markdown.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use super::timing::Sample;

/// The samples of each step and contender. A contender is a tool, a size or a cluster.
#[derive(Default)]
pub(super) struct Samples(BTreeMap<(&'static str, String), Vec<Sample>>);

impl Samples {
    pub(super) fn add(&mut self, step: &'static str, contender: impl fmt::Display, sample: Sample) {
        eprintln!("{step}, {contender}: {}", time(Some(sample.time)));
        self.0.entry((step, contender.to_string())).or_default().push(sample);
    }

    pub(super) fn median(&self, step: &'static str, contender: impl fmt::Display) -> Option<Duration> {
        median(self.of(step, contender).map(|sample| sample.time).collect())
    }

    /// The highest of all rounds.
    pub(super) fn peak_memory(&self, step: &'static str, contender: impl fmt::Display) -> String {
        let peak = self.of(step, contender).map(|sample| sample.peak_mib).max();
        peak.map(|mib| format!("{mib} MiB")).unwrap_or_default()
    }

    fn of(&self, step: &'static str, contender: impl fmt::Display) -> impl Iterator<Item = &Sample> {
        self.0.get(&(step, contender.to_string())).into_iter().flatten()
    }
}

pub(super) fn median(mut times: Vec<Duration>) -> Option<Duration> {
    times.sort();
    let (above, below) = (times.get(times.len() / 2)?, times[(times.len() - 1) / 2]);
    Some((*above + below) / 2)
}

pub(super) fn time(time: Option<Duration>) -> String {
    match time {
        Some(time) if time.as_secs() == 0 => format!("{} ms", time.as_millis()),
        Some(time) => format!("{:.2} s", time.as_secs_f64()),
        None => String::new(),
    }
}

pub(super) fn ratio(above: Option<Duration>, below: Option<Duration>) -> String {
    above.zip(below).map(|(above, below)| format!("{:.2}", above.div_duration_f64(below))).unwrap_or_default()
}

/// A Markdown table, from rows of headings and cells. A column with no figure in it is left out.
pub(super) fn table(title: &str, rows: &[(&str, Vec<(String, String)>)]) -> String {
    let headings = rows.first().into_iter().flat_map(|(_, cells)| cells).map(|(heading, _)| heading);
    let filled = |column: &usize| rows.iter().any(|(_, cells)| !cells[*column].1.is_empty());
    let columns: Vec<_> = headings.enumerate().filter(|(column, _)| filled(column)).collect();
    let line = |first: &str, rest: Vec<&str>| format!("| {first} | {} |\n", rest.join(" | "));

    let mut text = line(title, columns.iter().map(|(_, heading)| heading.as_str()).collect());
    text += &format!("|---|{}\n", "--:|".repeat(columns.len()));
    for (name, cells) in rows {
        text += &line(name, columns.iter().map(|(column, _)| cells[*column].1.as_str()).collect());
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_is_the_middle() {
        let of = |times: &[u64]| median(times.iter().copied().map(Duration::from_millis).collect());
        assert_eq!(
            [of(&[]), of(&[9, 1, 2]), of(&[9000, 1000, 2000, 3000])].map(time),
            ["", "2 ms", "2.50 s"]
        );
    }

    #[test]
    fn an_empty_column_is_left_out() {
        let cells = |row: [&str; 3]| {
            ["a", "b", "c"].into_iter().zip(row).map(|(h, c)| (h.into(), c.into())).collect()
        };
        let text = table("Case", &[("x", cells(["1", "", ""])), ("y", cells(["2", "", "3"]))]);
        assert_eq!(text, "| Case | a | c |\n|---|--:|--:|\n| x | 1 |  |\n| y | 2 | 3 |\n");
    }
}
