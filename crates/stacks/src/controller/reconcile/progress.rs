//! What a run of the engine means for a claim's conditions.

use std::collections::{BTreeMap, BTreeSet};

use moorline_engine::{Action, ApiError, Error, Event, Failure, Fate, Readiness, Report};
use moorline_manifest::{Object, ObjectId};
use serde_json::{Value, json};

use crate::controller::status::{Condition, READY, SYNCED};

/// So many children are listed in a claim's status, which must fit in one object. The inventory has them all.
const MAX_LISTED: usize = 1000;

/// Why a reconcile ended early.
pub(super) enum Fault {
    /// The claim is told, in its `Synced` condition.
    Unsynced { reason: &'static str, message: String },
    /// Someone has paused the claim's app, as this says.
    Paused(String),
    /// Something newer makes this reconcile pointless.
    Outdated,
    /// A request about the claim itself failed, so it cannot be told.
    Request(Box<ApiError>),
}

impl Fault {
    pub(super) fn unsynced(reason: &'static str, message: impl ToString) -> Self {
        Self::Unsynced { reason, message: message.to_string() }
    }
}

impl From<ApiError> for Fault {
    fn from(error: ApiError) -> Self {
        Self::Request(error.into())
    }
}

impl From<kube::Error> for Fault {
    fn from(error: kube::Error) -> Self {
        ApiError::from(error).into()
    }
}

#[derive(Default)]
pub(super) struct RunState {
    /// The `apiVersion` of each child but hooks.
    children: BTreeMap<ObjectId, String>,
    /// Of hooks too.
    readiness: BTreeMap<ObjectId, Readiness>,
    /// The children that the server has yet to accept.
    unapplied: BTreeSet<ObjectId>,
    deleting: BTreeSet<ObjectId>,
    /// Why the writes do not get through.
    obstacle: Option<String>,
}

impl RunState {
    pub(super) fn new(children: &[Object]) -> Self {
        let children = children.iter().map(|child| (child.id().clone(), child.api_version().to_owned()));
        Self { children: children.collect(), ..Self::default() }
    }

    pub(super) fn note(&mut self, event: Event) {
        match event {
            Event::Planned(plan) => {
                let members: BTreeSet<_> = plan.steps.iter().map(|step| &step.object).collect();
                self.children.retain(|id, _| members.contains(id));
                let to_write = plan.steps.iter().filter(|step| step.action != Action::Unchanged);
                self.unapplied = to_write.map(|step| step.object.clone()).collect();
            }
            Event::Applied { object, .. } => drop(self.unapplied.remove(&object)),
            Event::Readiness { object, readiness } => drop(self.readiness.insert(object, readiness)),
            Event::Deleting { object } => drop(self.deleting.insert(object)),
            Event::Removed(removal) => drop(self.deleting.remove(&removal.object)),
            Event::Retrying { reason } => self.obstacle = Some(reason),
            _ => {}
        }
    }

    /// Whether a change of some child's status could change the claim's.
    pub(super) fn has_signals(&self) -> bool {
        self.children.keys().any(|id| self.readiness.get(id) != Some(&Readiness::Accepted))
    }

    pub(super) fn api_version(&self, child: &ObjectId) -> Option<&str> {
        self.children.get(child).map(String::as_str)
    }

    /// The field `status.children`.
    pub(super) fn children(&self) -> Value {
        let entries = self.children.iter().take(MAX_LISTED).map(|(id, api_version)| {
            let ready = self.readiness.get(id).is_some_and(Readiness::is_done);
            let mut entry =
                json!({"apiVersion": api_version, "kind": id.kind, "name": id.name, "ready": ready});
            if !id.namespace.is_empty() {
                entry["namespace"] = id.namespace.as_str().into();
            }
            entry
        });
        entries.collect()
    }

    /// `Synced` and `Ready` for a run under way, unless it has nothing to complain of.
    pub(super) fn interim(&self) -> Option<(Condition, Condition)> {
        let waiting = self.waiting();
        if self.unapplied.is_empty() {
            // A failure ends the run at once, with a better message.
            let has_failed = self.readiness.values().any(Readiness::is_failed);
            return waiting.filter(|_| !has_failed).map(|ready| (Condition::met(SYNCED, "Applied"), ready));
        }
        let message =
            self.obstacle.as_deref().or(waiting.as_ref().map(|_| "some children wait for others"))?;
        let ready = waiting.unwrap_or_else(not_synced);
        Some((Condition::pending(SYNCED, "Applying", message), ready))
    }

    fn waiting(&self) -> Option<Condition> {
        let pending = self.readiness.iter().filter_map(|(id, readiness)| match readiness {
            Readiness::Pending(reason) => Some(format!("{id}: {reason}")),
            _ => None,
        });
        let message = pending.collect::<Vec<_>>().join("\n");
        (!message.is_empty()).then(|| Condition::pending(READY, "Waiting", &message))
    }

    pub(super) fn deletions(&self) -> String {
        self.deleting.iter().map(|id| format!("{id} is not gone yet")).collect::<Vec<_>>().join("\n")
    }

    /// The `Ready` condition after a run that applied every child.
    pub(super) fn outcome(&self, report: &Report) -> Result<Condition, Fault> {
        let is_unready =
            |failure: &Failure| self.readiness.get(&failure.object).is_some_and(|seen| !seen.is_done());
        let failures = match &report.error {
            None => return Ok(Condition::met(READY, "Available")),
            Some(Error::Failed(failures)) if self.unapplied.is_empty() && failures.iter().all(is_unready) => {
                failures
            }
            Some(error) => return Err(Fault::of_run(error.clone())),
        };
        // A wait that ran out says what it said while it lasted, so that the next run has nothing to write.
        let waiting = self.waiting().filter(|_| !self.readiness.values().any(Readiness::is_failed));
        Ok(waiting.unwrap_or_else(|| {
            let message = failures.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n");
            Condition::unmet(READY, "Failed", &message)
        }))
    }
}

pub(super) fn not_synced() -> Condition {
    Condition::pending(READY, "NotSynced", "see the Synced condition")
}

/// What a run did, for an Event.
pub(super) fn changes(report: &Report) -> String {
    let written = report.applied.iter().filter_map(|(id, action)| match action {
        Action::Unchanged => None,
        Action::Create => Some(format!("created {id}")),
        Action::Adopt => Some(format!("adopted {id}")),
        _ => Some(format!("updated {id}")),
    });
    let removed = report.removals.iter().filter_map(|removal| match removal.fate {
        Fate::Delete => Some(format!("deleted {}", removal.object)),
        Fate::Release => Some(format!("released {}", removal.object)),
        _ => None,
    });
    written.chain(removed).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::child;

    #[test]
    fn the_list_of_children_is_limited() {
        moorline_sandbox::testing::capped(128, || {
            let named = |n: usize| child("v1", "Secret", &json!({"metadata": {"name": n.to_string()}}));
            let children: Vec<_> = (0..5000).map(named).collect();
            assert_eq!(RunState::new(&children).children().as_array().unwrap().len(), 1000);
        });
    }
}
