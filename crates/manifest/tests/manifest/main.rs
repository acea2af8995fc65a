//! The reader, the clean-up and the writer, through the public API.
#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod clean;
mod limits;
mod problems;
mod reading;
mod selector;
mod write;

use moorline_manifest::{Object, Origin, Problems, Reader, clean_object, is_left_out};
use serde_json::Value;

fn file() -> Origin {
    Origin::new("a.yaml")
}

fn values(text: &str) -> Vec<Value> {
    let documents = Reader::new().documents(text, &file()).into_result().unwrap();
    documents.into_iter().map(|document| document.value).collect()
}

fn objects(text: &str) -> Vec<Object> {
    Reader::new().objects(text, &file()).into_result().unwrap()
}

fn errors(text: &str) -> Vec<String> {
    Reader::new().objects(text, &file()).errors.iter().map(ToString::to_string).collect()
}

/// What is sent of `objects`.
fn clean(mut objects: Vec<Object>) -> Result<Vec<Object>, Problems> {
    objects.retain(|object| !is_left_out(object.value()));
    objects.iter_mut().try_for_each(clean_object).map(|()| objects)
}
