//! The definitions in force, and which of them serves a claim.

use std::{collections::BTreeMap, sync::Arc};

use moorline_manifest::{GroupKind, Meta, Object};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::{Stack, definition::ClaimType};

/// The claims that a definition asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Territory {
    pub(super) claim_type: ClaimType,
    /// None for the whole cluster.
    namespace: Option<String>,
}

impl Territory {
    /// A definition that is otherwise broken has one too, so that its claims hear why nothing happens.
    pub(super) fn of(definition: &Object) -> Option<Self> {
        let is_wide = definition.value()["spec"]["permissionScope"] == "Cluster";
        let namespace = (!is_wide).then(|| definition.namespace().to_owned());
        Some(Self { claim_type: ClaimType::read(definition).ok()?, namespace })
    }

    fn holds(&self, kind: &GroupKind, namespace: &str) -> bool {
        self.claim_type.kind == *kind && self.namespace.as_ref().is_none_or(|own| own == namespace)
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.claim_type.kind == other.claim_type.kind
            && self
                .namespace
                .as_ref()
                .zip(other.namespace.as_ref())
                .is_none_or(|(ours, theirs)| ours == theirs)
    }
}

#[derive(Clone)]
pub(super) enum State {
    Loading,
    Broken(String),
    Loaded(Arc<Stack>),
}

/// One revision of a definition.
pub(super) struct Entry {
    pub(super) object: Object,
    /// None if it serves no claim.
    pub(super) territory: Option<Territory>,
    state: Mutex<State>,
}

impl Entry {
    pub(super) fn new(object: Object, territory: Option<Territory>) -> Arc<Self> {
        Arc::new(Self { object, territory, state: Mutex::new(State::Loading) })
    }

    pub(super) fn state(&self) -> State {
        self.state.lock().clone()
    }
}

#[derive(Default)]
pub(super) struct Registry {
    entries: Mutex<Vec<Arc<Entry>>>,
    changes: Mutex<BTreeMap<GroupKind, watch::Sender<()>>>,
}

impl Registry {
    pub(super) fn replace(&self, entries: Vec<Arc<Entry>>) {
        let old = std::mem::replace(&mut *self.entries.lock(), entries.clone());
        let gone = old.iter().filter(|old| !entries.iter().any(|entry| Arc::ptr_eq(entry, old)));
        gone.for_each(|entry| self.announce(entry));
    }

    pub(super) fn set_state(&self, entry: &Entry, state: State) {
        *entry.state.lock() = state;
        self.announce(entry);
    }

    fn announce(&self, entry: &Entry) {
        if let Some(territory) = &entry.territory {
            self.changes.lock().entry(territory.claim_type.kind.clone()).or_default().send_replace(());
        }
    }

    /// Fires whenever claims of this kind may render to something else.
    pub(super) fn changes(&self, kind: &GroupKind) -> watch::Receiver<()> {
        self.changes.lock().entry(kind.clone()).or_default().subscribe()
    }

    pub(super) fn serving(&self, kind: &GroupKind, namespace: &str) -> Option<Arc<Entry>> {
        let serves =
            |entry: &&Arc<Entry>| entry.territory.as_ref().is_some_and(|own| own.holds(kind, namespace));
        self.entries.lock().iter().find(serves).cloned()
    }

    pub(super) fn counts(&self) -> [(&'static str, usize); 3] {
        let states: Vec<_> = self.entries.lock().iter().map(|entry| entry.state()).collect();
        let count = |is: fn(&&State) -> bool| states.iter().filter(is).count();
        [
            ("loading", count(|state| matches!(state, State::Loading))),
            ("broken", count(|state| matches!(state, State::Broken(_)))),
            ("loaded", count(|state| matches!(state, State::Loaded(_)))),
        ]
    }
}
