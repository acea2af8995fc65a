//! Scalars that are one value in several places.
//!
//! Kustomize puts the very same label into an object's metadata, selector and template. A later edit of
//! one of them so changes them all, until something writes the object anew.

use std::{collections::HashMap, num::NonZeroU32};

use super::Node;

#[derive(Clone, Copy)]
pub(crate) struct Link {
    /// Shared by the scalars of one object that are one value.
    group: NonZeroU32,
    /// Whether the others have yet to follow an edit of this one.
    edited: bool,
}

impl Link {
    pub(crate) fn new(group: NonZeroU32) -> Self {
        Self { group, edited: false }
    }

    pub(super) fn edited(self) -> Self {
        Self { edited: true, ..self }
    }
}

impl Node {
    /// Whether this, or a value right inside it, has an edit to pass on.
    pub(crate) fn has_linked_edit(&self) -> bool {
        let values = self.entries().iter().map(|entry| &entry.value);
        values.chain([self]).any(|node| node.link.is_some_and(|link| link.edited))
    }

    /// Passes edits on within this object. Of several, the last in the order of keys wins.
    pub(crate) fn spread_linked_edits(&mut self) {
        let mut edits = HashMap::new();
        self.collect_edits(&mut edits);
        if !edits.is_empty() {
            self.for_each_link(&mut |node, group| {
                if let Some(edit) = edits.get(&group) {
                    *node = Node { link: Some(Link::new(group)), ..Node::clone(edit) };
                }
            });
        }
    }

    /// A copy that is a value of its own throughout.
    pub(crate) fn unlinked(&self) -> Self {
        let mut copy = self.clone();
        copy.for_each_link(&mut |node, _| node.link = None);
        copy
    }

    fn collect_edits(&self, edits: &mut HashMap<NonZeroU32, Node>) {
        if let Some(link) = self.link.filter(|link| link.edited) {
            edits.insert(link.group, self.clone());
        }
        let mut entries: Vec<_> = self.entries().iter().collect();
        entries.sort_by_key(|entry| &entry.key);
        entries
            .into_iter()
            .map(|entry| &entry.value)
            .chain(self.items())
            .for_each(|child| child.collect_edits(edits));
    }

    fn for_each_link(&mut self, visit: &mut impl FnMut(&mut Node, NonZeroU32)) {
        if let Some(Link { group, .. }) = self.link {
            return visit(self, group);
        }
        self.entries_mut().into_iter().flatten().for_each(|entry| entry.value.for_each_link(visit));
        self.items_mut().into_iter().flatten().for_each(|item| item.for_each_link(visit));
    }
}
