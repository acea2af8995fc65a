//! From objects as they were read to objects that can be applied.

use std::collections::HashMap;

use moorline_manifest::{Findings, Object, Problem, RemovedApi, clean_object, convert, is_left_out};

use crate::{context::Context, encrypted, helm};

/// Whether the cluster's version decides what becomes of the object.
pub(crate) fn depends_on_version(object: &Object) -> bool {
    RemovedApi::find(object.api_version(), &object.id().kind).is_some()
}

pub(crate) fn finish(context: &Context, read: Findings<Object>, kube_minor: Option<u32>) -> Findings<Object> {
    let mut found = Findings::default();
    let mut objects = found.absorb(read);
    objects.retain_mut(|object| {
        let is_excluded = context.options.exclude.iter().any(|by| !by.is_empty() && by.matches(object));
        if is_excluded || is_left_out(object.value()) {
            return false;
        }
        if let Some(notice) = helm::unused_hook(object) {
            found.notices.push(notice);
            return false;
        }
        let prepared = prepare(context, object, kube_minor);
        prepared.map(|notices| found.notices.extend(notices)).map_err(|all| found.errors.extend(all)).is_ok()
    });
    found.errors.extend(drop_repeats(&mut objects));
    Findings { items: objects, ..found }
}

/// Gives notices, or errors.
fn prepare(
    context: &Context,
    object: &mut Object,
    kube_minor: Option<u32>,
) -> Result<Vec<Problem>, Vec<Problem>> {
    if let Some(problem) = encrypted::check_object(object) {
        return Err(vec![problem]);
    }
    clean_object(object).map_err(|problems| problems.0)?;
    if let Some(problem) = context.root().and_then(|_| encrypted::check_data(object)) {
        return Err(vec![problem]);
    }
    match convert(object, kube_minor) {
        Ok(notices) => {
            let notice = |text| Problem::new(object.origin().clone(), format!("{}: {text}", object.id()));
            Ok(notices.into_iter().map(notice).collect())
        }
        Err(error) => {
            Err(vec![Problem::new(object.origin_of(error.pointer()), format!("{}: {error}", object.id()))])
        }
    }
}

/// Keeps the first object of each identity, and reports the later ones that differ from it.
fn drop_repeats(objects: &mut Vec<Object>) -> Vec<Problem> {
    let mut firsts = HashMap::with_capacity(objects.len());
    let mut problems = Vec::new();
    let mut is_first = Vec::with_capacity(objects.len());
    for object in objects.iter() {
        let first: &Object = firsts.entry(object.id()).or_insert(object);
        let is_repeat = !std::ptr::eq(first, object);
        if is_repeat && first.value() != object.value() {
            let (id, other) = (object.id(), first.origin());
            let message = format!("{id} is also defined, differently, at {other}; remove or rename one");
            problems.push(Problem::new(object.origin().clone(), message));
        }
        is_first.push(!is_repeat);
    }
    let mut is_first = is_first.into_iter();
    objects.retain(|_| is_first.next().unwrap_or(true));
    problems
}
