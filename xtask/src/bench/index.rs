//! Finding one chart in a very large repository, beside `helm template --repo`.

use std::fmt::Write;

use anyhow::Result;
use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use axum::{Router, routing::get};

use super::Bench;
use super::report::{Samples, ratio, table, time};
use super::timing::measure;
use super::tool::Tool;
use crate::binary::{isolated, output, workspace};

const INDEX_BYTES: usize = 50_000_000;
const STEPS: [&str; 2] = ["With an empty cache", "Again"];

pub(super) async fn run(bench: &Bench) -> Result<String> {
    let packed = tempfile::tempdir()?;
    output(
        isolated(&bench.helm, packed.path())
            .arg("package")
            .arg(workspace().join("examples/chart"))
            .arg("-d")
            .arg(packed.path()),
    )?;
    let files = std::fs::read_dir(&packed)?.flatten().map(|entry| entry.path());
    let chart = Bytes::from_iter(files.filter(|file| file.is_file()).flat_map(std::fs::read).flatten());
    let index = Bytes::from(index()?);
    let of_index = async move |headers: HeaderMap| match headers.contains_key("if-none-match") {
        true => Err(StatusCode::NOT_MODIFIED),
        false => Ok(([("etag", "\"1\"")], index)),
    };
    let routes = Router::new().route("/index.yaml", get(of_index)).fallback(async move || chart);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let wanted = ["chart-400", "--version=1.x", &format!("--repo=http://{}", listener.local_addr()?)];
    let server = tokio::spawn(axum::serve(listener, routes).into_future());

    let mut samples = Samples::default();
    for _ in 0..bench.rounds {
        let home = tempfile::tempdir()?;
        for step in STEPS {
            let mut ours = isolated(&bench.moorline, home.path());
            samples.add(
                step,
                Tool::Moorline,
                measure(ours.args(["render", "--helm=4", "--chart"]).args(wanted))?,
            );
            samples.add(
                step,
                Tool::Helm,
                measure(isolated(&bench.helm, home.path()).arg("template").args(wanted))?,
            );
        }
    }
    server.abort();
    let row = |step| {
        let [ours, theirs] = [Tool::Moorline, Tool::Helm].map(|tool| samples.median(step, tool));
        let cells = [
            ("moorline", time(ours)),
            ("Helm 4", time(theirs)),
            ("Helm ÷ moorline", ratio(theirs, ours)),
            ("Memory", samples.peak_memory(step, Tool::Moorline)),
            ("Helm's", samples.peak_memory(step, Tool::Helm)),
        ];
        (step, cells.map(|(heading, cell)| (heading.to_owned(), cell)).into())
    };
    Ok(table("An index of 50 MB", &STEPS.map(row)))
}

/// Charts of 200 versions each, in the layout of `helm repo index`.
fn index() -> Result<String> {
    let (mut index, description) =
        ("apiVersion: v1\nentries:\n".to_owned(), "A chart that does one thing. ".repeat(12));
    for chart in 0.. {
        writeln!(index, "  chart-{chart}:")?;
        for minor in (0..200).rev() {
            writeln!(
                index,
                "  - apiVersion: v2\n    created: \"2026-01-02T03:04:05Z\"\n    description: {description}"
            )?;
            writeln!(index, "    keywords:\n    - one\n    - two\n    name: chart-{chart}")?;
            writeln!(index, "    urls:\n    - chart-{chart}-1.{minor}.0.tgz\n    version: 1.{minor}.0")?;
        }
        if index.len() >= INDEX_BYTES {
            break;
        }
    }
    Ok(index)
}
