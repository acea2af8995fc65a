//! The state of the cluster that a report was made from.

use std::{collections::BTreeMap, sync::Arc};

use moorline_manifest::ObjectId;

/// One version of one type, as requests address it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Resource {
    pub(crate) group: String,
    pub(crate) version: String,
    pub(crate) kind: String,
    pub(crate) plural: String,
    pub(crate) namespaced: bool,
    /// It has the scale subresource, so an autoscaler can manage it.
    pub(crate) scalable: bool,
    /// Its objects can be listed and deleted, unlike a review or a metric.
    pub(crate) stored: bool,
}

/// One object, as a run last saw it.
#[derive(Clone, Debug)]
pub(crate) struct Seen {
    pub(crate) resource: Arc<Resource>,
    /// Its `resourceVersion`; none if it did not exist.
    pub(crate) version: Option<Box<str>>,
    pub(crate) role: Role,
}

/// What an object is to its app, which decides how it can be watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// It has the app's label.
    Member,
    /// It lacks that label, as one does that was there first and may not be written.
    Unlabelled,
    /// An inventory, which has this label and is read by the identity that keeps the records.
    Record(&'static str),
}

/// All that a run has judged, and the inventory that it went by.
#[derive(Clone, Debug, Default)]
pub(crate) struct Basis {
    pub(crate) objects: BTreeMap<ObjectId, Seen>,
    /// Someone else wrote the inventory during the run, so the report may not tell all.
    pub(crate) is_overtaken: bool,
}
