//! Writing what one app's run does into the store, the metrics and the log.

use std::{sync::Arc, time::Instant};

use jiff::Timestamp;
use moorline_engine::{self as engine, Diff, Event, Fate, Plan, Report};

use super::{Job, Outcome, Stage, approval, diff};
use crate::source::Snapshot;
use crate::status::{
    Action, AppStatus, Commit, Fault, LONGEST_LINE, ObjectStatus, Proposal, Readiness, RunRecord, State,
    Trigger, shorten,
};

const RUNS_KEPT: usize = 10;
const MOST_PROBLEMS: usize = 50;

pub(super) struct Recorder<'a> {
    job: &'a Job,
    app: &'a str,
    commit: Arc<Commit>,
    /// The last commit that has changed the app.
    pub(super) credited: Arc<Commit>,
    /// Whether the cluster has had this input before, if that is known.
    is_applied: Option<bool>,
    is_repair: bool,
    /// What stays waiting if the app is held.
    pub(super) proposal: Option<Proposal>,
    started: (Timestamp, Instant),
    planned: bool,
    diffs: Vec<Arc<Diff>>,
    /// Earlier diffs, as text, which is a tenth of their size.
    shown: Vec<crate::status::ObjectDiff>,
    pub(super) identity: Option<String>,
    pub(super) warnings: Vec<String>,
}

impl<'a> Recorder<'a> {
    pub(super) fn new(job: &'a Job, app: &'a str, snapshot: &Snapshot) -> Self {
        let (commit, mut is_applied) = (Arc::clone(snapshot.commit()), None);
        let mut credited = Arc::clone(&commit);
        job.runner.store.update(app, |app| {
            app.memory.meet(snapshot, &job.target);
            is_applied = app.memory.is_applied(snapshot, &job.target);
            app.memory.credited().into_iter().for_each(|commit| credited = Arc::clone(commit));
        });
        let started = (Timestamp::now(), Instant::now());
        Self {
            job,
            app,
            commit,
            credited,
            is_applied,
            is_repair: false,
            proposal: None,
            started,
            planned: false,
            diffs: Vec::new(),
            shown: Vec::new(),
            identity: None,
            warnings: Vec::new(),
        }
    }

    /// Shows what the app's settings say of its runs.
    pub(super) fn begin(&self, dry_run: bool, spec: &moorline_project::Spec) {
        let budget = match spec.max_prune {
            // One that is below the default lifts nothing.
            Some(engine::Budget::Objects(count @ 11..)) => Some(format!("max-prune={count}")),
            Some(engine::Budget::Percent(share @ 1..)) => Some(format!("max-prune={share}%")),
            _ => None,
        };
        let lifted = spec.allow.iter().map(ToString::to_string).chain(budget).collect();
        self.job.runner.store.update(self.app, |app| (app.dry_run, app.summary.lifted) = (dry_run, lifted));
    }

