//! Each of moorline's choices about the connection, beside its alternative.

use std::path::Path;
use std::process::Command;
use std::{fmt, fs};

use anyhow::Result;
use serde_json::Value;

use super::Bench;
use super::report::{Samples, table, time};
use super::tool::Tool;
use super::trial::{FIRST, Link, Trial, UNCHANGED};

/// Each differs from the default in one way.
#[derive(Clone, Copy)]
pub(super) enum Tuning {
    Default,
    Concurrency(usize),
    Http1,
    Uncompressed,
}

impl Tuning {
    const ALL: [Self; 5] =
        [Self::Default, Self::Concurrency(32), Self::Concurrency(128), Self::Http1, Self::Uncompressed];

    pub(super) fn edit_command(self, moorline: &mut Command) {
        match self {
            Self::Concurrency(requests) => moorline.arg(format!("--concurrency={requests}")),
            Self::Http1 => moorline.env("DISABLE_HTTP2", "1"),
            Self::Default | Self::Uncompressed => moorline,
        };
    }

    pub(super) fn edit_kubeconfig(self, path: &Path) -> Result<()> {
        if let Self::Uncompressed = self {
            let mut kubeconfig: Value = serde_json::from_slice(&fs::read(path)?)?;
            kubeconfig["clusters"][0]["cluster"]["disable-compression"] = true.into();
            fs::write(path, kubeconfig.to_string())?;
        }
        Ok(())
    }
}

impl fmt::Display for Tuning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => f.write_str("Default"),
            Self::Concurrency(requests) => write!(f, "{requests} in flight"),
            Self::Http1 => f.write_str("HTTP/1.1"),
            Self::Uncompressed => f.write_str("No gzip"),
        }
    }
}

pub(super) async fn run(bench: &Bench) -> Result<String> {
    let (steps, mut tables) = ([FIRST, UNCHANGED], Vec::new());
    for link in [Link::Loopback, Link::Far, Link::Overseas] {
        let mut samples = Samples::default();
        for _ in 0..bench.rounds {
            for tuning in Tuning::ALL {
                let trial = Trial { tool: Tool::Moorline, size: bench.objects, link, tuning, steps: &steps };
                trial.run(bench, &tuning.to_string(), &mut samples).await?;
            }
        }
        let cells = |step| Tuning::ALL.map(|tuning| (tuning.to_string(), time(samples.median(step, tuning))));
        let title = format!("{} objects, {link}", bench.objects);
        tables.push(table(&title, &steps.map(|step| (step, cells(step).into()))));
    }
    Ok(tables.join("\n"))
}
