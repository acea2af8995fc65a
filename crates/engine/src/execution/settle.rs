//! Waiting, without the lock, until the whole input is ready or a later run takes over.

use std::{collections::HashMap, sync::Arc};

use moorline_manifest::{Object, ObjectId};
use moorline_plan::{Action, kinds};
use moorline_status::Readiness;
use tokio::sync::mpsc;

use super::{
    keeper::{is_superseded, until_superseded},
    outcome::Replies,
    successes,
};
use crate::{
    Error, Event, Failure,
    cluster::Scope,
    execution::wait::{self, Change, Observed, Target},
    planning::{Item, RunPlan},
    record::inventory::Inventory,
    terms::Doing,
};

/// The objects of a run that has done its writing, without hooks and without Jobs that are known to be done.
pub(crate) struct Settling<'a> {
    scope: Scope<'a>,
    plan: &'a RunPlan,
    targets: Vec<Target>,
    manifests: HashMap<&'a ObjectId, (&'a Object, Action)>,
}

/// Whether one look finds every object ready, and no success of a Job that has yet to be recorded.
pub(crate) async fn is_at_rest(scope: Scope<'_>, plan: &RunPlan) -> bool {
    let is_done = |item: &Item| plan.members.get(item.id()).is_some_and(|member| member.succeeded);
    let Settling { targets, manifests, .. } =
        Settling::new(scope, plan, &Replies::default(), |_| true, is_done);
    if manifests.values().any(|(manifest, _)| successes::is_fleeting(manifest)) {
        return false;
    }
    let observed = wait::look(scope, &targets, &plan.crds()).await;
    observed.is_ok_and(|all| all.iter().all(|observed| observed.readiness.is_done()))
}

impl<'a> Settling<'a> {
    pub(super) fn new(
        scope: Scope<'a>,
        plan: &'a RunPlan,
        replies: &Replies,
        chosen: impl Fn(&Item) -> bool,
        is_done: impl Fn(&Item) -> bool,
    ) -> Self {
        let (mut targets, mut manifests) = (Vec::new(), HashMap::new());
        for (index, item) in plan.items.iter().enumerate().filter(|(_, item)| chosen(item)) {
            let Item { desired, of_type, .. } = item;
            let id = desired.id();
            match replies.latest(plan, index).filter(|_| !is_done(item)) {
                _ if desired.hook().is_some() || item.is_left_out() => {}
                Some(live) => {
                    let resource = Arc::clone(&of_type.resource);
                    targets.push(Target { id: id.clone(), resource, live: Arc::clone(live) });
                    manifests.insert(id, (desired.object(), item.need.action));
                }
                None if scope.options.wait => {
                    scope.session.emit(Event::Readiness { object: id.clone(), readiness: Readiness::Ready });
                }
                None => {}
            }
        }
        Self { scope, plan, targets, manifests }
    }

    /// Waits for every object, and records each Job's success in `inventory` as soon as it is seen.
    #[tracing::instrument(name = "wait", level = "debug", skip_all)]
    pub(crate) async fn until_ready(
        &self,
        inventory: &mut Inventory,
        has_written: bool,
    ) -> Result<(), Error> {
        let session = self.scope.session;
        let (sender, seen) = mpsc::unbounded_channel();
        let planned = &*inventory;
        let waiting = async move {
            // A run that changed nothing writes only for a Job that is going to vanish.
            let on_success = move |job: &Target| {
                if has_written
                    || self.manifests.get(&job.id).is_some_and(|(job, _)| successes::is_fleeting(job))
                {
                    sender.send(job.clone()).ok();
                }
            };
            let outcome = tokio::select! {
                outcome = self.failures(has_written, &on_success) => outcome?,
                () = until_superseded(session, planned) => return Err(Error::Superseded),
            };
            // What a later run has changed or deleted is no failure of this one.
            if Box::pin(is_superseded(session, planned)).await {
                Err(Error::Superseded)
            } else {
                self.report(outcome)
            }
        };
        let (outcome, recorded) = tokio::join!(waiting, successes::record(session, planned, seen));
        if let Some(recorded) = recorded.filter(|recorded| recorded.state.intent == inventory.state.intent) {
            *inventory = recorded;
        }
        outcome
    }

    /// For a run that does not wait: checks that the writes outlasted a break in the connection.
    pub(crate) async fn confirm(&self) -> Result<(), Error> {
        let failures = self.casualties(self.targets.iter().collect()).await?;
        self.report(failures)
    }

    /// Waits for every object, and gives the failures without telling anyone of them.
    pub(super) async fn failures(
        &self,
        has_written: bool,
        on_success: &(dyn Fn(&Target) + Sync),
    ) -> Result<Vec<Failure>, Error> {
        let session = self.scope.session;
        let is_written =
            |id: &ObjectId| self.manifests.get(id).is_some_and(|(_, action)| *action != Action::Unchanged);
        let change = Change { plan: self.plan, has_written, is_written: &is_written, on_success };
        let observed = wait::until_applied(self.scope, &self.targets, change)
            .await
            .doing("wait for the app's objects")?;
        let failures = self.unready(&observed);
        // In a run that never had to wait, nobody has had the time to get in between.
        if !failures.is_empty() || !(session.has_waited() || session.has_unanswered_write()) {
            return Ok(failures);
        }
        let unwatched = self.targets.iter().zip(&observed).filter(|(_, observed)| !observed.is_seen_intact);
        Box::pin(self.casualties(unwatched.map(|(target, _)| target).collect())).await
    }

    fn unready(&self, observed: &[Observed]) -> Vec<Failure> {
        // What is still pending when another object fails has not had its time.
        let was_cut_short = observed.iter().any(|observed| observed.readiness.is_failed());
        let failure = |(target, Observed { readiness, .. }): (&Target, &Observed)| {
            let (object, action) =
                self.manifests.get(&target.id).filter(|_| !was_cut_short || readiness.is_failed())?;
            let mut failure = Failure::of_readiness(object, readiness)?;
            if readiness.is_failed()
                && *action == Action::Unchanged
                && target.id.type_parts() == ("batch", "Job")
            {
                failure.message.push_str("; it is from an earlier run: delete it to run it again");
            }
            Some(failure)
        };
        self.targets.iter().zip(observed).filter_map(failure).collect()
    }

    async fn casualties(&self, mut targets: Vec<&Target>) -> Result<Vec<Failure>, Error> {
        // What runs to an end may be cleared away afterwards.
        targets.retain(|target| !kinds::runs_once(&target.id));
        let casualties = wait::casualties(self.scope, self.plan, &targets).await;
        let failure = |(id, why): (&ObjectId, String)| {
            let readiness = Readiness::Failed(why);
            let failure = Failure::of_readiness(self.manifests.get(id)?.0, &readiness);
            self.scope.session.emit(Event::Readiness { object: id.clone(), readiness });
            failure
        };
        Ok(casualties.doing("check the app's objects")?.into_iter().filter_map(failure).collect())
    }

    fn report(&self, failures: Vec<Failure>) -> Result<(), Error> {
        let failures: Vec<_> = failures.into_iter().map(|failure| self.scope.session.fail(failure)).collect();
        if failures.is_empty() { Ok(()) } else { Err(Error::Failed(failures)) }
    }
}
