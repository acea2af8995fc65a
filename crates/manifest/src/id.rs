//! What names an object, whichever API version it is read through.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Meta, field::text};

/// A type of object, without its version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct GroupKind {
    /// The API group; empty for the core group.
    pub group: String,
    /// The kind, such as `Deployment`.
    pub kind: String,
}

impl GroupKind {
    /// The type with this group and kind.
    pub fn new(group: impl Into<String>, kind: impl Into<String>) -> Self {
        Self { group: group.into(), kind: kind.into() }
    }

    /// The type that an `apiVersion` and a `kind` field name.
    pub fn from_api_version(api_version: &str, kind: &str) -> Self {
        Self::new(api_version.rsplit_once('/').map_or("", |(group, _)| group), kind)
    }

    /// The group and the kind, to `match` on.
    pub fn parts(&self) -> (&str, &str) {
        (&self.group, &self.kind)
    }
}

/// As kubectl writes it: `Deployment.apps`, or `Secret` in the core group.
impl fmt::Display for GroupKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.parts() {
            ("", kind) => f.write_str(kind),
            (group, kind) => write!(f, "{kind}.{group}"),
        }
    }
}

/// The identity of an object within a cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectId {
    /// The API group; empty for the core group.
    pub group: String,
    /// The kind, such as `Deployment`.
    pub kind: String,
    /// Empty for a cluster-scoped object, and for one whose manifest names no namespace.
    pub namespace: String,
    /// The name.
    pub name: String,
}

impl ObjectId {
    /// The identity with these parts.
    pub fn new(
        group: impl Into<String>,
        kind: impl Into<String>,
        namespace: impl Into<String>,
        name: impl Into<String>,
    ) -> Self {
        Self { group: group.into(), kind: kind.into(), namespace: namespace.into(), name: name.into() }
    }

    /// The identity that a whole object states. Missing parts are empty.
    pub fn of(object: &Value) -> Self {
        let GroupKind { group, kind } =
            GroupKind::from_api_version(text(&object["apiVersion"]), text(&object["kind"]));
        Self::new(group, kind, object.namespace(), object.name())
    }

    /// The object's type.
    pub fn group_kind(&self) -> GroupKind {
        GroupKind::new(&self.group, &self.kind)
    }

    /// The group and the kind, to `match` on.
    pub fn type_parts(&self) -> (&str, &str) {
        (&self.group, &self.kind)
    }

    /// Whether this is a Secret, whose values are never shown.
    pub fn is_secret(&self) -> bool {
        self.type_parts() == ("", "Secret")
    }

    /// Whether this is a Namespace.
    pub fn is_namespace(&self) -> bool {
        self.type_parts() == ("", "Namespace")
    }

    /// Whether this is a CustomResourceDefinition.
    pub fn is_crd(&self) -> bool {
        self.type_parts() == ("apiextensions.k8s.io", "CustomResourceDefinition")
    }
}

/// `Deployment shop/web`, or `Namespace shop` without a namespace.
impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{} {}", self.kind, self.name),
            namespace => write!(f, "{} {namespace}/{}", self.kind, self.name),
        }
    }
}
