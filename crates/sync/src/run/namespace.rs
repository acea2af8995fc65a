//! The run of a namespace, whether a directory or a Waybill asks for it.

use std::sync::Arc;

use futures::{StreamExt, future::OptionFuture};
use moorline_app::{Goal, Launch, Rendered};
use moorline_engine::{App, Cluster, DryRun, Error, Event, Report, Run};

use super::{Job, Outcome, Stage, Verdict, is_pending, record::Recorder, render};
use crate::{
    Identity,
    layout::{Annotations, PRUNE_WHITELIST, Policy, why_off},
    source::{Inputs, Snapshot},
    status::{Fault, State},
    waybill::{Keys, Reporter},
};

/// All that the engine needs.
struct Prepared {
    app: App,
    launch: Launch,
    policy: Policy,
    /// The annotations that the policy is from, if a watch has shown them and the server has yet to be asked.
    hearsay: Option<Annotations>,
    cluster: Cluster,
    rendered: Rendered,
    /// For a Waybill: the newest commit that touched its path.
    last_change: Option<String>,
}

impl Job {
    pub(super) async fn run_namespace(&self, snapshot: Arc<Snapshot>) -> Verdict {
        let (runner, name) = (&self.runner, &self.target.name);
        let reporter = self.target.waybill().map(|waybill| Reporter {
            client: runner.identities.own.client(),
            waybills: &runner.waybills,
            waybill,
            trigger: self.request.trigger,
        });
        let mut commit = Some(snapshot.commit().short().to_owned());
        let mut recorder = Recorder::new(self, name, &snapshot);
        self.depends_on(&snapshot, Inputs::Paths(vec![self.target.path.clone()]));
        // The snapshot goes with this, so that a long wait pins no files.
        let prepared = self.stop.run_until_cancelled(Box::pin(self.prepare(snapshot, &mut recorder))).await;
        let (outcome, report) = match prepared.unwrap_or_else(|| Err(Outcome::stopped())) {
            Ok(_) if self.should_stop() => (Outcome::stopped(), None),
            Ok(mut prepared) => {
                commit = prepared.last_change.take();
                let dry_run = prepared.policy.dry_run;
                match self.apply(prepared, &mut recorder, reporter.as_ref()).await {
                    Ok(report) => (Outcome::of(&report, dry_run, self.syntax()), Some(report)),
                    Err(outcome) => (outcome, None),
                }
            }
            Err(outcome) => (outcome, None),
        };
        if outcome.stage == Stage::Preparing && outcome.state.is_some() {
            runner.healers.forget(name);
            if outcome.state != Some(State::Paused) {
                runner.vigils.forget(name);
            }
        }
        let is_still_paused = self.was_paused() && outcome.state == Some(State::Paused);
        recorder.finish(&outcome, report.as_ref());
        if let Some(reporter) = reporter.filter(|_| !self.should_stop() && !is_still_paused)
            && let Some(app) = runner.store.read(name, |app, _| app.clone())
        {
            let commit = commit.as_deref().filter(|_| outcome.stage > Stage::Preparing);
            Box::pin(reporter.ended(&outcome, &app, commit)).await;
        }
        Verdict::of(&outcome)
    }

