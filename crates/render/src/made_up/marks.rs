//! For a render that cannot read the cluster: marking the fields that a chart has made up, for the run to keep.

use std::collections::HashMap;

use moorline_manifest::{Meta, Object, Problem, hook, pointer_token};
use moorline_plan::GENERATED_FIELDS;
use serde_json::Value;

pub(super) const RENAMED: &str = "has another name on each render, so each run replaces it";

/// Annotates each object with the fields in which its twin in `again` differs. Gives a notice for each.
pub(crate) fn mark(objects: &mut [Object], again: &[Object]) -> Vec<Problem> {
    let mut twins: HashMap<_, Vec<_>> = HashMap::new();
    again.iter().rev().for_each(|object| twins.entry(object.id().clone()).or_default().push(object));
    let mut notices = Vec::new();
    for object in objects.iter_mut().filter(|object| !hook::is_unused(&**object)) {
        let message = match twins.get_mut(object.id()).and_then(Vec::pop) {
            None => RENAMED.into(),
            Some(twin) if twin.value() == object.value() => continue,
            Some(twin) => {
                let fields = differences(object, twin);
                let all: Vec<_> =
                    object.annotation(GENERATED_FIELDS).into_iter().chain([fields.as_str()]).collect();
                object.set_annotation(GENERATED_FIELDS, &all.join(","));
                format!("has fields that differ on each render, which are set once and then kept: {fields}")
            }
        };
        notices.push(Problem::new(object.origin().clone(), format_args!("{} {message}", object.id())));
    }
    notices
}

fn differences(object: &Object, twin: &Object) -> String {
    let mut pointers = Vec::new();
    compare(object.value(), twin.value(), String::new(), &mut pointers);
    // The clean-up moves a Secret's `stringData` into `data`.
    let moved = |pointer: String| match pointer.strip_prefix("/stringData/") {
        Some(key) if object.id().is_secret() => format!("/data/{key}"),
        _ => pointer,
    };
    pointers.into_iter().map(moved).collect::<Vec<_>>().join(",")
}

fn compare(ours: &Value, theirs: &Value, pointer: String, found: &mut Vec<String>) {
    match (ours, theirs) {
        _ if ours == theirs => {}
        (Value::Object(fields), Value::Object(_)) => {
            for (key, field) in fields {
                compare(field, &theirs[key], format!("{pointer}/{}", pointer_token(key)), found);
            }
        }
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            for (index, (item, other)) in items.iter().zip(others).enumerate() {
                compare(item, other, format!("{pointer}/{index}"), found);
            }
        }
        _ => found.push(pointer),
    }
}