    pub(super) fn note(&mut self, event: &Event) {
        let (runner, trigger) = (&self.job.runner, self.job.request.trigger);
        match event {
            Event::Planned(plan) => {
                // Whether a Secret has a new value or has drifted, only its files can tell.
                let is_news = |step: &engine::Step| {
                    step.is_news() && !(step.object.is_secret() && self.is_applied == Some(true))
                };
                self.is_repair = !plan.steps.iter().any(is_news) && plan.pruned().next().is_none();
                self.planned = true;
            }
            Event::Diff(diff) => return self.diffs.push(Arc::clone(diff)),
            // Whoever looks at a rollout that hangs wants to see what set it off.
            Event::Waiting => return self.show_change(false),
            _ => {}
        }
        runner.store.update(self.app, |app| match event {
            Event::Planned(plan) => lay_out(app, plan),
            Event::Applied { object, action } => app.object(object).into_iter().for_each(|object| {
                object.action = Some(in_kubectl_terms(*action));
            }),
            Event::Readiness { object, readiness } => {
                show_readiness(app, object, readiness);
                let awaited = match readiness {
                    engine::Readiness::Pending(reason) => Some(format!("{object}: {reason}")),
                    // The line must not go on naming an object that is no longer awaited.
                    _ if app.summary.message.starts_with(&format!("{object}: ")) => {
                        let other = app.objects.iter().find(|it| it.readiness == Readiness::Waiting);
                        other.map(|it| format!("{}: {}", it.id, it.message))
                    }
                    _ => None,
                };
                if let Some(awaited) = awaited {
                    self.wait(app, trigger, awaited);
                }
            }
            Event::LockBusy { holder } => self.wait(app, trigger, format!("locked by {holder}")),
            Event::Retrying { reason } => self.wait(app, trigger, format!("trying again: {reason}")),
            Event::Failed(failure) => set(app, &failure.object, Readiness::Failed, &failure.message),
            Event::Skipped { object, after } => {
                set(app, object, Readiness::Unknown, &format!("skipped after {after}"))
            }
            Event::Deleting { object } => set(app, object, Readiness::Waiting, "being deleted"),
            Event::Removed(removal) if removal.fate == Fate::Delete => {
                set(app, &removal.object, Readiness::Gone, "");
                app.object(&removal.object)
                    .into_iter()
                    .for_each(|object| object.action = Some(Action::Pruned));
            }
            Event::Removed(removal) => set(app, &removal.object, Readiness::Kept, &removal.reason),
            _ => {}
        });
    }

    fn show_change(&mut self, dry_run: bool) {
        let store = &self.job.runner.store;
        let objects = store.read(self.app, |app, _| app.objects.clone()).filter(|_| self.planned);
        let diffs = std::mem::take(&mut self.diffs);
        let change =
            objects.and_then(|objects| diff::change(&self.shown, &diffs, &objects, &self.credited, dry_run));
        self.shown = change.iter().flat_map(|change| change.diffs.clone()).collect();
        store.update(self.app, |app| {
            app.last_change.take_if(|earlier| earlier.dry_run);
            match change {
                Some(repair) if self.is_repair && !dry_run => app.last_repair = Some(repair),
                Some(change) => (app.last_change, app.last_repair) = (Some(change), None),
                None => {}
            }
        });
    }

    /// A retry leaves the failure on show, so that an alert on it does not flap.
    fn wait(&self, app: &mut AppStatus, trigger: Trigger, message: String) {
        if trigger.is_urgent() || app.summary.state.success() != Some(false) {
            (app.summary.state, app.summary.message) = (State::Waiting, shorten(message, LONGEST_LINE));
            (app.summary.commit, app.problems) = (Some(Arc::clone(&self.commit)), Vec::new());
            self.job.runner.notifier.tell(app, false);
        }
    }

