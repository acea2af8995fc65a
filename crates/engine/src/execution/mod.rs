//! Carrying out a plan: write under the lock, wait without it, and prune under it again.

mod apply;
mod chronicle;
mod conclude;
mod hooks;
mod keeper;
mod outcome;
mod prune;
mod settle;
mod stage;
mod strays;
mod successes;
pub(crate) mod wait;
mod write;

use moorline_plan::Phase;
use parking_lot::Mutex;

pub(crate) use self::{chronicle::Chronicle, settle::is_at_rest};
use self::{
    keeper::{Keeper, Turns},
    outcome::Outcome,
    settle::Settling,
    stage::{Part, Stage},
};
use crate::{
    Error, Event,
    cluster::Scope,
    planning::{Item, Purpose, RunPlan},
    record::inventory::{Inventory, Locked},
};

/// Carries out `plan`, which was made against `inventory`, and gives the inventory as it then is.
///
/// A run that has nothing to write has taken no lock.
pub(crate) async fn execute(
    scope: Scope<'_>,
    plan: &RunPlan,
    run_id: &str,
    inventory: Inventory,
    locked: Option<Locked>,
) -> Result<Inventory, Error> {
    let version = locked.as_ref().map(|locked| locked.inventory.version());
    let keeper = Keeper::new(run_id, inventory, locked);
    let mut execution = Execution { scope, plan, keeper, outcome: Mutex::default() };
    match (execution.run().await, version) {
        (Err(Error::Superseded), Some(version)) => Err(Box::pin(strays::track(scope, plan, &version)).await),
        (outcome, _) => outcome.map(|()| execution.keeper.inventory),
    }
}

struct Execution<'a> {
    scope: Scope<'a>,
    plan: &'a RunPlan,
    keeper: Keeper<'a>,
    outcome: Mutex<Outcome>,
}

impl<'a> Execution<'a> {
    async fn run(&mut self) -> Result<(), Error> {
        match self.roll_out().await {
            Ok(()) => Box::pin(self.conclude()).await,
            Err(Error::Failed(failures)) if self.plan.hooks.of_phase(Phase::SyncFail).is_some() => {
                self.outcome.get_mut().failures = failures;
                // Running out of time is the most common way to fail.
                let session = self.scope.session.prolonged(self.scope.options.timeout);
                Box::pin(self.stage(Scope { session: &session, ..self.scope }, Part::Failure)).await
            }
            Err(error) => Err(error),
        }
    }

    async fn roll_out(&mut self) -> Result<(), Error> {
        let (Scope { session, options, .. }, has_written) = (self.scope, self.keeper.is_locked());
        if has_written {
            Box::pin(self.stage(self.scope, Part::Change)).await?;
        }
        let waits = options.wait || self.plan.hooks.of_phase(Phase::PostSync).is_some();
        if waits && self.plan.purpose == Purpose::Apply {
            session.emit(Event::Waiting);
            if options.forgets_diffs {
                session.forget_diffs();
            }
            self.settling().until_ready(&mut self.keeper.inventory, has_written).await?;
        } else if session.has_unanswered_write() {
            Box::pin(self.settling().confirm()).await?;
        }
        if self.plan.hooks.outlasts_wait {
            Box::pin(self.stage(self.scope, Part::Success)).await?;
        }
        Ok(())
    }

    fn settling(&self) -> Settling<'a> {
        let is_done =
            |item: &Item| self.keeper.inventory.members.get(item.id()).is_some_and(|member| member.succeeded);
        Settling::new(self.scope, self.plan, &self.outcome.lock().replies, |_| true, is_done)
    }

    /// Runs one part, records what came of it, and leaves the inventory unlocked.
    async fn stage(&mut self, scope: Scope<'_>, part: Part) -> Result<(), Error> {
        let Self { plan, keeper, outcome, .. } = self;
        let (plan, outcome, session, turns) =
            (*plan, &*outcome, keeper.fenced(scope.session), Turns::default());
        let stage = Stage { scope: Scope { session: &session, ..scope }, plan, turns: &turns, outcome };
        let progress = |inventory: &mut Inventory| outcome.lock().record(scope, plan, inventory);
        let recorded = match keeper.during(scope, &turns, Box::pin(stage.run(part)), progress).await {
            Err(Error::Superseded) => Err(Error::Superseded),
            kept => {
                let end = |inventory: &mut Inventory| outcome.lock().record_end(scope, plan, inventory);
                kept.and(keeper.record(scope.session, end).await)
            }
        };
        if matches!(recorded, Err(Error::Superseded)) {
            let jobs = std::mem::take(&mut outcome.lock().succeeded);
            successes::store(scope.session, keeper.inventory.clone(), &jobs).await;
            // What a later run has changed or deleted is no failure of this one.
            return recorded;
        }
        outcome.lock().result().and(recorded)
    }
}
