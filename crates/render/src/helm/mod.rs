//! Rendering a chart: in process, or with the `helm` program for what that cannot do.

mod builtin;
mod defaults;
mod generated;
mod legacy;
mod program;
mod source;
mod values;
mod version;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use moorline_helm::{self as helm, ErrorKind};
use moorline_manifest::{Findings, Meta, Object, Problem, Problems};
use serde_json::Value;

use crate::{
    Capabilities,
    context::Context,
    mask::Mask,
    pipeline::blocking,
    process::MAX_STDERR_BYTES,
    way::{self, Way},
};

pub(crate) const CHART_FILE: &str = helm::Chart::FILE_NAME;
const HOOK: &str = "helm.sh/hook";
const HOOKS_THAT_RUN: [&str; 5] =
    ["pre-install", "post-install", "pre-upgrade", "post-upgrade", "crd-install"];
const NOT_SHOWN: &str = "its messages may quote the chart's values, which cannot all be read to hide them; \
    run helm yourself to see them";

/// Why a chart gave no objects.
#[derive(Clone)]
pub(crate) struct Failure {
    kind: ErrorKind,
    problems: Problems,
}

impl From<helm::Error> for Failure {
    fn from(error: helm::Error) -> Self {
        Self { kind: error.kind, problems: error.problems }
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self { kind: ErrorKind::Invalid, problems: problem.into() }
    }
}

/// A chart, with what it is rendered for.
struct Job {
    context: Arc<Context>,
    /// A directory or an archive.
    path: PathBuf,
    values: Vec<helm::Values>,
    capabilities: Option<Capabilities>,
}

pub(crate) async fn template(
    context: &Arc<Context>,
    path: &Path,
    capabilities: Option<&Capabilities>,
) -> Findings<Object> {
    context.record(path);
    let (context, path, capabilities) = (Arc::clone(context), path.to_owned(), capabilities.cloned());
    let prepare = move || values::read(&context).map(|values| Job { context, path, values, capabilities });
    match blocking(prepare).await {
        Ok(job) => render(&Arc::new(job)).await.unwrap_or_else(Findings::from),
        Err(problems) => problems.into(),
    }
}

async fn render(job: &Arc<Job>) -> Result<Findings<Object>, Problems> {
    let way = Way::chosen(&job.context, "MOORLINE_HELM")?;
    if way == Way::Program {
        return program::render(job).await;
    }
    let Failure { kind, problems: Problems(mut problems) } = match builtin::render(job).await {
        Ok(found) => return Ok(found),
        Err(failure) => failure,
    };
    if kind == ErrorKind::Unsupported && way == Way::Either && version::find(&job.context).is_some() {
        let found = program::render(job).await.unwrap_or_else(Findings::from);
        let explained = |found, reason| way::fallen_back(&job.context, "helm", &job.path, reason, found);
        return Ok(problems.into_iter().take(1).fold(found, explained));
    }
    if kind == ErrorKind::Raised {
        let job = Arc::clone(job);
        let hide = move |problem: Problem| Problem::new(problem.origin, job.without_values(&problem.message));
        problems = blocking(move || problems.into_iter().map(hide).collect()).await;
    }
    Err(Problems(problems))
}

impl Job {
    /// A message from the chart or from the program, either of which may quote a value.
    fn without_values(&self, message: &str) -> String {
        if message.len() > MAX_STDERR_BYTES {
            return format!(
                "the chart fails with a message past the limit of {} KiB",
                MAX_STDERR_BYTES >> 10
            );
        }
        let mut mask = Mask::over(message);
        values::hide(&self.values, &mut mask);
        match defaults::hide(&self.context, &self.path, &mut mask) {
            Some(()) => mask.finish(),
            None => NOT_SHOWN.to_owned(),
        }
    }
}

/// The notice for a hook that no run would start, and that is therefore left out.
pub(crate) fn unused_hook(object: &Object) -> Option<Problem> {
    let events = object.annotation(HOOK)?;
    let runs = |event: &str| HOOKS_THAT_RUN.iter().any(|known| known.eq_ignore_ascii_case(event.trim()));
    (!events.split(',').any(runs)).then(|| {
        let message = format!(
            "{} is left out: it is a {events} hook, and only install and upgrade hooks run",
            object.id()
        );
        Problem::new(object.origin().clone(), message)
    })
}

/// From what `helm template` prints to what Helm would install.
fn as_installed(mut found: Findings<Object>) -> Findings<Object> {
    legacy::restore_hooks(&mut found.items);
    found.items.iter_mut().for_each(keep_blank_keys);
    found
}

/// `key: {{ "" | b64enc }}` gives a null. Helm installs that as an empty value, and the chart's Pods may need the key.
fn keep_blank_keys(object: &mut Object) {
    if !matches!(object.id().type_parts(), ("", "ConfigMap" | "Secret")) {
        return;
    }
    object.edit(|value| {
        for field in ["data", "binaryData", "stringData"] {
            let entries = value.get_mut(field).and_then(Value::as_object_mut).into_iter().flatten();
            entries.filter(|(_, entry)| entry.is_null()).for_each(|(_, entry)| *entry = "".into());
        }
    });
}