    /// `report` is the engine's, if the run got that far.
    pub(super) fn finish(mut self, outcome: &Outcome, report: Option<&Report>) {
        // A look for the end of a pause is no run to show or to count.
        if outcome.state == Some(State::Paused)
            && self.job.was_paused()
            && self.job.request.trigger == Trigger::Retry
        {
            return;
        }
        let approved = self.job.proposal().filter(|proposal| proposal.approved_by.is_some());
        if outcome.state == Some(State::Held) {
            // That is no run, and the line goes on naming the last one.
            return self.job.runner.store.update(self.app, |app| {
                (app.summary.state, app.summary.message) =
                    (State::Held, shorten(outcome.message.clone(), LONGEST_LINE));
                app.summary.waiting = Some(Arc::clone(&self.credited));
                set_proposal(app, self.proposal.take().or(approved));
                self.job.runner.notifier.tell(app, false);
            });
        }
        let refused = report.filter(|_| outcome.state == Some(State::Refused) && !outcome.dry_run);
        self.proposal = refused.and_then(|report| approval::propose(report, &self.credited, None));
        let is_spent = report.is_some_and(|report| report.has_changes() || report.error.is_none());
        match approved {
            // It has lapsed, and the plan that replaces it should not wait for the next retry.
            Some(_) if refused.is_some() => self.job.runner.requests.notice(self.app, Trigger::Settings),
            Some(approved) if !is_spent => self.proposal = Some(approved),
            _ => {}
        }
        let (runner, trigger, seconds) =
            (&self.job.runner, self.job.request.trigger, self.started.1.elapsed().as_secs_f64());
        let message = shorten(outcome.message.clone(), LONGEST_LINE);
        self.warnings.extend(report.into_iter().flat_map(|report| report.warnings.iter().cloned()));
        self.count(outcome, report, seconds);
        self.show_change(outcome.dry_run);
        runner.store.update(self.app, |app| {
            let (state, commit, started) = (outcome.state, Arc::clone(&self.commit), self.started.0);
            // Retries that fail alike share a line, or they would push out the run that broke the app.
            app.runs.pop_front_if(|last| {
                [last.trigger, trigger] == [Trigger::Retry; 2] && last.message == message
            });
            app.runs.truncate(RUNS_KEPT - 1);
            app.runs.push_front(RunRecord {
                trigger,
                commit,
                started,
                seconds,
                state,
                message: message.clone(),
            });
            if state.is_some() || is_spent {
                set_proposal(app, self.proposal.take());
            }
            let Some(state) = state else { return };

            if outcome.dry_run || matches!(state, State::Off | State::Orphaned) {
                for object in app.objects.iter_mut().filter(|object| object.readiness != Readiness::Failed) {
                    object.readiness = Readiness::Unknown;
                }
                app.summary.ready = 0;
            }
            app.objects.iter_mut().filter(|_| !self.planned).for_each(|object| object.action = None);
            let mut leftovers = std::mem::take(&mut app.leftovers);
            leftovers.retain(|id| app.object(id).is_none());
            app.leftovers = leftovers;
            app.problems = outcome.problems.iter().take(MOST_PROBLEMS).cloned().collect();
            if let Some(more) = outcome.problems.len().checked_sub(MOST_PROBLEMS).filter(|more| *more > 0) {
                app.problems.push(Fault::new(format!("and {more} more")));
            }
            app.warnings = self
                .warnings
                .iter()
                .take(MOST_PROBLEMS)
                .map(|it| shorten(it.clone(), LONGEST_LINE))
                .collect();
            app.identity = self.identity.clone();
            let summary = &mut app.summary;
            (summary.state, summary.message, summary.warnings) = (state, message, self.warnings.len());
            (summary.commit, summary.finished) = (Some(Arc::clone(&self.commit)), Some(Timestamp::now()));
            summary.checked = if self.planned { summary.finished } else { summary.checked };
            self.place_commits(app, outcome);
            runner.notifier.tell(app, outcome.changed);
        });
    }

    /// Says which commit the cluster has, and which one it lacks.
    fn place_commits(&self, AppStatus { summary, memory, .. }: &mut AppStatus, outcome: &Outcome) {
        let waiting = Some(Arc::clone(&self.credited));
        match summary.state {
            State::RolledBack => (summary.deployed, summary.waiting) = (None, waiting),
            State::Orphaned => summary.waiting = None,
            _ if outcome.stage == Stage::Applied && !outcome.dry_run => {
                (summary.deployed, summary.waiting) = (Some(Arc::clone(&self.commit)), None);
                memory.note_applied();
            }
            State::Refused => summary.waiting = waiting,
            _ => summary.waiting = waiting.filter(|_| self.is_applied == Some(false)),
        }
        summary.live &= summary.state.success() != Some(false);
        if summary.state == State::Off {
            summary.commit.clone_from(&summary.deployed);
        }
    }

