//! What has come of a run's writes so far, and how that is recorded.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use moorline_manifest::ObjectId;
use moorline_plan::{Action, Live, Member, Phase};

use super::wait::Target;
use crate::{
    Error, Failure,
    cluster::Scope,
    planning::{Purpose, RunPlan},
    record::inventory::{Inventory, Store},
};

/// What the server answered to the run's writes, by the object's index in the plan.
#[derive(Clone, Default)]
pub(super) struct Replies(pub(super) HashMap<usize, Arc<Live>>);

impl Replies {
    /// An object of the input as it was last seen: in the reply to its write, or else by the plan.
    pub(super) fn latest<'a>(&'a self, plan: &'a RunPlan, index: usize) -> Option<&'a Arc<Live>> {
        self.0.get(&index).or(plan.items[index].live.as_ref())
    }
}

/// Objects are known by their index in the plan.
#[derive(Default)]
pub(super) struct Outcome {
    /// The objects for which a request may have been sent.
    pub(super) tried: HashSet<usize>,
    /// Those that are known not to be sent, because of a failure.
    pub(super) skipped: HashSet<usize>,
    pub(super) replies: Replies,
    /// The Jobs that were awaited, and seen to succeed.
    pub(super) succeeded: Vec<Target>,
    pub(super) failures: Vec<Failure>,
    /// What ended the run as a whole.
    pub(super) fatal: Option<Error>,
    /// The phases whose hooks have all succeeded.
    pub(super) done: Vec<Phase>,
    pub(super) failed_hook: Option<ObjectId>,
    pub(super) is_undone: bool,
    /// All objects are written, and Helm's hooks around them have succeeded.
    pub(super) is_installed: bool,
    /// No hook is left to run.
    pub(super) is_finished: bool,
    pub(super) has_lost_delete_hooks: bool,
}

impl Outcome {
    pub(super) fn is_good(&self) -> bool {
        self.failures.is_empty() && self.fatal.is_none()
    }

    pub(super) fn has_succeeded(&self, id: &ObjectId) -> bool {
        self.succeeded.iter().any(|job| job.id == *id)
    }

    /// Notes why an object did not get as far as it should.
    pub(super) fn fail(&mut self, scope: Scope<'_>, why: Result<Failure, Error>) {
        match why {
            Ok(failure) => self.failures.push(scope.session.fail(failure)),
            Err(fatal) => drop(self.fatal.get_or_insert(fatal)),
        }
    }

    pub(super) fn result(&self) -> Result<(), Error> {
        match &self.fatal {
            Some(fatal) => Err(fatal.clone()),
            None if self.failures.is_empty() => Ok(()),
            None => Err(Error::Failed(self.failures.clone())),
        }
    }

    /// Puts what is known in the place of the intent. It can be done again at any time.
    pub(super) fn record(&self, scope: Scope<'_>, plan: &RunPlan, inventory: &mut Inventory) {
        for (index, reply) in &self.replies.0 {
            let desired = &plan.items[*index].desired;
            let mut member = Member::applied(scope.app, desired, reply);
            let mut earlier =
                plan.members.get(desired.id()).into_iter().chain(inventory.members.get(desired.id()));
            member.succeeded = earlier.any(|earlier| earlier.succeeded && earlier.uid == member.uid);
            inventory.members.insert(desired.id().clone(), member);
        }
        super::successes::mark(&self.succeeded, inventory);

        let state = &mut inventory.state;
        if let Some(hooks) = &mut state.delete_hooks {
            let done = self.done.iter().filter(|phase| phase.is_of_deletion() && !hooks.done.contains(phase));
            hooks.done.extend(done.copied().collect::<Vec<_>>());
            if self.has_lost_delete_hooks {
                hooks.store = Store::Nowhere;
            }
        }
        if plan.purpose == Purpose::Delete {
            return;
        }
        state.installed |= self.is_installed;
        if self.is_finished {
            state.hooks = plan.hooks.digest;
        }
        if let Some(rollout) = state.rollout.as_mut().filter(|_| plan.hooks.rollout.is_some()) {
            rollout.due.retain(|(phase, _)| !self.done.contains(phase));
            rollout.failed.clone_from(&self.failed_hook);
            rollout.undone = self.is_undone;
        }
    }

    /// As [`record`](Self::record), when nothing more is going to be sent.
    pub(super) fn record_end(&self, scope: Scope<'_>, plan: &RunPlan, inventory: &mut Inventory) {
        self.record(scope, plan, inventory);
        // An object that was never sent gets its old record back. One whose write failed may have been
        // changed all the same, so its record goes on saying that a write is under way.
        for (_, item) in
            plan.items.iter().enumerate().filter(|(index, item)| item.is_sent && !self.tried.contains(index))
        {
            let untouched = plan.members.get(item.id()).map(|before| Action::Unchanged.intent(Some(before)));
            inventory.members.extend(untouched.map(|member| (item.id().clone(), member)));
        }
        if !self.is_good() && scope.session.has_unanswered_write() {
            inventory.unsettle(scope.options.lease);
        }
    }
}
