//! Running hooks: Helm's one after the other, and Argo CD's a wave at a time.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use moorline_manifest::hook::{ARGO_CD, HELM};
use moorline_plan::{Action, Desired, HOOK_RUN, Hook, Live, Need, Owner, Phase, kinds};
use moorline_status::Readiness;
use serde_json::Value;

use super::{stage::Stage, write::Writer};
use crate::{
    ApiError, Error, Event, Failure,
    cluster::api::Detail,
    planning::{HookPhase, Occasion, Trouble, submission::Examined},
};

const POD_POLL: Duration = Duration::from_millis(500);

/// A hook that exists for this phase.
struct Started {
    index: usize,
    live: Arc<Live>,
    /// This run made it, and did not find it.
    is_written: bool,
}

/// What an object that already has a hook's name means for this phase.
enum Standing {
    /// An interrupted run of the same change has started it, so it counts.
    Ours,
    /// The same hook is at work for another change. It must not be cut off, but it says nothing of this one.
    Running,
    Outdated,
}

impl Stage<'_> {
    pub(super) async fn run_phase(self, HookPhase { phase, hooks }: &HookPhase) {
        if self.run_hooks(*phase, hooks).await {
            self.outcome.lock().done.push(*phase);
        }
    }

    /// Runs `hooks` until one fails, deletes those whose policy says so, and gives whether all have succeeded.
    #[tracing::instrument(name = "hooks", level = "debug", skip(self, hooks))]
    pub(super) async fn run_hooks(self, phase: Phase, hooks: &[usize]) -> bool {
        let session = self.scope.session;
        session.emit(Event::Hooks { phase });
        let wave = |index: &usize| self.hook(*index).filter(|hook| hook.is_of_argo_cd()).map(Hook::weight);
        let (mut ended, mut is_good) = (Vec::new(), true);
        for together in hooks.chunk_by(|one, other| wave(one).is_some() && wave(one) == wave(other)) {
            let mut started = Vec::new();
            for &index in together {
                match self.start(phase, index).await {
                    Ok(hook) => started.push(hook),
                    Err(trouble) => {
                        self.fail_hook(phase, index, self.writer(index).explain(trouble));
                        is_good = false;
                        break;
                    }
                }
            }
            let ends: Vec<_> = started.iter().map(|hook| self.finish(hook)).collect();
            for (hook, end) in started.iter().zip(join_all(ends).await) {
                is_good &= end.is_ok();
                ended.push((hook.index, Arc::clone(&hook.live), end.is_ok()));
                end.unwrap_or_else(|why| self.fail_hook(phase, hook.index, why));
            }
            if !is_good {
                break;
            }
        }
        // A hook that has only outlasted the run goes on, and the next run awaits it.
        let is_cut_off = session.has_ended() || self.outcome.lock().fatal.is_some();
        for (index, live, succeeded) in ended.into_iter().filter(|_| !is_cut_off) {
            // A later phase of the same sync may need it, as a Job needs its account.
            let is_needed =
                succeeded && wave(&index).is_some() && !phase.is_of_deletion() && phase != Phase::SyncFail;
            if !is_needed && self.hook(index).is_some_and(|hook| hook.is_deleted_after(succeeded)) {
                self.clear_away(index, &live).await;
            }
        }
        is_good
    }

    /// Follows a sync that has succeeded, in this run or over several.
    pub(super) async fn clear_away_argo_cd_hooks(self) {
        for index in 0..self.plan.items.len() {
            if !self.hook(index).is_some_and(|hook| hook.is_of_argo_cd() && hook.is_deleted_after(true)) {
                continue;
            }
            let writer = self.writer(index);
            let request = writer.resource().get(writer.id()).detail(Detail::Metadata);
            let has_run =
                |live: &Live| Occasion::of(live).is_some_and(|it| it.phase != Phase::SyncFail.to_string());
            match self.scope.session.find::<Live>(&request).await {
                Ok(Some(live)) if has_run(&live) => self.clear_away(index, &live).await,
                Ok(_) => {}
                Err(error) => self.warn_of_litter(index, error.into()),
            }
        }
    }

    fn hook(&self, index: usize) -> Option<&Hook> {
        self.plan.items[index].desired.hook()
    }

    fn writer(&self, index: usize) -> Writer<'_> {
        Writer::new(self.scope, self.plan, index)
            .needing(Need { action: Action::Update, same_manifest: false })
    }

    fn fail_hook(self, phase: Phase, index: usize, why: Result<Failure, Error>) {
        let mut outcome = self.outcome.lock();
        if why.is_ok() && phase != Phase::SyncFail && !self.scope.session.has_ended() {
            outcome.failed_hook.get_or_insert_with(|| self.plan.items[index].id().clone());
        }
        outcome.fail(self.scope, why);
    }

    async fn clear_away(self, index: usize, live: &Live) {
        if self.scope.options.prune {
            let _turn = self.turns.take().await;
            if let Err(trouble) = self.writer(index).delete(live.uid()).await {
                self.warn_of_litter(index, trouble);
            }
        }
    }

    fn warn_of_litter(self, index: usize, trouble: Trouble) {
        let why = match trouble {
            Trouble::Api(error) => error.to_string(),
            Trouble::Taken(refusal) | Trouble::Guarded(refusal) => refusal.to_string(),
            Trouble::InTheWay(reason) => reason,
            Trouble::Marked => "it is marked to be left alone".to_owned(),
        };
        self.scope
            .session
            .warn(format!("the hook {} was not cleaned up: {why}", self.plan.items[index].id()));
    }

    /// Applies a hook, unless an interrupted run has started it already.
    async fn start(self, phase: Phase, index: usize) -> Result<Started, Trouble> {
        let (occasion, mut desired) =
            (self.plan.hooks.occasion(phase), Desired::clone(&self.plan.items[index].desired));
        desired.object_mut().set_annotation(HOOK_RUN, &occasion.annotation());
        let writer = self.writer(index).of(&desired);

        let mut turn = self.turns.take().await;
        let mut seen = None;
        if let Some(earlier) = writer.examine().await? {
            let found = Started { index, live: Arc::clone(&earlier.live), is_written: false };
            match self.standing(writer, &earlier, &occasion) {
                Standing::Ours => return Ok(found),
                Standing::Outdated => {}
                Standing::Running => {
                    drop(turn);
                    let end = self.finish(&found).await;
                    if self.scope.session.has_ended() || matches!(end, Err(Err(_))) {
                        return Ok(found);
                    }
                    turn = self.turns.take().await;
                }
            }
            let is_replaceable = is_replaceable(writer, &earlier.live);
            if !(kinds::runs_once(desired.id()) || is_replaceable && self.is_made_anew(&desired)) {
                seen = Some(earlier.live);
            } else if !is_replaceable {
                return Err(Trouble::InTheWay("it is no hook, and not the app's to delete".to_owned()));
            } else if let Some(deleted) = writer.delete(earlier.live.uid()).await? {
                drop(turn);
                writer.until_gone(deleted).await?;
                turn = self.turns.take().await;
            }
        }
        let need = Need::of(self.scope.app, &desired, None, seen.as_deref());
        let live = writer.needing(need).write(seen.as_ref()).await?.live;
        drop(turn);
        Ok(Started { index, live, is_written: true })
    }

    /// For a hook that can also be updated in place. What a chart has made up would be lost if the run were killed.
    fn is_made_anew(self, desired: &Desired) -> bool {
        let is_precious = desired.id().is_secret() && desired.has_made_up_fields();
        self.scope.options.prune && !is_precious && desired.hook().is_some_and(Hook::is_made_anew)
    }

    fn standing(self, writer: Writer<'_>, Examined { object, live }: &Examined, now: &Occasion) -> Standing {
        let is_same =
            |then: &Occasion| then == now || then.hooks == now.hooks && !self.plan.hooks.has_new_secret;
        let Some(then) = Occasion::of(live).filter(is_same) else { return Standing::Outdated };
        if live.is_terminating()
            || Owner::rival(self.scope.app, live).is_some()
            || !is_awaited(writer.desired)
        {
            return Standing::Outdated;
        }
        let readiness = match writer.id().type_parts() {
            ("", "Pod") => end_of_pod(object).unwrap_or(Readiness::Pending(String::new())),
            _ => self.scope.options.rules.judge(object),
        };
        let is_running = readiness.is_pending() && writer.desired.hook().is_some_and(Hook::is_made_anew);
        match then == *now {
            true if is_running || readiness == Readiness::Ready => Standing::Ours,
            false if is_running => Standing::Running,
            _ => Standing::Outdated,
        }
    }

    async fn finish(
        self,
        Started { index, live, is_written }: &Started,
    ) -> Result<(), Result<Failure, Error>> {
        let writer = self.writer(*index);
        if is_awaited(writer.desired) {
            self.ready(*index, Arc::clone(live), *is_written).await?;
        }
        // A Pod is ready while it runs, but a hook has to end.
        if writer.id().type_parts() == ("", "Pod") && !self.scope.options.rehearsal {
            let readiness = pod_end(writer).await.map_err(|error| writer.explain(error.into()))?;
            return Failure::of_readiness(writer.desired.object(), &readiness)
                .map_or(Ok(()), |failure| Err(Ok(failure)));
        }
        Ok(())
    }
}

fn is_awaited(desired: &Desired) -> bool {
    kinds::runs_once(desired.id()) || desired.hook().is_some_and(Hook::is_of_argo_cd)
}

/// Whether the object that has the hook's name is a hook too, or somebody's for the guards to judge.
fn is_replaceable(writer: Writer<'_>, earlier: &Live) -> bool {
    let app = writer.scope.app;
    [HELM, ARGO_CD].iter().any(|key| earlier.annotation(key).is_some())
        || Owner::rival(app, earlier).is_some()
        || writer.member.is_some_and(|member| member.is(app, earlier))
}

async fn pod_end(writer: Writer<'_>) -> Result<Readiness, ApiError> {
    let (session, request) = (writer.scope.session, writer.resource().get(writer.id()));
    loop {
        match end_of_pod(&session.call(&request).await?) {
            Some(end) => return Ok(end),
            None => session.pause(POD_POLL).await?,
        }
    }
}

fn end_of_pod(pod: &Value) -> Option<Readiness> {
    match pod["status"]["phase"].as_str()? {
        "Succeeded" => Some(Readiness::Ready),
        "Failed" => Some(Readiness::Failed("its Pod ended with an error".to_owned())),
        _ => None,
    }
}