    async fn prepare(
        &self,
        snapshot: Arc<Snapshot>,
        recorder: &mut Recorder<'_>,
    ) -> Result<Box<Prepared>, Outcome> {
        let (runner, name, path) = (&self.runner, &*self.target.name, &self.target.path);
        let app = App::new(name, &runner.settings.app)
            .map_err(|_| Outcome::skipped(State::Off, "no Namespace can have the name of this directory"))?;
        let (policy, hearsay) = match self.target.waybill() {
            Some(waybill) => (waybill.path().and_then(|_| waybill.policy(&runner.settings))?, None),
            None if let Some((policy, annotations)) = self.watched_policy() => (policy, Some(annotations)),
            None => (self.read_namespace().await?.0, None),
        };
        (recorder.identity, recorder.warnings) = (policy.identity.describe(), policy.warnings.clone());
        recorder.begin(policy.dry_run, &policy.spec);
        let cluster = runner.identities.cluster(&policy.identity, name).await?;
        // Waiting for a resume costs one read at each poll, and no render.
        if self.was_paused()
            && let Some(pause) =
                cluster.standing(&app, &runner.settings.options()).await.map_err(Fault::new)?.paused
        {
            return Err(Outcome::skipped(State::Paused, format!("the app was paused {pause}")));
        }
        for kind in &policy.named_kinds {
            if !cluster.serves(kind).await.map_err(Fault::new)? {
                return Err(Fault::new(format!(
                    "annotation {PRUNE_WHITELIST}: the server has no type {kind}"
                ))
                .into());
            }
        }
        let (mut keys, mut last_change) = (None, None);
        if let Some(waybill) = self.target.waybill() {
            if !snapshot.has(path) {
                let (commit, path) = (snapshot.commit().short(), path.display());
                let problem =
                    Fault::new(format!("commit {commit} has no directory {path}; nothing was deleted"));
                return Err(Outcome { state: Some(State::Orphaned), ..problem.into() });
            }
            keys = Keys::of(
                runner.identities.connection.client(),
                &runner.work_dir,
                &runner.settings.ssh,
                waybill,
                &snapshot,
                path,
            )
            .await?;
            last_change = Some(snapshot.last_change(std::slice::from_ref(path)).await.short().to_owned());
        }
        let mut options = render::options(runner, &snapshot, keys.as_ref());
        if let Some(waybill) = self.target.waybill() {
            waybill.add_strongbox_keys(runner.identities.connection.client(), &mut options.keys).await?;
        }
        let launch = self.launch(app.clone(), &policy.spec, &cluster, &snapshot, options);
        let rendered = self.render(&launch, snapshot, &cluster, recorder).await?;
        Ok(Box::new(Prepared { app, launch, policy, hearsay, cluster, rendered, last_change }))
    }

    /// It is good enough for a run that a census may show to be needless.
    fn watched_policy(&self) -> Option<(Policy, Annotations)> {
        let (runner, name) = (&self.runner, &*self.target.name);
        let annotations = self.census.upgrade().and_then(|_| runner.namespaces.watched(name))?;
        Policy::of_namespace(&runner.settings, name, &annotations)
            .ok()?
            .filter(is_countable)
            .zip(Some(annotations))
    }

    async fn read_namespace(&self) -> Result<(Policy, Annotations), Outcome> {
        let (runner, name) = (&self.runner, &*self.target.name);
        let found = runner.namespaces.read(name).await;
        runner.metrics.exited(name, matches!(found, Ok(Some(_))));
        let off = |reason: &str| Outcome::skipped(State::Off, reason);
        let failed = |doing, error| Fault::new(format!("cannot {doing} the Namespace: {error}"));
        let annotations = match found {
            Ok(Some(annotations)) => annotations,
            Ok(None) if runner.settings.create_namespaces && !runner.settings.dry_run => {
                runner.namespaces.create(name).await.map_err(|error| failed("create", error))?
            }
            Ok(None) => return Err(off("there is no such Namespace; create it, or see --create-namespaces")),
            Err(error) if error.code() == Some(403) => {
                return Err(off("the daemon may not read this Namespace"));
            }
            Err(error) => return Err(failed("read", error).into()),
        };
        let policy = Policy::of_namespace(&runner.settings, name, &annotations)?;
        Ok((policy.ok_or_else(|| off(&why_off(&annotations)))?, annotations))
    }

