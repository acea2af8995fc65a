//! The fields that every object must have, and the types of its metadata.

use serde_json::Value;

use crate::pointer_token;

/// Why a value is not an [`Object`](crate::Object).
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidObject {
    /// A field that every object needs is absent or empty.
    #[error("the object has no {0}")]
    Missing(&'static str),
    /// The value is not a map.
    #[error("expected a Kubernetes object, with apiVersion, kind and metadata, but found {0}")]
    NotAMap(&'static str),
    /// The object leaves its name to the server.
    #[error("the object has no metadata.name; generateName cannot be tracked, so give it a fixed name")]
    GeneratedName,
    /// A field has the wrong type.
    #[error("{field} must be {expected}, but is {found}{}", hint(expected, found))]
    WrongType {
        /// The field, as people write it.
        field: String,
        /// The field, as a JSON pointer.
        pointer: String,
        /// The type that it must have.
        expected: &'static str,
        /// The type that it has.
        found: &'static str,
    },
}

/// Finding the line of each takes time, and more would tell the reader nothing new.
const MAX_FAULTS: usize = 20;

const STRING: &str = "a string";
const NUMBER: &str = "a number";
const BOOLEAN: &str = "a boolean";
const MAP: &str = "a map";
const LIST: &str = "a list";

fn hint(expected: &str, found: &str) -> &'static str {
    if expected == STRING && matches!(found, NUMBER | BOOLEAN) { "; put the value in quotes" } else { "" }
}

impl InvalidObject {
    /// The JSON pointer of the field at fault, or of the nearest thing around it.
    pub fn pointer(&self) -> &str {
        match self {
            Self::WrongType { pointer, .. } => pointer,
            Self::GeneratedName => "/metadata/generateName",
            Self::Missing(_) | Self::NotAMap(_) => "",
        }
    }
}

pub(crate) fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => BOOLEAN,
        Value::Number(_) => NUMBER,
        Value::String(_) => STRING,
        Value::Array(_) => LIST,
        Value::Object(_) => MAP,
    }
}

/// Collects the fields whose type is wrong. Null passes for any type, as it does on the server.
#[derive(Default)]
pub(crate) struct Faults(pub(crate) Vec<InvalidObject>);

impl Faults {
    fn expect(&mut self, value: &Value, path: &[&str], expected: &'static str) {
        let found = type_name(value);
        if found != expected && !value.is_null() && self.0.len() < MAX_FAULTS {
            let pointer = path.iter().flat_map(|key| ["/".into(), pointer_token(key)]).collect();
            self.0.push(InvalidObject::WrongType { field: path.join("."), pointer, expected, found });
        }
    }

    pub(crate) fn expect_string_map(&mut self, value: &Value, path: &[&str]) {
        self.expect(value, path, MAP);
        for (key, entry) in value.as_object().into_iter().flatten().filter(|(_, entry)| !entry.is_string()) {
            self.expect(entry, &[path, &[key]].concat(), STRING);
        }
    }

    fn expect_list(&mut self, value: &Value, path: &[&str], of: &'static str) {
        self.expect(value, path, LIST);
        for (index, entry) in value.as_array().into_iter().flatten().enumerate() {
            self.expect(entry, &[path, &[&index.to_string()]].concat(), of);
        }
    }

    fn require(&mut self, value: &Value, name: &'static str) {
        if is_blank(value) {
            self.0.push(InvalidObject::Missing(name));
        }
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value == ""
}

/// Everything that keeps `value` from being an object.
pub(crate) fn faults(value: &Value) -> Vec<InvalidObject> {
    if !value.is_object() {
        return vec![InvalidObject::NotAMap(type_name(value))];
    }
    if is_blank(&value["apiVersion"]) && is_blank(&value["kind"]) {
        return vec![InvalidObject::Missing("apiVersion and no kind, so it is not a Kubernetes manifest")];
    }
    let mut faults = Faults::default();
    for key in ["apiVersion", "kind"] {
        faults.require(&value[key], key);
        faults.expect(&value[key], &[key], STRING);
    }
    let metadata = &value["metadata"];
    faults.expect(metadata, &["metadata"], MAP);
    if is_blank(&metadata["name"]) && !is_blank(&metadata["generateName"]) {
        faults.0.push(InvalidObject::GeneratedName);
    } else if metadata.is_object() || metadata.is_null() {
        faults.require(&metadata["name"], "metadata.name");
    }
    for (key, field) in metadata.as_object().into_iter().flatten() {
        let path = ["metadata", key];
        match key.as_str() {
            "name" | "namespace" | "generateName" => faults.expect(field, &path, STRING),
            "labels" | "annotations" => faults.expect_string_map(field, &path),
            "finalizers" => faults.expect_list(field, &path, STRING),
            "ownerReferences" => faults.expect_list(field, &path, MAP),
            _ => {}
        }
    }
    faults.0
}
