//! The run of one app of a project.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use jiff::Timestamp;
use moorline_engine::{DryRun, Event};
use moorline_project::{self as project, Absence, Change, Goal, Membership, Placement, Progress, Project};
use parking_lot::Mutex;

use super::{
    Job, Outcome, Runner, Stage, Syntax, Verdict, approval, gates::Gates, record::Recorder, render,
    renders::RenderedProject,
};
use crate::{
    Identity,
    layout::{Home, Kind, name_on},
    source::{Inputs, Snapshot},
    status::{Fault, Proposal, State, Trigger},
};

const UNAPPROVED: &str = "its target would change, and waits for an approval";
/// A plan that waits is made again after so many polls.
const PROPOSAL_POLLS: u32 = 6;

impl Runner {
    /// A failure is only a warning, which this gives, since no object is the worse for it.
    pub(super) async fn enter_in_ledger(&self, placements: &[Placement]) -> Option<String> {
        if self.settings.dry_run {
            return None;
        }
        let mut apps = BTreeMap::new();
        for Placement { site, apps: placed, .. } in placements {
            let is_member = site.as_ref().is_none_or(|site| site.membership() == Membership::Member);
            let placed = placed.iter().filter(|_| is_member);
            apps.extend(placed.map(|(app, spec)| (name_on(app, site.as_ref()), Home::of(spec))));
        }
        let error = self.ledger.add(&apps).await.err()?;
        tracing::warn!(%error, "cannot record the project's apps");
        Some(format!(
            "if this app leaves the project, a restart will forget it; let the daemon get, create and patch \
             ConfigMaps in its own namespace: {error}"
        ))
    }
}

impl Job {
    pub(super) async fn run_project_app(&self, snapshot: Arc<Snapshot>) -> Verdict {
        let mut recorder = Recorder::new(self, &self.target.name, &snapshot);
        if let Kind::Project(app) = &self.target.kind {
            recorder.begin(self.runner.settings.dry_run, &app.spec);
        }
        let prepared = self.stop.run_until_cancelled(self.prepare_app(&snapshot, &mut recorder)).await;
        let recorder = Mutex::new(recorder);
        let ended = match prepared {
            Some(Err(outcome)) => Err(outcome),
            Some(Ok((change, all_inputs))) if !self.should_stop() => {
                let listener = |progress| {
                    let Progress::Event(_, event) = progress else { return };
                    // A later commit may give another app what this run means to prune. That commit has to end it.
                    if matches!(&event, Event::Planned(plan) if !plan.removals.is_empty()) {
                        self.depends_on(&snapshot, all_inputs.clone());
                    }
                    self.should_stop();
                    self.yield_on(&event);
                    recorder.lock().note(&event);
                };
                self.heal(&change);
                let ended = Box::pin(change.run(&self.runner.clusters, listener))
                    .await
                    .map_err(|error| failed(&error));
                ended.and_then(|mut ended| ended.pop().ok_or_else(Outcome::stopped))
            }
            _ => Err(Outcome::stopped()),
        };
        let outcome = ended.as_ref().map_or_else(Outcome::clone, |ended| self.judge(ended));
        recorder.into_inner().finish(&outcome, ended.as_ref().ok().map(|ended| &ended.report));
        if let Ok(project::Outcome { absence: None, report, .. }) = ended.as_deref()
            && self.runner.settings.live_health
            && !self.runner.settings.dry_run
            && let Some(Ok(found)) = self.stop.run_until_cancelled(self.runner.locate(&self.target)).await
        {
            let ward =
                crate::health::Ward { app: found.app, identity: Identity::Daemon, way: self.target.way() };
            self.keep_vigil(ward, &found.cluster, &found.options, report);
        }
        Verdict::of(&outcome)
    }

