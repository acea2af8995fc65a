//! One look at one claim: render it and run the engine, or delete its children.

mod children;
mod progress;
mod restored;

use std::{sync::atomic::Ordering, time::Duration};

use futures::StreamExt;
use kube::{Api, api::DynamicObject, runtime::controller::Action};
use moorline_app::{Defaults, Goal, Launch, Rendered};
use moorline_engine::{ApiError, App, Error, Event, Reach, Report, Run};
use moorline_manifest::{Meta, Object};
use serde_json::json;
use tokio::sync::SemaphorePermit;
use tokio_util::sync::CancellationToken;

use self::progress::{Fault, RunState, not_synced};
pub(super) use self::restored::Inheritance;
use super::{
    Shared,
    api::as_object,
    back_off,
    claims::Worker,
    exceptions, finalizer,
    registry::{Entry, State},
    status::{Condition, READY, Reporter, SYNCED},
    tracked::Tracked,
};
use crate::{definition::Scope, patchers::default_namespace};

const LONGEST_PAUSE: Duration = Duration::from_secs(5 * 60);
/// How soon a child that is still in use is looked at again.
const HELD_PAUSE: Duration = Duration::from_secs(30);
/// How soon the claim of a paused app is looked at again.
const RESUME_POLL: Duration = Duration::from_secs(5);
/// A run that ends within this time writes the claim's status only once.
const REPORT_DELAY: Duration = Duration::from_millis(500);

/// When to look at the claim again.
enum Next {
    OnChange,
    After(Duration),
    /// After a pause that grows with each failure.
    Retry,
}

pub(super) async fn run(worker: &Worker, tracked: &Tracked, uid: &str) -> Action {
    let next = look(worker, tracked, uid).await.unwrap_or_else(|error| {
        let claim = tracked.reference();
        match error.code() {
            Some(409) => tracing::debug!(%claim, "the claim changed meanwhile"),
            _ => tracing::warn!(%claim, %error, "a request about the claim failed"),
        }
        Next::Retry
    });
    worker.shared.metrics.reconciled(&worker.claim_type.kind, !matches!(next, Next::Retry));
    let mut memory = tracked.memory.lock();
    let failures = std::mem::take(&mut memory.failures);
    match next {
        Next::OnChange => Action::await_change(),
        Next::After(pause) => Action::requeue(pause),
        Next::Retry => {
            memory.failures = failures.saturating_add(1);
            Action::requeue(back_off(failures, LONGEST_PAUSE))
        }
    }
}

async fn look(worker: &Worker, tracked: &Tracked, uid: &str) -> Result<Next, ApiError> {
    let Some(Ok(turn)) = worker.stop.run_until_cancelled(worker.turns.acquire()).await else {
        return Ok(Next::OnChange);
    };
    let (shared, reference) = (&*worker.shared, tracked.reference());
    let outdated = tracked.wake.begin(&worker.stop);
    let namespace = reference.namespace.as_deref().unwrap_or_default();
    let entry = shared.registry.serving(&worker.claim_type.kind, namespace);
    let territory = entry.as_ref().and_then(|entry| entry.territory.as_ref());
    let api = worker.api(namespace, &territory.map_or(&worker.claim_type, |own| &own.claim_type).version);
    let claim =
        api.get_opt(&reference.name).await?.as_ref().and_then(as_object).filter(|claim| claim.uid() == uid);
    let (Some(claim), Ok(app)) = (claim, App::new(&shared.settings.inventory_namespace, uid)) else {
        return Ok(Next::OnChange);
    };
    let reporter = Reporter::new(shared, api.clone(), &claim);
    let mut this =
        Reconcile { worker, shared, tracked, api, claim: &claim, app, reporter, outdated, turn: Some(turn) };
    let outcome = match entry {
        entry if claim.is_terminating() => this.finalize(entry.as_deref()).await,
        Some(entry) => this.converge(&entry).await,
        None => this.abandon().await,
    };
    match outcome {
        Ok(next) => Ok(next),
        Err(Fault::Request(error)) => Err(*error),
        Err(Fault::Outdated) => Ok(Next::After(Duration::from_secs(1))),
        Err(Fault::Paused(message)) => {
            this.unsynced(Condition::unmet(SYNCED, "Paused", &message)).await;
            Ok(Next::After(RESUME_POLL))
        }
        Err(Fault::Unsynced { reason, message }) => {
            this.unsynced(Condition::unmet(SYNCED, reason, &message)).await;
            Ok(Next::Retry)
        }
    }
}