    async fn apply(
        &self,
        prepared: Box<Prepared>,
        recorder: &mut Recorder<'_>,
        reporter: Option<&Reporter<'_>>,
    ) -> Result<Report, Outcome> {
        let (runner, name) = (&self.runner, &self.target.name);
        let is_first = runner.store.read(name, |app, _| app.objects.is_empty()) == Some(true);
        let census = self.census.upgrade().filter(|_| is_countable(&prepared.policy));
        let confirming = census.map(|census| prepared.launch.confirm(&census, prepared.rendered.clone()));
        let confirmed = OptionFuture::from(confirming.map(|run| self.follow(run, recorder, reporter))).await;
        let confirmed = confirmed.filter(|report| !matches!(report.error, Some(Error::Outdated)));
        match &prepared.hearsay {
            Some(hearsay) if confirmed.is_none() => Box::pin(self.check_hearsay(hearsay)).await?,
            Some(_) => runner.metrics.exited(name, true),
            None => {}
        }

        let (app, policy, cluster, run) = {
            let Prepared { app, launch, policy, cluster, rendered, .. } = *prepared;
            let goal = if policy.dry_run { Goal::Preview(DryRun::Server) } else { Goal::Apply };
            let run = confirmed.ok_or_else(|| launch.start(goal, &cluster, rendered));
            (app, Box::new(policy), cluster, run)
        };
        let report = match run {
            Ok(confirmed) => confirmed,
            Err(run) => self.follow(run, recorder, reporter).await,
        };
        if report.plan.is_some() && (is_first || self.request.full) {
            runner.survey.ask(
                name,
                policy.identity.clone(),
                policy.spec.prunable.clone().unwrap_or_default(),
            );
        }
        // Otherwise the app may be gone, or another replica's, and then nothing would end a new watch.
        if !self.should_stop() {
            self.watch(app, &policy, &cluster, &report);
        }
        Ok(*report)
    }

    /// Asks the server for the Namespace. If the watch was behind, this run gives way to one with the right settings.
    async fn check_hearsay(&self, hearsay: &Annotations) -> Result<(), Outcome> {
        let holds = self.read_namespace().await?.1 == *hearsay;
        if holds && !self.should_stop() { Ok(()) } else { Err(Outcome::stopped()) }
    }

    async fn follow(
        &self,
        mut run: Run,
        recorder: &mut Recorder<'_>,
        mut reporter: Option<&Reporter<'_>>,
    ) -> Box<Report> {
        let (stopper, mut applied) = (run.stopper(), false);
        while let Some(Some(event)) = self.stop.run_until_cancelled(run.next()).await {
            if self.should_stop() {
                stopper.stop();
            }
            self.yield_on(&event);
            recorder.note(&event);
            applied |= matches!(event, Event::Waiting);
            if let Some(reporter) = reporter.take_if(|_| applied && is_pending(&event)) {
                Box::pin(reporter.waiting()).await;
            }
        }
        if self.should_stop() {
            stopper.stop();
        }
        Box::new(run.follow(|event| recorder.note(&event)).await)
    }

    /// Keeps the app's health and its drift in view until its next run.
    fn watch(
        &self,
        app: App,
        Policy { dry_run, identity, spec, .. }: &Policy,
        cluster: &Cluster,
        report: &Report,
    ) {
        let (runner, name) = (&self.runner, &self.target.name);
        if *dry_run {
            return runner.unwatch(name);
        }
        let options = spec.options(&runner.settings.options());
        let ward =
            crate::health::Ward { app: app.clone(), identity: identity.clone(), way: Default::default() };
        self.keep_vigil(ward, cluster, &options, report);
        // The token may have been replaced since the watch began.
        if !self.target.is_automatic() || self.request.full && matches!(identity, Identity::Delegate(_)) {
            runner.healers.forget(name);
        }
        if self.target.is_automatic() {
            runner.healers.watch(name, app, identity, cluster);
        }
    }
}

/// A census is read as the daemon, and nothing read for one identity may serve another.
fn is_countable(policy: &Policy) -> bool {
    policy.identity == Identity::Daemon && !policy.dry_run
}