    /// Gives the app's change, and the files of the whole project.
    async fn prepare_app(
        &self,
        snapshot: &Arc<Snapshot>,
        recorder: &mut Recorder<'_>,
    ) -> Result<(Change, Inputs), Outcome> {
        let gone =
            || Outcome::failed(Stage::Rendering, vec![Fault::new("the project no longer has this app")]);
        let (name, is_forced) = (&*self.target.name, self.request.trigger == Trigger::Forced);
        let (mut change, all_inputs) = if let Some(definitions) = &self.definitions {
            let (mut change, files) = definitions.apps.get(name).ok_or_else(gone)?.clone();
            // Its target changes when its input does.
            self.is_made_of(snapshot, Inputs::Paths(Vec::new()));
            self.verify(snapshot, files, false).await?;
            recorder.warnings.extend(definitions.warning.clone());
            if self.request.trigger.is_asked_for() {
                change.ask();
            }
            (change, Inputs::Everything)
        } else {
            // A fault in any app fails the render, so until that has succeeded any file may matter.
            self.depends_on(snapshot, Inputs::Everything);
            // The future is large, and each layer that takes it by value would copy it onto the stack.
            let render = Box::pin(self.render_project(snapshot));
            let rendered = self.runner.renders.get(snapshot, is_forced, render).await?;
            let mut change = rendered.apps.get(name).ok_or_else(gone)?.0.clone();
            self.is_made_of(snapshot, rendered.inputs_of(name, self.target.site()));
            if let Some((inputs, fingerprint)) =
                self.target.site().and_then(|site| rendered.gates.input_of(site))
                && change.retry_unless_undone_for(*fingerprint, &self.runner.clusters).await
            {
                self.depends_on(snapshot, inputs.clone());
            }
            self.await_turn(&rendered, &change, recorder).await?;
            recorder.warnings.extend(rendered.warning.clone());
            (change, rendered.all_inputs())
        };
        if let Some(need) = &self.failed_need {
            let fault = Fault::new(format!("not run, since it needs {need}, which failed"));
            return Err(Outcome::failed(Stage::Applying, vec![fault]));
        }
        self.equip(change.options_mut());
        change.steer(self.recheck(), self.stop.clone());
        Ok((change, all_inputs))
    }

    /// Holds back a new input until the targets before this one are ready on it. A repair never waits.
    async fn await_turn(
        &self,
        rendered: &RenderedProject,
        change: &Change,
        recorder: &mut Recorder<'_>,
    ) -> Result<(), Outcome> {
        let Runner { settings, clusters, soaks, .. } = &*self.runner;
        let site =
            self.target.site().filter(|site| !settings.dry_run && site.membership() == Membership::Member);
        let Some(site) = site else { return Ok(()) };
        let hold_for = async |obstacle: Option<String>| match obstacle {
            Some(why) if rendered.gates.brings_news(&self.target.name, change, clusters).await => {
                Err(Outcome::skipped(State::Held, why))
            }
            _ => Ok(()),
        };
        hold_for(rendered.gates.earlier_target(site, clusters, soaks).await).await?;

        // This comes before the order within the target, so that one approval serves all of it.
        let known = self.proposal();
        if site.needs_approval() && known.as_ref().is_none_or(|known| known.approved_by.is_none()) {
            let is_recent = |known: &Proposal| {
                let age = Timestamp::now().duration_since(known.time).unsigned_abs();
                self.request.trigger == Trigger::Retry && age < settings.poll.saturating_mul(PROPOSAL_POLLS)
            };
            recorder.proposal = match known.filter(is_recent) {
                Some(known) => Some(known),
                None => Box::pin(change.proposal(clusters))
                    .await
                    .and_then(|report| approval::propose(&report, &recorder.credited, Some(site.target()))),
            };
            if recorder.proposal.is_some() {
                return Err(Outcome::skipped(State::Held, UNAPPROVED));
            }
        }
        let behind_need = self.held_need.as_ref().map(|need| format!("waits for {need}, which is held"));
        hold_for(rendered.gates.earlier_batch(site, clusters, soaks).await.or(behind_need)).await
    }

