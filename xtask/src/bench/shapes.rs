//! Apps of an unusual shape: a few huge objects, or hundreds of kinds.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::Bench;
use super::report::{median, ratio, table, time};
use super::timing::{children_processor_time, measure, measure_exit};
use super::tool::Arena;
use super::workload::Workload;

const HEAVY_MAPS: usize = 30;
/// Of 50 bytes each.
const LINES: usize = 20_000;
const CRD_COUNTS: [usize; 2] = [50, 450];

/// One line changes in each ConfigMap.
pub(super) async fn heavy(bench: &Bench) -> Result<String> {
    let (arena, mut workload) = (Arena::bare(bench).await?, Workload::new("heavy", 0)?);
    let mut write = |first_line: &str| {
        let map = |index: usize| {
            let lines = (1..LINES).map(|line| format!("{index:02} {line:046}\n"));
            let data =
                json!({"text": String::from_iter([format!("{first_line}\n")].into_iter().chain(lines))});
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": format!("map-{index}")}, "data": data})
        };
        workload.objects = (0..HEAVY_MAPS).map(map).collect();
        workload
            .write()
            .map(|()| ["diff", "apply"].map(|verb| arena.moorline_doing(verb, &workload, &arena.sandbox)))
    };
    let [_, mut apply] = write("before")?;
    let first = measure(&mut apply)?;
    let [mut diff, mut apply] = write("after")?;
    let (diff, update) = (measure_exit(&mut diff, 1)?, measure(&mut apply)?);
    ensure!(diff.stdout.matches("after").count() == HEAVY_MAPS, "the diff lacks a change");
    let rows =
        [("First apply", first), ("`diff`", diff), ("Applying the change", update)].map(|(name, sample)| {
            let cells = [("Time", time(Some(sample.time))), ("Memory", format!("{} MiB", sample.peak_mib))];
            (name, cells.map(|(heading, cell)| (heading.to_owned(), cell)).into())
        });
    Ok(table(&format!("{HEAVY_MAPS} ConfigMaps of 1 MB"), &rows))
}

pub(super) async fn crds(bench: &Bench) -> Result<String> {
    let mut times = CRD_COUNTS.map(|_| Vec::<Duration>::new());
    for _ in 0..bench.rounds {
        for (count, times) in CRD_COUNTS.into_iter().zip(&mut times) {
            let (arena, mut workload) = (Arena::bare(bench).await?, Workload::new("kinds", 0)?);
            workload.objects = (0..count).flat_map(crd_and_object).collect();
            workload.write()?;
            let before = children_processor_time()?;
            measure(arena.moorline(&workload, &arena.sandbox).arg("--no-wait"))?;
            times.push(children_processor_time()? - before);
        }
    }
    let [few, many] = times.map(median);
    let headings = CRD_COUNTS.map(|count| format!("{count} CRDs")).into_iter().chain(["Ratio".to_owned()]);
    Ok(table(
        "First apply",
        &[("Processor time", headings.zip([time(few), time(many), ratio(many, few)]).collect())],
    ))
}

fn crd_and_object(index: usize) -> [Value; 2] {
    let (kind, plural) = (format!("Kind{index}"), format!("kind{index}s"));
    let spec = json!({"type": "object", "properties": {"size": {"type": "integer"}}});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    [
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.example.com")},
            "spec": {
                "group": "example.com",
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
            },
        }),
        json!({"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": "one"}, "spec": {"size": 1}}),
    ]
}
