//! Reading the `metadata` of a dynamic object.

use serde_json::Value;

use crate::field::text;

/// The annotation in which `kubectl apply` repeats the whole object, a Secret's values too.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The metadata of an object held as JSON. What is missing reads as empty.
pub trait Meta {
    /// The `metadata` field, or null.
    fn metadata(&self) -> &Value;

    /// `metadata.name`.
    fn name(&self) -> &str {
        text(&self.metadata()["name"])
    }

    /// `metadata.namespace`.
    fn namespace(&self) -> &str {
        text(&self.metadata()["namespace"])
    }

    /// `metadata.uid`.
    fn uid(&self) -> &str {
        text(&self.metadata()["uid"])
    }

    /// `metadata.resourceVersion`.
    fn resource_version(&self) -> &str {
        text(&self.metadata()["resourceVersion"])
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