    async fn render_project(&self, snapshot: &Arc<Snapshot>) -> Result<RenderedProject, Outcome> {
        let (daemon, clusters, mut settings) =
            (&self.runner.settings, &self.runner.clusters, project::Settings::default());
        let project =
            Project::load_untrusted(snapshot.root(), &self.target.path).map_err(|error| failed(&error))?;
        (settings.options, settings.render) =
            (self.runner.options(snapshot), render::options(&self.runner, snapshot, None));
        let not_yet =
            || Outcome::skipped(State::Held, "the clusters of this commit's selectors are not known yet");
        let members = self.runner.fleets.known(&snapshot.commit().hash, &project).ok_or_else(not_yet)?;
        let placements = project.placements(&members).map_err(|error| failed(&error))?;
        settings.members = Some(members);
        settings.secrets_from = Some(self.runner.identities.own.clone());
        let goal = if daemon.dry_run { Goal::Preview(DryRun::Server) } else { Goal::Apply };
        self.runner.metrics.rendered();
        let whole = async {
            Box::pin(Change::prepare(&project, goal, clusters, settings)).await?.split(clusters).await
        };
        let (changes, mut apps) = (whole.await.map_err(|error| failed(&error))?, HashMap::new());
        let mut checked = Vec::<(moorline_render::Inputs, Inputs)>::new();
        for change in &changes {
            let Some((subject, (_, read))) = change.subjects().zip(change.inputs()).next() else { continue };
            // Most sites have read the same files.
            let inputs = match checked.iter().find(|(same, _)| same == read) {
                Some((_, inputs)) => inputs.clone(),
                None => {
                    let inputs = self.check_inputs(snapshot, read).await?;
                    checked.push((read.clone(), inputs.clone()));
                    inputs
                }
            };
            apps.insert(name_on(subject.app.name(), subject.site.as_ref()), (change.clone(), inputs));
        }
        let gates = Gates::new(&changes, |site| {
            let on_site = project.apps().filter_map(|(app, _)| apps.get(&name_on(app, Some(site))));
            let inputs = Inputs::union(on_site.map(|(_, inputs)| inputs));
            let fingerprint = snapshot.fingerprint(&inputs);
            (inputs, fingerprint)
        });
        Ok(RenderedProject { apps, gates, warning: self.runner.enter_in_ledger(&placements).await, project })
    }

    /// Watches the app, if it is on the daemon's own cluster.
    fn heal(&self, change: &Change) {
        let runner = &self.runner;
        for (app, target) in change.apps().zip(change.targets()) {
            if !runner.settings.dry_run && self.target.is_automatic() && target == project::Target::default()
            {
                runner.healers.watch(
                    &self.target.name,
                    app.clone(),
                    &Identity::Daemon,
                    &runner.identities.own,
                );
            }
        }
    }

    fn judge(&self, ended: &project::Outcome) -> Outcome {
        match &ended.absence {
            None => Outcome::of(&ended.report, self.runner.settings.dry_run, self.syntax()),
            Some(_) if self.stop.is_cancelled() => Outcome::stopped(),
            Some(Absence::Failed(error)) => failed(error),
            Some(Absence::Unapproved) => Outcome::skipped(State::Held, UNAPPROVED),
            Some(Absence::Outside(left @ Membership::Left)) => Outcome::skipped(State::Orphaned, left),
            Some(Absence::Outside(membership)) => Outcome::skipped(State::Held, membership),
            Some(Absence::Unreachable(why)) => Outcome::failed(
                Stage::Preparing,
                vec![Fault::new(format!("its cluster cannot be reached: {why}"))],
            ),
            Some(Absence::Held(hold)) => Outcome::skipped(State::Paused, hold),
            Some(_) => Outcome::skipped(State::DryRun, "its cluster does not exist yet"),
        }
    }
}

fn failed(error: &project::Error) -> Outcome {
    match error {
        project::Error::Stopped => Outcome::stopped(),
        project::Error::Input(problems) => {
            Outcome::failed(Stage::Rendering, Syntax::ProjectFile.faults(problems))
        }
        other => Outcome::failed(Stage::Rendering, vec![Fault::new(other)]),
    }
}
