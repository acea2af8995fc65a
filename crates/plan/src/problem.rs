//! A fault in the input, found before any write.

use moorline_manifest::{Object, ObjectId, Origin, Remedy};
use serde::Serialize;

/// What is wrong with one object of the input, and where.
#[derive(Clone, Debug, Serialize, thiserror::Error)]
#[error("{origin}: {object}: {message}")]
#[non_exhaustive]
pub struct Problem {
    /// The object.
    pub object: ObjectId,
    /// The file and line of the field at fault, or else of the object.
    pub origin: Origin,
    /// What is wrong, and what to do about it.
    pub message: String,
    /// The setting with which the message ends, if one would help.
    #[serde(skip)]
    pub remedy: Option<Remedy>,
}

impl Problem {
    /// A problem with the field of `object` at a JSON pointer; the empty pointer is the whole object.
    pub fn new(object: &Object, pointer: &str, message: impl Into<String>) -> Self {
        let mut origin = if pointer.is_empty() { object.origin().clone() } else { object.origin_of(pointer) };
        Self { object: object.id().clone(), message: origin.explain(message.into()), origin, remedy: None }
    }

    /// Ends the message with a setting that would help.
    #[must_use]
    pub fn with_remedy(self, remedy: Remedy) -> Self {
        Self { message: format!("{}{remedy}", self.message), remedy: Some(remedy), ..self }
    }

    /// A problem with the value of an annotation.
    pub fn in_annotation(object: &Object, key: &str, message: impl std::fmt::Display) -> Self {
        let pointer = format!("/metadata/annotations/{}", crate::fields::path::escape(key));
        Self::new(object, &pointer, format!("annotation {key}: {message}"))
    }
}
