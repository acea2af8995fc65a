//! What an inventory says of its app's revisions.

use moorline_plan::Digest;
use serde::{Deserialize, Serialize};

use crate::Ending;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Trail {
    /// It is in the names of companions, which outlast a rename, so that a new app of the old name has others.
    pub(crate) id: String,
    /// How many revisions the last apply was to keep.
    pub(crate) limit: usize,
    /// Oldest first.
    pub(crate) revisions: Vec<Entry>,
    /// Of the current revision's manifests.
    pub(crate) input: Option<Digest>,
    /// A revision stays ready though a later run of it fails.
    pub(crate) last_run: Ending,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) rejection: Option<Rejection>,
    /// The id of the trail that was last carried over from a former name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) heir_of: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) revision: u32,
    pub(crate) result: Ending,
    pub(crate) storage: Storage,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Storage {
    /// A run has set out to store it. If that is cut off, the next run of the same input does it.
    Pending,
    Stored,
    /// History is off, or may not be written.
    Nowhere,
}

/// A rollback that no apply has followed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rejection {
    /// The last revision that came from the source.
    pub(crate) rejected: u32,
    /// Of its manifests.
    pub(crate) input: Option<Digest>,
    pub(crate) restored: u32,
}

impl Trail {
    pub(crate) fn new(revisions: Vec<Entry>) -> Self {
        Self { id: format!("{:08x}", fastrand::u32(..)), revisions, ..Self::default() }
    }

    pub(crate) fn current(&self) -> Option<&Entry> {
        self.revisions.last()
    }

    pub(crate) fn entry(&self, revision: u32) -> Option<&Entry> {
        self.revisions.iter().find(|entry| entry.revision == revision)
    }

    pub(crate) fn amend(&mut self, revision: u32, change: impl FnMut(&mut Entry)) {
        self.revisions.iter_mut().filter(|entry| entry.revision == revision).for_each(change);
    }

    /// The last revision before the current one that was ready, and can be read.
    pub(crate) fn previous_ready(&self) -> Option<u32> {
        let mut earlier = self.revisions.iter().rev().skip(1);
        earlier
            .find(|entry| entry.result == Ending::Ready && entry.storage != Storage::Nowhere)
            .map(|entry| entry.revision)
    }

    pub(crate) fn inherit(&mut self, id: &str, earlier: &[Entry]) {
        self.revisions.splice(..0, earlier.iter().copied());
        self.heir_of = Some(id.to_owned());
    }

    /// Makes `revision` the current one, and drops those that are no longer to be kept.
    pub(crate) fn push(&mut self, revision: u32, input: Option<Digest>, storage: Storage) {
        self.revisions.retain(|entry| entry.storage != Storage::Nowhere);
        self.revisions.push(Entry { revision, result: Ending::Unfinished, storage });
        (self.input, self.last_run) = (input, Ending::Unfinished);
        // What cannot be stored replaces nothing.
        let surplus = if storage == Storage::Nowhere {
            0
        } else {
            self.revisions.len().saturating_sub(self.limit.max(1))
        };
        let needed = [
            self.previous_ready(),
            self.rejection.map(|it| it.rejected),
            self.rejection.map(|it| it.restored),
        ];
        let mut positions = 0..;
        self.revisions
            .retain(|entry| positions.next() >= Some(surplus) || needed.contains(&Some(entry.revision)));
    }
}