struct Reconcile<'a> {
    worker: &'a Worker,
    shared: &'a Shared,
    tracked: &'a Tracked,
    api: Api<DynamicObject>,
    claim: &'a Object,
    app: App,
    reporter: Reporter<'a>,
    outdated: CancellationToken,
    turn: Option<SemaphorePermit<'a>>,
}

impl Reconcile<'_> {
    async fn converge(&mut self, entry: &Entry) -> Result<Next, Fault> {
        let stack = match entry.state() {
            State::Loaded(stack) => stack,
            State::Loading => return Ok(Next::OnChange),
            State::Broken(fault) => {
                return Err(Fault::unsynced("DefinitionBroken", format!("{}: {fault}", entry.object.id())));
            }
        };
        let mut launch = self.launch(Some(entry))?;
        let options = launch.options_mut();
        if stack.definition.scope == Scope::Namespaced {
            options.reach = Reach::Namespace;
        }
        self.tracked.memory.lock().inheritance.add_to(options);
        let children = self.children(entry, &stack, options);
        let children = self.outdated.run_until_cancelled(children).await.ok_or(Fault::Outdated)??;
        finalizer::set(&self.api, self.claim, true).await?;
        self.tracked.watch_children(&self.shared.cluster, &self.app);

        let mut progress = RunState::new(&children.objects);
        let parent = children.objects.first().map(restored::parent_labels).unwrap_or_default();
        let seen_to_drift = self.tracked.wake.drifted.swap(0, Ordering::Relaxed);
        let run = launch.start(Goal::Apply, &self.shared.cluster, children);
        let report = self.follow(run, &mut progress).await;
        if let Some(error @ (Error::Outdated | Error::Refused(_))) = &report.error
            && error.pause().is_none()
        {
            // The next render goes on from another past.
            self.tracked.memory.lock().rendered.take_if(|rendered| rendered.has_chart());
        }
        self.tracked.wake.has_signals.store(progress.has_signals(), Ordering::Relaxed);
        self.announce_changes(&report, seen_to_drift).await;
        // If this fails, the claim is told what the run met, and the retry looks again.
        if self.inherit(&report, &progress, &parent).await.unwrap_or(false) {
            return Ok(Next::After(Duration::ZERO));
        }
        let ready = match progress.outcome(&report) {
            // Some children exist now, so they are listed.
            Err(Fault::Unsynced { reason, message }) if !report.failures.is_empty() => {
                self.report(Condition::unmet(SYNCED, reason, &message), not_synced(), Some(&progress)).await;
                return Ok(Next::Retry);
            }
            outcome => outcome?,
        };
        let is_settled = ready.is_met;
        Ok(match self.report(Condition::met(SYNCED, "Applied"), ready, Some(&progress)).await && is_settled {
            true if report.summary().held > 0 => Next::After(HELD_PAUSE),
            true => Next::After(self.shared.settings.resync),
            false => Next::Retry,
        })
    }

    /// Needs neither the templates nor the definition: the inventory says what there is.
    async fn finalize(&mut self, entry: Option<&Entry>) -> Result<Next, Fault> {
        self.tracked.let_go();
        if !finalizer::is_held(self.claim) {
            return Ok(Next::OnChange);
        }
        let was_orphaning = self.tracked.memory.lock().was_orphaning;
        if was_orphaning || finalizer::is_orphaning(self.shared, self.claim, &self.app).await? {
            self.reporter.announce("Orphaned", &format!("the children stay, as the app {}", self.app)).await;
        } else {
            let mut launch = self.launch(entry)?;
            launch.options_mut().hooks = false;
            let run = launch.start(Goal::Delete, &self.shared.cluster, Rendered::default());
            let report = self.follow(run, &mut RunState::default()).await;
            self.announce_changes(&report, 0).await;
            report.into_result().map_err(Fault::of_run)?;
        }
        // The status may have been written meanwhile.
        let now = self.api.get_opt(self.claim.name()).await?.as_ref().and_then(as_object);
        if let Some(claim) = now.filter(|now| now.uid() == self.claim.uid()) {
            finalizer::set(&self.api, &claim, false).await?;
        }
        Ok(Next::OnChange)
    }

    /// A claim that was never ours may be another controller's, and is left untouched.
    async fn abandon(&mut self) -> Result<Next, Fault> {
        self.tracked.let_go();
        if finalizer::is_held(self.claim) {
            let message = "no StackDefinition serves this claim; its children stay as they are";
            if !self.unsynced(Condition::unmet(SYNCED, "NoDefinition", message)).await {
                return Ok(Next::Retry);
            }
        }
        Ok(Next::OnChange)
    }

    fn launch(&self, entry: Option<&Entry>) -> Result<Launch, Fault> {
        let mut spec = exceptions::read(entry.map(|entry| &entry.object), self.claim)
            .map_err(|message| Fault::unsynced("InvalidAnnotation", message))?;
        spec.namespace = Some(default_namespace(self.claim).to_owned());
        spec.timeout = Some(self.shared.settings.timeout);
        Ok(Launch::new(self.app.clone(), &spec, Defaults::default()))
    }

    /// Follows a run to its end. Once it only waits, another claim gets its turn and the status says why.
    async fn follow(&mut self, mut run: Run, progress: &mut RunState) -> Report {
        let mut report_at = None;
        loop {
            tokio::select! {
                event = run.next() => {
                    let Some(event) = event else { break };
                    if !matches!(event, Event::Planned(_) | Event::Applied { .. } | Event::Warning { .. }) {
                        self.turn = None;
                        report_at.get_or_insert(tokio::time::Instant::now() + REPORT_DELAY);
                    }
                    progress.note(event);
                }
                () = self.outdated.cancelled() => {
                    run.stopper().stop();
                    break;
                }
                Some(()) = futures::future::OptionFuture::from(report_at.map(tokio::time::sleep_until)) => {
                    report_at = None;
                    self.report_progress(progress).await;
                }
            }
        }
        run.follow(|event| progress.note(event)).await
    }

    async fn report_progress(&mut self, progress: &RunState) {
        if self.claim.is_terminating() {
            let ready = Condition::pending(READY, "Deleting", &progress.deletions());
            self.report(Condition::met(SYNCED, "Deleting"), ready, None).await;
        } else if let Some((synced, ready)) = progress.interim() {
            self.report(synced, ready, Some(progress)).await;
        }
    }

    async fn unsynced(&mut self, synced: Condition) -> bool {
        self.report(synced, not_synced(), None).await
    }

    async fn report(&mut self, synced: Condition, ready: Condition, progress: Option<&RunState>) -> bool {
        let counted = self.shared.metrics.count_claim(&self.worker.claim_type.kind, ready.reason);
        self.tracked.memory.lock().counted = Some(counted);
        let fields = progress.map_or_else(|| json!({}), |progress| json!({"children": progress.children()}));
        self.reporter.report(&[synced, ready], fields).await
    }

    /// A plan takes a child that someone deleted for a new one, which only the watch knows better.
    async fn announce_changes(&self, report: &Report, seen_to_drift: usize) {
        if !report.has_changes() {
            return;
        }
        let steps = report.plan.iter().flat_map(|plan| &plan.steps);
        let drifted = steps.filter(|step| step.drift).count().max(seen_to_drift);
        self.shared.metrics.drifted(&self.worker.claim_type.kind, drifted);
        let reason = match () {
            () if self.claim.is_terminating() => "Deleted",
            () if drifted > 0 => "Repaired",
            () => "Applied",
        };
        self.reporter.announce(reason, &progress::changes(report)).await;
    }
}

impl Fault {
    fn of_run(error: Error) -> Self {
        if let Some(pause) = error.pause() {
            return Self::Paused(pause.to_string());
        }
        match error {
            Error::Stopped | Error::Superseded | Error::Outdated => Self::Outdated,
            Error::Refused(refusals) => Self::unsynced(
                "Refused",
                refusals.iter().map(exceptions::explain).collect::<Vec<_>>().join("\n"),
            ),
            other => Self::unsynced("ApplyFailed", other),
        }
    }
}
