//! The parts of a run that write objects and run hooks, and the order within each.

use std::collections::BTreeSet;

use moorline_manifest::ObjectId;
use moorline_plan::{Live, Phase, kinds};
use parking_lot::Mutex;

use super::{keeper::Turns, outcome::Outcome, settle::Settling, successes};
use crate::{
    ApiError, Error, Event,
    cluster::{
        Scope,
        api::{Detail, Request},
        discovery::Resource,
    },
    planning::{Item, RunPlan},
    terms::Doing,
};

/// A part of a run.
#[derive(Clone, Copy, Debug)]
pub(super) enum Part {
    /// The objects, with the hooks before, among and right after them.
    Change,
    /// What follows once they are ready.
    Success,
    /// What follows if that does not happen.
    Failure,
}

/// What the steps of a part work with. Each write takes a turn, and no wait does.
#[derive(Clone, Copy)]
pub(super) struct Stage<'a> {
    pub(super) scope: Scope<'a>,
    pub(super) plan: &'a RunPlan,
    pub(super) turns: &'a Turns,
    pub(super) outcome: &'a Mutex<Outcome>,
}

impl Stage<'_> {
    #[tracing::instrument(name = "apply", level = "debug", skip(self))]
    pub(super) async fn run(self, part: Part) {
        match part {
            Part::Change => self.change().await,
            Part::Success => {
                self.hooks_while_good(&[Phase::PostSync]).await;
                if self.is_good() {
                    self.clear_away_argo_cd_hooks().await;
                    self.outcome.lock().is_finished = true;
                }
            }
            Part::Failure => {
                self.outcome.lock().is_undone = true;
                if let Some(phase) = self.plan.hooks.of_phase(Phase::SyncFail) {
                    self.run_phase(phase).await;
                }
            }
        }
    }

    pub(super) fn is_good(self) -> bool {
        self.outcome.lock().is_good()
    }

    async fn change(self) {
        if let Err(error) = self.prepare().await {
            self.outcome.lock().fatal = Some(error);
        }
        let before =
            [Phase::PreInstall, Phase::PreUpgrade, Phase::PreSync, Phase::PreDelete, Phase::PreRollback];
        if before.iter().any(|phase| self.plan.hooks.of_phase(*phase).is_some()) {
            // A hook may need the input's Namespaces and CRDs.
            self.along_graph(&|item| kinds::holds_objects(item.id())).await;
            self.hooks_while_good(&before).await;
        }
        if self.is_good() {
            self.in_waves().await;
        }
        // Helm does not wait for readiness before these, and some workloads are never ready without them.
        self.hooks_while_good(&[
            Phase::PostInstall,
            Phase::PostUpgrade,
            Phase::PostDelete,
            Phase::PostRollback,
        ])
        .await;

        if !self.is_good() {
            return successes::note_so_far(self).await;
        }
        let mut outcome = self.outcome.lock();
        (outcome.is_installed, outcome.is_finished) = (true, !self.plan.hooks.outlasts_wait);
    }

    async fn hooks_while_good(self, phases: &[Phase]) {
        for phase in &self.plan.hooks.phases {
            if phases.contains(&phase.phase) && self.is_good() {
                self.run_phase(phase).await;
            }
        }
    }

    async fn in_waves(self) {
        let items = &self.plan.items;
        let hooks = self.plan.hooks.of_phase(Phase::Sync).map_or(&[][..], |phase| &phase.hooks);
        let wave_of_hook = |index: usize| items[index].desired.hook().map_or(0, |hook| hook.weight());
        let of_objects = items.iter().filter(|item| item.is_sent).map(|item| item.wave);
        let waves: BTreeSet<_> = of_objects.chain(hooks.iter().copied().map(wave_of_hook)).collect();
        let mut ready_below = i64::MIN;
        for wave in waves {
            self.until_ready(|item| (ready_below..wave).contains(&item.wave)).await;
            ready_below = wave;
            if self.is_good() {
                self.along_graph(&|item| item.wave == wave).await;
            }
            let hooks: Vec<_> = hooks.iter().copied().filter(|index| wave_of_hook(*index) == wave).collect();
            if self.is_good() && !hooks.is_empty() {
                self.run_hooks(Phase::Sync, &hooks).await;
            }
            if !self.is_good() {
                return self.skip_the_rest();
            }
        }
        self.outcome.lock().done.push(Phase::Sync);
    }

    async fn until_ready(self, chosen: impl Fn(&Item) -> bool) {
        if !self.plan.items.iter().any(|item| chosen(item) && !item.is_hook()) {
            return;
        }
        let settling = {
            let outcome = self.outcome.lock();
            let is_done = |item: &Item| {
                outcome.has_succeeded(item.id())
                    || !item.is_sent
                        && self.plan.members.get(item.id()).is_some_and(|member| member.succeeded)
            };
            Settling::new(self.scope, self.plan, &outcome.replies, chosen, is_done)
        };
        match settling.failures(true, &|job| self.outcome.lock().succeeded.push(job.clone())).await {
            Ok(failures) => {
                failures.into_iter().for_each(|failure| self.outcome.lock().fail(self.scope, Ok(failure)))
            }
            Err(fatal) => self.outcome.lock().fail(self.scope, Err(fatal)),
        }
    }

    fn skip_the_rest(self) {
        let outcome = self.outcome.lock();
        let Some(failure) = outcome.failures.first().filter(|_| outcome.fatal.is_none()) else { return };
        for (index, item) in self.plan.items.iter().enumerate() {
            if item.is_sent && !outcome.tried.contains(&index) && !outcome.skipped.contains(&index) {
                self.scope
                    .session
                    .emit(Event::Skipped { object: item.id().clone(), after: failure.object.clone() });
            }
        }
    }

    async fn prepare(self) -> Result<(), Error> {
        let (Scope { session, app, options }, _turn) = (self.scope, self.turns.take().await);
        let name = &options.namespace;
        if options.create_namespace && !self.plan.ids().contains(&ObjectId::new("", "Namespace", "", name)) {
            self.create_namespace(name).await.doing(format_args!("create namespace {name}"))?;
        }
        let Some(change) = &self.plan.keeping.secret else { return Ok(()) };
        match change.make(session, app).await {
            Err(error) if error.is_forbidden() || error.is_invalid() => {
                if change.is_write() {
                    session.warn(format!(
                        "the app's delete hooks will not run, since they cannot be kept: {error}"
                    ));
                    self.outcome.lock().has_lost_delete_hooks = true;
                }
                Ok(())
            }
            made => made.doing("keep the app's delete hooks"),
        }
    }

    async fn create_namespace(self, name: &str) -> Result<(), ApiError> {
        let request = Request::get(&Resource::namespaces(), "", name).detail(Detail::Metadata);
        // Someone who may not read Namespaces may not make one either, and may well have this one.
        match self.scope.session.find::<Live>(&request).await {
            Ok(None) => self.scope.session.ensure_namespace(name).await,
            Err(error) if !error.is_forbidden() => Err(error),
            _ => Ok(()),
        }
    }
}
