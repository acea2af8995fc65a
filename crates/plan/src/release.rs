//! What an inventory remembers of how an app's charts were rendered.

use std::collections::BTreeMap;

use moorline_manifest::{Object, ObjectId, parallel};
use serde::{Deserialize, Serialize};

use crate::{Digest, digest_of};

/// The state of a release: all that it takes to render the same charts to the same objects again.
///
/// Its serialised form is part of the inventory format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Release {
    /// `.Release.Revision`.
    pub revision: u32,
    /// `.Release.IsUpgrade`.
    pub is_upgrade: bool,
    /// Of all the objects that came of it.
    pub digest: Digest,
    /// The app's own objects that `lookup` did not find, since this very revision made them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub absent: Vec<ObjectId>,
    /// The API versions that the cluster did not serve, for the same reason.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unserved: Vec<String>,
    /// The names of objects that a chart made up, by their stand-ins.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub names: BTreeMap<String, String>,
}

impl Release {
    /// The revision that rendered to these objects.
    pub fn new(revision: u32, is_upgrade: bool, objects: &[Object]) -> Self {
        let digest = Digest::of_all(parallel::map(objects, digest_of));
        Self {
            revision,
            is_upgrade,
            digest,
            absent: Vec::new(),
            unserved: Vec::new(),
            names: BTreeMap::new(),
        }
    }
}
