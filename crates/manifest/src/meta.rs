//! Reading the `metadata` of a dynamic object.

use serde_json::Value;

/// The metadata of an object held as JSON. What is missing reads as empty.
pub trait Meta {
    /// The `metadata` field, or null.
    fn metadata(&self) -> &Value;

    /// `metadata.name`.
    fn name(&self) -> &str {
        self.metadata()["name"].as_str().unwrap_or_default()
    }

    /// `metadata.namespace`.
    fn namespace(&self) -> &str {
        self.metadata()["namespace"].as_str().unwrap_or_default()
    }

    /// `metadata.uid`.
    fn uid(&self) -> &str {
        self.metadata()["uid"].as_str().unwrap_or_default()
    }

    /// `metadata.resourceVersion`.
    fn resource_version(&self) -> &str {
        self.metadata()["resourceVersion"].as_str().unwrap_or_default()
    }

    /// `metadata.generation`, which not every kind has.
    fn generation(&self) -> Option<i64> {
        self.metadata()["generation"].as_i64()
    }

    /// The value of a label.
    fn label(&self, key: &str) -> Option<&str> {
        self.metadata()["labels"][key].as_str()
    }

    /// The value of an annotation.
    fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata()["annotations"][key].as_str()
    }

    /// Whether the object's deletion has begun.
    fn is_terminating(&self) -> bool {
        !self.metadata()["deletionTimestamp"].is_null()
    }
}

impl Meta for Value {
    fn metadata(&self) -> &Value {
        &self["metadata"]
    }
}
