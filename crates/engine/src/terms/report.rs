//! How a run ended.

use std::{collections::BTreeMap, sync::Arc};

use moorline_manifest::ObjectId;
use moorline_plan::{Action, Diff, guard::Fate};
use moorline_status::Readiness;
use serde::Serialize;

use crate::{Error, Event, Failure, Log, Plan, Removal};

/// All that a run's events said, and its outcome.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The last plan, if the run got so far.
    pub plan: Option<Arc<Plan>>,
    /// What was done to each object that was sent, or that needed no sending.
    pub applied: BTreeMap<ObjectId, Action>,
    /// How each object that was awaited stood at the end.
    pub readiness: BTreeMap<ObjectId, Readiness>,
    /// What became of the members that left the input.
    pub removals: Vec<Removal>,
    /// The changed fields, if [`Options::diff`](crate::Options::diff) asked for them.
    pub diffs: Vec<Arc<Diff>>,
    /// The objects that failed.
    pub failures: Vec<Failure>,
    /// What crashed containers wrote last, if [`Options::logs`](crate::Options::logs) asked for it.
    pub logs: Vec<Arc<Log>>,
    /// The objects that were not sent because of a failure.
    pub skipped: Vec<ObjectId>,
    /// The warnings.
    pub warnings: Vec<String>,
    /// What the app's charts have to say, after an apply that changed something.
    pub notes: Option<String>,
    /// The last revision that the run has made.
    pub revision: Option<u32>,
    /// The earlier revision that the cluster holds in place of the input.
    pub rolled_back_to: Option<u32>,
    /// Why the run did not succeed.
    pub error: Option<Error>,
    pub(crate) basis: super::seen::Basis,
}

/// The counts of a [`Report`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// Objects that were made.
    pub created: usize,
    /// Objects that were changed, with those adopted and replaced.
    pub updated: usize,
    /// Objects that needed no change.
    pub unchanged: usize,
    /// Members that were deleted.
    pub pruned: usize,
    /// Objects that were rejected, failed, or were not ready or gone in time.
    pub failed: usize,
    /// Those of the updated that were not the app's before.
    pub adopted: usize,
    /// Those of the updated that were deleted and made again.
    pub replaced: usize,
    /// Objects that were not sent because of a failure.
    pub skipped: usize,
    /// Members that were left in the cluster and are no longer tracked.
    pub released: usize,
    /// Members that left the input and are still tracked.
    pub held: usize,
    /// Objects that were seen to be ready.
    pub ready: usize,
    /// Objects that the server accepted and that give no sign of readiness.
    pub accepted: usize,
}

impl std::iter::Sum for Summary {
    fn sum<I: Iterator<Item = Self>>(summaries: I) -> Self {
        summaries.fold(Self::default(), |all, one| Self {
            created: all.created + one.created,
            updated: all.updated + one.updated,
            unchanged: all.unchanged + one.unchanged,
            pruned: all.pruned + one.pruned,
            failed: all.failed + one.failed,
            adopted: all.adopted + one.adopted,
            replaced: all.replaced + one.replaced,
            skipped: all.skipped + one.skipped,
            released: all.released + one.released,
            held: all.held + one.held,
            ready: all.ready + one.ready,
            accepted: all.accepted + one.accepted,
        })
    }
}

impl Report {
    /// The counts.
    pub fn summary(&self) -> Summary {
        let applied = |action| self.applied.values().filter(|done| **done == action).count();
        let removed = |fate| self.removals.iter().filter(|removal| removal.fate == fate).count();
        let seen = |readiness| self.readiness.values().filter(|seen| **seen == readiness).count();
        let (adopted, replaced) = (applied(Action::Adopt), applied(Action::Replace));
        Summary {
            created: applied(Action::Create),
            updated: applied(Action::Update) + adopted + replaced,
            unchanged: applied(Action::Unchanged),
            pruned: removed(Fate::Delete),
            failed: self.failures.len(),
            adopted,
            replaced,
            skipped: self.skipped.len(),
            released: removed(Fate::Release),
            held: removed(Fate::Hold),
            ready: seen(Readiness::Ready),
            accepted: seen(Readiness::Accepted),
        }
    }

    /// Whether any object was changed, or in a preview would be.
    pub fn has_changes(&self) -> bool {
        let Summary { created, updated, pruned, released, .. } = self.summary();
        let runs_hooks =
            self.error.is_none() && self.plan.as_ref().is_some_and(|plan| !plan.hooks.is_empty());
        created + updated + pruned + released > 0 || runs_hooks
    }

    /// Whether everything that was looked at is ready or accepted.
    pub fn is_ready(&self) -> bool {
        self.readiness.values().all(|readiness| matches!(readiness, Readiness::Ready | Readiness::Accepted))
    }

    /// The counts, or the reason why the run did not succeed.
    pub fn into_result(self) -> Result<Summary, Error> {
        let summary = self.summary();
        self.error.map_or(Ok(summary), Err)
    }

    pub(crate) fn note(&mut self, event: &Event) {
        match event {
            Event::Planned(plan) => {
                let unchanged = plan.steps.iter().filter(|step| step.action == Action::Unchanged);
                self.applied = unchanged.map(|step| (step.object.clone(), step.action)).collect();
                self.plan = Some(Arc::clone(plan));
            }
            Event::Applied { object, action } => drop(self.applied.insert(object.clone(), *action)),
            Event::Readiness { object, readiness } => {
                drop(self.readiness.insert(object.clone(), readiness.clone()))
            }
            Event::Removed(removal) => self.removals.push(removal.clone()),
            Event::Diff(diff) => self.diffs.push(Arc::clone(diff)),
            Event::Failed(failure) => self.failures.push(failure.clone()),
            Event::Log(log) => self.logs.push(Arc::clone(log)),
            Event::Skipped { object, .. } => self.skipped.push(object.clone()),
            Event::Warning { message } => self.warnings.push(message.clone()),
            Event::Notes { text } => self.notes = Some(text.clone()),
            Event::Revision { revision } => self.revision = Some(*revision),
            Event::RollingBack { .. } => self.readiness.clear(),
            Event::RolledBack { to } => self.rolled_back_to = Some(*to),
            Event::LockBusy { .. }
            | Event::Question(_)
            | Event::Retrying { .. }
            | Event::Throttled
            | Event::Hooks { .. }
            | Event::Waiting
            | Event::Soaking { .. }
            | Event::Deleting { .. } => {}
        }
    }
}