    fn count(&self, outcome: &Outcome, report: Option<&Report>, seconds: f64) {
        let (app, metrics, trigger) = (self.app, &self.job.runner.metrics, self.job.request.trigger);
        let Some(state) = outcome.state else { return };
        metrics.ran(app, trigger, outcome, seconds);
        if let Some(report) = report {
            let steps = report.plan.iter().flat_map(|plan| &plan.steps);
            let differed =
                |id| report.applied.get(id).is_some_and(|action| *action != engine::Action::Unchanged);
            metrics.drifted(app, steps.filter(|step| step.drift && differed(&step.object)).count());
            if let Some(engine::Error::Refused(refusals)) = &report.error {
                refusals.iter().for_each(|refusal| metrics.refused(app, refusal.guard.name()));
            }
        }
        let (commit, trigger, detail) = (self.commit.short(), trigger.as_str(), &outcome.message);
        let (ended, state) = (state, state.as_str());
        match ended {
            State::Failed | State::Refused | State::RolledBack => {
                tracing::warn!(app, commit, trigger, state, seconds, detail, "run failed");
            }
            State::Orphaned => tracing::warn!(app, commit, trigger, state, seconds, detail, "app orphaned"),
            _ => tracing::info!(app, commit, trigger, state, seconds, detail, "run ended"),
        }
    }
}

pub(crate) fn show_readiness(app: &mut AppStatus, object: &engine::ObjectId, readiness: &engine::Readiness) {
    let shown = match readiness {
        engine::Readiness::Ready => Readiness::Ready,
        engine::Readiness::Accepted => Readiness::Accepted,
        engine::Readiness::Pending(_) => Readiness::Waiting,
        engine::Readiness::Failed(_) => Readiness::Failed,
    };
    set(app, object, shown, readiness.reason().unwrap_or_default());
}

/// An approval that has come in while the plan was made again stays, if that is the same plan.
fn set_proposal(app: &mut AppStatus, mut proposal: Option<Proposal>) {
    if let Some((new, old)) =
        proposal.as_mut().zip(app.proposal.take()).filter(|(new, old)| new.digest == old.digest)
    {
        new.approved_by = old.approved_by;
    }
    app.summary.approvable =
        proposal.as_ref().filter(|it| it.approved_by.is_none()).map(|it| it.digest.clone());
    app.proposal = proposal;
}

fn in_kubectl_terms(action: engine::Action) -> Action {
    match action {
        engine::Action::Create => Action::Created,
        engine::Action::Unchanged => Action::Unchanged,
        _ => Action::Configured,
    }
}

/// Lists the objects of a plan. One that stays as it is keeps the readiness that it had.
fn lay_out(app: &mut AppStatus, plan: &Plan) {
    let mut objects = Vec::with_capacity(plan.steps.len());
    for step in &plan.steps {
        let unchanged = step.action == engine::Action::Unchanged;
        let earlier = app.object(&step.object).filter(|it| unchanged && it.readiness != Readiness::Kept);
        let (readiness, message) =
            earlier.map_or((Readiness::Unknown, String::new()), |it| (it.readiness, it.message.clone()));
        let action = unchanged.then_some(Action::Unchanged);
        objects.push(ObjectStatus { id: step.object.clone(), action, readiness, message });
    }
    objects.extend(plan.removals.iter().filter(|removal| removal.fate != Fate::Forget).map(|removal| {
        ObjectStatus {
            id: removal.object.clone(),
            action: None,
            readiness: Readiness::Kept,
            message: if removal.reason.is_empty() {
                "no longer in git".to_owned()
            } else {
                removal.reason.clone()
            },
        }
    }));
    objects.sort_by(|a, b| a.id.cmp(&b.id));
    app.summary.objects = plan.steps.len();
    app.summary.ready = objects.iter().filter(|object| object.readiness.is_done()).count();
    app.objects = objects;
}

fn set(app: &mut AppStatus, id: &engine::ObjectId, readiness: Readiness, message: &str) {
    let Some(object) = app.object(id) else { return };
    let before = std::mem::replace(&mut object.readiness, readiness);
    object.message = shorten(message.to_owned(), LONGEST_LINE);
    app.summary.ready =
        (app.summary.ready + usize::from(readiness.is_done())).saturating_sub(before.is_done().into());
}
