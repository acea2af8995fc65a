//! The text of one revision: a header, and a line for each manifest that no earlier revision has.

use std::{collections::BTreeMap, ops::Not};

use moorline_manifest::ObjectId;
use moorline_plan::Digest;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::bundle::{MAX_UNPACKED, Place};
use crate::{Ancestry, Signature};

/// All of a revision but its manifests.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Header {
    pub(crate) signature: Signature,
    pub(crate) ancestry: Ancestry,
    pub(crate) restores: Option<u32>,
    /// Of its manifests, without their Secrets' values.
    pub(crate) input: Option<Digest>,
    /// The namespace of objects that named none.
    pub(crate) namespace: String,
    /// Fields that the schema does not declare were dropped.
    pub(crate) is_lenient: bool,
    /// What the source had, and no run was to apply.
    pub(crate) left_out: Vec<ObjectId>,
    /// The members that had left the source, and that its settings kept from being pruned.
    pub(crate) unpruned: Vec<ObjectId>,
    /// The objects that were there before the app had them, since its last ready revision.
    pub(crate) adopted: Vec<ObjectId>,
    /// Its manifests in order, as stretches of lines: the revision that has them, the first, and how many.
    pub(crate) stretches: Vec<(u32, usize, usize)>,
}

/// What has to be known of a revision to clear away others. It is an annotation, so no data has to be read.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Index {
    pub(super) parts: usize,
    /// The revisions that have its lines.
    pub(super) packs: Vec<u32>,
    pub(super) companions: Vec<Place>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Line<T = Value> {
    pub(super) manifest: T,
    /// The whole manifest is in a companion.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(super) concealed: bool,
}

/// A revision, and the number of one of its lines.
pub(super) type Address = (u32, usize);

pub(super) struct Pack {
    pub(super) header: Header,
    pub(super) lines: Vec<String>,
}

impl Pack {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut lines = text.lines();
        Some(Self {
            header: serde_json::from_str(lines.next()?).ok()?,
            lines: lines.map(str::to_owned).collect(),
        })
    }

    pub(super) fn text(&self) -> String {
        let header = serde_json::to_string(&self.header).unwrap_or_default();
        [&header].into_iter().chain(&self.lines).flat_map(|line| [line, "\n"]).collect()
    }
}

impl Header {
    pub(super) fn add(&mut self, (pack, line): Address) {
        match self.stretches.last_mut() {
            Some((last, first, count)) if *last == pack && *first + *count == line => *count += 1,
            _ => self.stretches.push((pack, line, 1)),
        }
    }

    /// Nothing if `packs` lack a line, or the lines were crafted to have no end.
    pub(super) fn lines(&self, packs: &BTreeMap<u32, Pack>) -> Option<Vec<(Address, String)>> {
        let (mut lines, mut left) = (Vec::new(), MAX_UNPACKED);
        for &(pack, first, count) in &self.stretches {
            for (number, line) in
                (first..).zip(packs.get(&pack)?.lines.get(first..first.checked_add(count)?)?)
            {
                left = left.checked_sub(line.len() + size_of::<(Address, String)>())?;
                lines.push(((pack, number), line.clone()));
            }
        }
        Some(lines)
    }
}
