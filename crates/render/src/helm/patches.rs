//! The user's patches on what a chart makes.

use moorline_kustomize::GivenPatch;
use moorline_manifest::{Document, Findings, Object, Origin, Problem};
use serde_json::json;

use super::Job;
use crate::{Patch, context::Context};

pub(super) fn read(context: &Context) -> Result<Vec<GivenPatch>, Problem> {
    let read = |(index, Patch { path, patch, target, options, origin }): (usize, &Patch)| {
        let inline = Origin::new(match origin {
            Some(origin) => format!("{origin}, patches[{index}]"),
            None => format!("patches[{index}]"),
        });
        let (origin, text) = match (path, patch) {
            (Some(path), None) => context.read_input(path),
            (None, Some(text)) => (inline, Ok(text.clone())),
            _ => return Err(Problem::new(inline, "give either the path of a patch or its text")),
        };
        Ok(GivenPatch { text: text?, origin, settings: json!({"target": target, "options": options}) })
    };
    context.options.patches.iter().enumerate().map(read).collect()
}

pub(super) fn apply(job: &Job, made: Findings<Object>) -> Findings<Object> {
    if job.patches.is_empty() || !made.errors.is_empty() {
        return made;
    }
    let mut found = Findings::default();
    let documents = found.absorb(made).into_iter().map(as_document).collect();
    match job.context.bases.builder.patch(&job.path, documents, &job.patches) {
        Ok(patched) => found.append(patched.into_iter().map(Document::into_objects).collect()),
        Err(error) => found.errors.push(Problem::new(error.origin().clone(), error.message())),
    }
    found
}

pub(super) fn as_document(object: Object) -> Document {
    Document { locator: object.locator().clone(), value: object.into_value() }
}
