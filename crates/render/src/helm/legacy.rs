//! Charts written for Helm 2.
//!
//! Helm 4 refuses their free-form `apiVersion`. Both Helm 3 and 4 drop a `crd-install` hook, and have neither
//! `.Release.Time` nor `.Capabilities.TillerVersion`. Such a chart is rendered from a copy in which the version
//! is `v1`, those hooks are disguised, and those values have stand-ins.

use std::{
    collections::HashSet,
    fs, io,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use moorline_manifest::{Meta, Object, Problem, Reader};
use regex::{Captures, Regex};

use super::{CHART_FILE, HOOK};
use crate::{context::Context, jinja::fixed_regex, walk};

const DISGUISE: &str = "moorline.dev/helm2-hook";
const MAX_COPY_BYTES: u64 = 100 << 20;

static CRD_HOOK: LazyLock<Regex> =
    LazyLock::new(|| fixed_regex(r#"helm\.sh/hook(?<rest>["']?\s*:[^\n]*\bcrd-install\b)"#));
static REMOVED_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    fixed_regex(r"(?:\$\w*)?(?:\.\w+)*?\.(Release\.Time(?:\.Seconds)?|Capabilities\.TillerVersion)\b")
});
static API_VERSION: LazyLock<Regex> = LazyLock::new(|| fixed_regex(r"(?m)^apiVersion\s*:[^\r\n]*"));

/// Makes the copy under `scratch`, unless the chart is a current one.
pub(super) fn repaired_copy(
    context: &Context,
    chart: &Path,
    scratch: &Path,
) -> Result<Option<PathBuf>, Problem> {
    let file = chart.join(CHART_FILE);
    let metadata = Reader::new().last_key_wins(true).documents(context.read(&file)?, &context.origin(&file));
    if let Some(error) = metadata.errors.into_iter().next() {
        return Err(error);
    }
    if metadata
        .items
        .iter()
        .any(|document| matches!(document.value["apiVersion"].as_str(), Some("v2" | "v3")))
    {
        return Ok(None);
    }
    let (copy, files) = (scratch.join("chart"), walk::all_files(context, chart)?);
    if files.iter().filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum::<u64>()
        > MAX_COPY_BYTES
    {
        let message = format!(
            "the chart is larger than the limit of {} MiB for Helm 2's format; move out what it does not use",
            MAX_COPY_BYTES >> 20
        );
        return Err(context.problem(chart, message));
    }
    for file in files {
        let relative = file.strip_prefix(chart).unwrap_or(&file);
        repair(&file, relative, &copy)
            .map_err(|error| context.problem(&file, format_args!("the file cannot be copied: {error}")))?;
    }
    Ok(Some(copy))
}

fn repair(file: &Path, relative: &Path, copy: &Path) -> io::Result<()> {
    let (bytes, target) = (fs::read(file)?, copy.join(relative));
    fs::create_dir_all(target.parent().unwrap_or(copy))?;
    match str::from_utf8(&bytes) {
        Ok(text) if relative == Path::new(CHART_FILE) => {
            fs::write(target, &*API_VERSION.replace(text.trim_start_matches('\u{feff}'), "apiVersion: v1"))
        }
        Ok(text) if relative.iter().any(|name| name == "templates") => {
            let text = REMOVED_VALUE.replace_all(text, |found: &Captures<'_>| stand_in(&found[1]));
            fs::write(target, &*CRD_HOOK.replace_all(&text, format!("{DISGUISE}$rest")))
        }
        _ => fs::write(target, bytes),
    }
}

fn stand_in(removed: &str) -> &'static str {
    match removed {
        "Release.Time" => "(now)",
        "Release.Time.Seconds" => "(now).Unix",
        _ => r#"(dict "SemVer" "v2.17.0")"#,
    }
}

/// Takes the disguise off. A chart for both Helm 2 and 3 has each CRD twice, and the one in `crds/` stays.
pub(super) fn restore_hooks(objects: &mut Vec<Object>) {
    let is_disguised = |object: &Object| object.annotation(DISGUISE).is_some();
    let crds = objects.iter().filter(|object| object.id().is_crd() && !is_disguised(object));
    let current: HashSet<_> = crds.map(|crd| crd.id().clone()).collect();
    objects.retain(|object| !is_disguised(object) || !current.contains(object.id()));
    for object in objects.iter_mut().filter(|object| is_disguised(object)) {
        object.edit(|value| {
            if let Some(annotations) = value["metadata"]["annotations"].as_object_mut()
                && let Some(events) = annotations.remove(DISGUISE)
            {
                annotations.insert(HOOK.into(), events);
            }
        });
    }
}
