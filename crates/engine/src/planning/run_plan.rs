//! What a run has decided to do, as a value.

use std::{
    collections::{HashMap, HashSet},
    ops::Deref,
    sync::OnceLock,
};

use moorline_manifest::ObjectId;
use moorline_plan::{
    Action, Desired, Digest, Members, Phase,
    guard::{Fate, Refusal},
    order::defined_kind,
};
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::{Departure, Item, hooks::Hooks};
use crate::{GroupKind, Import, Plan, Step, cluster::Scope, record::inventory::Keeping};

/// What a run is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Purpose {
    Apply,
    Delete,
}

/// A finished plan. It can be read as the [`Draft`] that it was, and no longer changed.
///
/// It serialises to identities, actions and digests, with no manifest and so with no Secret's value.
#[derive(Serialize)]
#[serde(transparent)]
pub(crate) struct RunPlan {
    draft: Draft,
    /// The place among the items of each object, and of the CRD of each kind.
    #[serde(skip)]
    places: OnceLock<(HashMap<ObjectId, usize>, HashMap<GroupKind, usize>)>,
}

impl RunPlan {
    pub(crate) fn find(&self, id: &ObjectId) -> Option<&Desired> {
        Some(&self.items[*self.places().0.get(id)?].desired)
    }

    /// The input's CustomResourceDefinition of a kind.
    pub(crate) fn crd_of(&self, kind: &GroupKind) -> Option<&Value> {
        let place = kind.group.contains('.').then(|| self.places().1.get(kind))??;
        Some(self.items[*place].desired.object().value())
    }

    fn places(&self) -> &(HashMap<ObjectId, usize>, HashMap<GroupKind, usize>) {
        self.places.get_or_init(|| {
            let items = || self.items.iter().zip(0..);
            let crds = items().filter(|(item, _)| item.id().is_crd());
            (
                items().map(|(item, place)| (item.id().clone(), place)).collect(),
                crds.map(|(crd, place)| (defined_kind(crd.desired.object().value()), place)).collect(),
            )
        })
    }
}

impl Deref for RunPlan {
    type Target = Draft;

    fn deref(&self) -> &Draft {
        &self.draft
    }
}

/// A plan in the making, with all that was read for it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Draft {
    pub(crate) purpose: Purpose,
    /// The members before this run, with those that it imports.
    #[serde(serialize_with = "as_pairs")]
    pub(crate) members: Members,
    /// The records from which the app starts.
    #[serde(skip)]
    pub(crate) imports: Vec<Import>,
    /// One for each object of the input, in its order.
    pub(crate) items: Vec<Item>,
    pub(crate) departures: Vec<Departure>,
    /// The members among these are released, and not deleted.
    pub(crate) left_out: HashSet<ObjectId>,
    /// The members that stay though they are not in the input: for a rollback, or a deletion that is not yet to end the app.
    pub(crate) staying: Option<HashSet<ObjectId>>,
    pub(crate) hooks: Hooks,
    /// For an apply: how the delete hooks are kept.
    #[serde(skip)]
    pub(crate) keeping: Keeping,
    /// For a deletion: the hooks that run around it, each phase by a plan of its own.
    pub(crate) delete_hooks: Vec<Step>,
    pub(crate) refusals: Vec<Refusal>,
}

/// A key in JSON is text, and an identity is not.
fn as_pairs<S: Serializer>(members: &Members, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(members)
}

impl Draft {
    pub(super) fn new(
        purpose: Purpose,
        members: Members,
        items: Vec<Item>,
        hooks_digest: Option<Digest>,
    ) -> Self {
        Self {
            purpose,
            members,
            imports: Vec::new(),
            items,
            departures: Vec::new(),
            left_out: HashSet::new(),
            staying: None,
            hooks: Hooks { digest: hooks_digest, ..Hooks::default() },
            keeping: Keeping::default(),
            delete_hooks: Vec::new(),
            refusals: Vec::new(),
        }
    }

    pub(super) fn finish(self) -> RunPlan {
        let plan = RunPlan { draft: self, places: OnceLock::new() };
        tracing::trace!(plan = serde_json::to_string(&plan).unwrap_or_default(), "planned");
        plan
    }

    /// The objects of the input.
    pub(crate) fn ids(&self) -> HashSet<&ObjectId> {
        self.items.iter().map(Item::id).collect()
    }

    pub(super) fn ids_in(&self, namespace: &str) -> impl Iterator<Item = &ObjectId> {
        self.items.iter().map(Item::id).filter(move |id| id.namespace == namespace)
    }

    /// The input's CustomResourceDefinitions.
    pub(crate) fn crds(&self) -> Vec<&Value> {
        self.items.iter().filter(|item| item.id().is_crd()).map(|crd| crd.desired.object().value()).collect()
    }

    /// The members that are to be deleted.
    pub(super) fn doomed(&self) -> impl Iterator<Item = &ObjectId> {
        self.departures
            .iter()
            .filter(|departure| departure.fate == Fate::Delete)
            .map(|departure| &departure.id)
    }

    /// The hooks of the phases that are `chosen`, in order. One that is in two phases comes twice.
    pub(super) fn hooks_of(&self, chosen: fn(Phase) -> bool) -> impl Iterator<Item = usize> {
        self.hooks
            .phases
            .iter()
            .filter(move |due| chosen(due.phase))
            .flat_map(|due| due.hooks.iter().copied())
    }

    /// The indexes of the objects that are sent, hooks among them.
    pub(crate) fn to_write(&self) -> Vec<usize> {
        let sent = self.items.iter().enumerate().filter(|(_, item)| item.is_sent);
        let mut indexes: Vec<_> = sent.map(|(index, _)| index).chain(self.hooks_of(|_| true)).collect();
        indexes.sort_unstable();
        indexes.dedup();
        indexes
    }

    /// The plan as callers see it. A preview may know an object's action better, from its dry run.
    pub(crate) fn publish(&self, scope: Scope<'_>, better_known: impl Fn(usize) -> Option<Action>) -> Plan {
        let step = |index: usize| {
            let item = &self.items[index];
            let action = better_known(index).unwrap_or(item.need.action);
            Step {
                object: item.id().clone(),
                origin: Some(item.desired.object().origin().clone()),
                action,
                drift: item.need.same_manifest && action != Action::Unchanged,
                is_lost: action == Action::Create
                    && !item.id().is_secret()
                    && self.members.get(item.id()).is_some_and(|it| it.digest == Some(item.desired.digest())),
            }
        };
        let is_shown = |index: &usize| !self.items[*index].is_hook() && !self.items[*index].is_left_out();
        Plan {
            app: scope.app.clone(),
            sources: scope.options.sources.clone(),
            steps: (0..self.items.len()).filter(is_shown).map(step).collect(),
            hooks: self
                .hooks_of(|phase| phase != Phase::SyncFail)
                .map(step)
                .chain(self.delete_hooks.clone())
                .collect(),
            removals: self.departures.iter().map(Departure::removal).collect(),
            refusals: self.refusals.clone(),
            standing: None,
            saved: None,
        }
    }
}
