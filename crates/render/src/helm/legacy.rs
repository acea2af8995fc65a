//! Charts written for Helm 2.
//!
//! Helm 4 refuses their free-form `apiVersion`. Both Helm 3 and 4 drop a `crd-install` hook, and have neither
//! `.Release.Time` nor `.Capabilities.TillerVersion`. Such a chart is changed in memory, line for line: the version
//! is `v1`, those hooks are disguised, and those values have stand-ins.

use std::{collections::HashSet, sync::LazyLock};

use moorline_helm::Files;
use moorline_manifest::{Meta, Object, Origin, Reader, hook::HELM};
use regex::{Captures, Regex};

use super::CHART_FILE;
use crate::jinja::fixed_regex;

const DISGUISE: &str = "moorline.dev/helm2-hook";

static CRD_HOOK: LazyLock<Regex> =
    LazyLock::new(|| fixed_regex(r#"helm\.sh/hook(?<rest>["']?\s*:[^\n]*\bcrd-install\b)"#));
static REMOVED_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    fixed_regex(r"(?:\$\w*)?(?:\.\w+)*?\.(Release\.Time(?:\.Seconds)?|Capabilities\.TillerVersion)\b")
});
static API_VERSION: LazyLock<Regex> = LazyLock::new(|| fixed_regex(r"(?m)^apiVersion\s*:[^\r\n]*"));

/// Leaves a current chart as it is.
pub(super) fn repair(files: &mut Files) {
    let text =
        files.iter().find(|(path, _)| *path == CHART_FILE).map(|(_, text)| String::from_utf8_lossy(text));
    let metadata =
        Reader::new().last_key_wins(true).documents(text.unwrap_or_default(), &Origin::new(CHART_FILE));
    let version = metadata.items.first().map(|document| &document.value["apiVersion"]);
    if version.is_none_or(|version| version == "v2" || version == "v3") {
        return;
    }
    let has_odd_version = version.is_some_and(|version| version != "v1");
    files.rewrite(|path, content| {
        let Ok(text) = str::from_utf8(content) else { return };
        // Few charts have any of these, and the patterns take longer to compile than a chart to render.
        let is_outdated =
            || ["crd-install", "Release.Time", "TillerVersion"].iter().any(|word| text.contains(word));
        if path == CHART_FILE && has_odd_version {
            *content = API_VERSION.replace(text, "apiVersion: v1").as_bytes().into();
        } else if path.split('/').any(|name| name == "templates") && is_outdated() {
            let text = REMOVED_VALUE.replace_all(text, |found: &Captures<'_>| stand_in(&found[1]));
            *content = CRD_HOOK.replace_all(&text, format!("{DISGUISE}$rest")).as_bytes().into();
        }
    });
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
                annotations.insert(HELM.into(), events);
            }
        });
    }
}
