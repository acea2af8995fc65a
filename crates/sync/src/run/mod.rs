//! One run of one target: from a snapshot to the engine, and from its events to the page.

mod approval;
pub(crate) mod definitions;
pub(crate) mod diff;
mod gates;
mod memory;
mod namespace;
mod orphan;
mod outcome;
mod project;
mod record;
mod render;
mod renders;
mod syntax;

use std::sync::Arc;

use moorline_engine::{Event, Options, Recheck};
use tokio_util::sync::CancellationToken;

use self::syntax::Syntax;
pub(crate) use self::{
    approval::digest_of,
    gates::Soaks,
    memory::Memory,
    orphan::dropped_notice,
    outcome::{Outcome, Stage},
    record::show_readiness,
    renders::Renders,
};
use crate::{
    Settings,
    heal::Healers,
    identity::Identities,
    layout::{Kind, Ledger, Namespaces, Target},
    leftovers::Survey,
    metrics::Metrics,
    replicas::Fleet,
    schedule::{Request, Requests},
    source::{Inputs, Snapshot, WorkDir},
    status::State,
    store::Store,
    waybill::Catalog,
};

/// What runs work with.
pub(crate) struct Runner {
    pub(crate) settings: Arc<Settings>,
    pub(crate) identities: Identities,
    pub(crate) work_dir: Arc<WorkDir>,
    pub(crate) namespaces: Namespaces,
    pub(crate) waybills: Arc<Catalog>,
    pub(crate) ledger: Ledger,
    pub(crate) renders: Renders,
    pub(crate) fleets: Arc<crate::layout::Fleets>,
    pub(crate) soaks: Soaks,
    /// The daemon's own cluster, and no way to another but a Secret in it.
    pub(crate) clusters: Arc<moorline_project::Clusters>,
    pub(crate) healers: Healers,
    pub(crate) vigils: crate::health::Vigils,
    pub(crate) notifier: Arc<crate::notify::Notifier>,
    pub(crate) survey: Survey,
    pub(crate) store: Arc<Store>,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) requests: Arc<Requests>,
}

impl Runner {
    /// The engine's options. A revision names the last commit that changed its app.
    fn options(&self, snapshot: &Arc<Snapshot>) -> Options {
        let mut options = self.settings.options();
        // A long wait must not pin the files.
        let (head, snapshot) = (Arc::clone(snapshot.commit()), Arc::downgrade(snapshot));
        let has_past = self.settings.source.has_past();
        options.provenance.find_commit_with(move |files| {
            let (head, snapshot) = (Arc::clone(&head), snapshot.upgrade().filter(|_| has_past));
            async move {
                let commit = match snapshot.as_ref().map(|snapshot| (snapshot, snapshot.inputs(&files))) {
                    Some((snapshot, Inputs::Paths(paths))) => snapshot.last_change(&paths).await,
                    _ => head,
                };
                Some((commit.hash.clone(), false))
            }
        });
        options
    }

    fn unwatch(&self, app: &str) {
        self.healers.forget(app);
        self.vigils.forget(app);
    }

    /// Drops whatever is kept for an app, apart from its line on the page.
    pub(crate) fn forget(&self, app: &str) {
        self.namespaces.forget(app);
        self.unwatch(app);
        self.survey.forget(app);
        self.metrics.forget(app);
    }
}

/// A run that has been given a worker.
pub(crate) struct Job {
    pub(crate) runner: Arc<Runner>,
    pub(crate) target: Target,
    pub(crate) request: Request,
    pub(crate) stop: CancellationToken,
    pub(crate) definitions: Option<Arc<definitions::Definitions>>,
    /// An app that this one needs, and whose last run failed.
    pub(crate) failed_need: Option<Arc<str>>,
    /// And one that a roll-out holds back.
    pub(crate) held_need: Option<Arc<str>>,
    /// If many apps start together: what may show that this one needs nothing. The scheduler decides how long it lives.
    pub(crate) census: std::sync::Weak<moorline_engine::Census>,
    /// With replicas: all of them, and this one's tenure when the run began.
    pub(crate) tenure: Option<(Arc<Fleet>, Option<u64>)>,
    pub(crate) report: Box<dyn Fn(Notice) + Send + Sync>,
}

/// What a run tells the scheduler on its way.
pub(crate) enum Notice {
    /// The part of the repository that matters to the target, and its fingerprint.
    Read(Inputs, u64),
    /// All its objects are applied.
    Applied,
    /// The run has to wait for something, and gives its worker back.
    Idle,
    /// Its requests keep failing, which may be the fault of the app or of the server.
    Retrying,
}

/// What the scheduler needs to know of a run's end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Settled,
    Failed,
    /// Or held back by a roll-out. It is looked at again at each poll.
    Paused,
    Stopped,
    /// Nothing is left of the target, in git or in the cluster.
    Gone,
}

impl Verdict {
    fn of(outcome: &Outcome) -> Self {
        match outcome.state.map(State::success) {
            None => Self::Stopped,
            _ if outcome.state.is_some_and(State::is_on_hold) => Self::Paused,
            Some(Some(false)) => Self::Failed,
            Some(_) => Self::Settled,
        }
    }
}

impl Job {
    pub(crate) async fn run(self, snapshot: Arc<Snapshot>) -> Verdict {
        // Each is boxed, so that a run holds the memory of its own kind alone.
        match &self.target.kind {
            Kind::Directory | Kind::Waybill(_) => Box::pin(self.run_namespace(snapshot)).await,
            Kind::Orphan => Box::pin(self.check_directory(&snapshot)).await,
            Kind::Dropped(home) => Box::pin(self.check_dropped(home, &snapshot)).await,
            Kind::Project(_) => Box::pin(self.run_project_app(snapshot)).await,
        }
    }

    fn depends_on(&self, snapshot: &Snapshot, inputs: Inputs) {
        let fingerprint = snapshot.fingerprint(&inputs);
        (self.report)(Notice::Read(inputs, fingerprint));
    }

    /// The same, for the very files that the app is made of.
    fn is_made_of(&self, snapshot: &Snapshot, inputs: Inputs) {
        self.runner
            .store
            .update(&self.target.name, |app| app.memory.read(inputs.clone(), snapshot, &self.target));
        self.depends_on(snapshot, inputs);
    }

    /// Keeps the app's line true until its next run.
    fn keep_vigil(
        &self,
        ward: crate::health::Ward,
        cluster: &moorline_engine::Cluster,
        options: &Options,
        report: &moorline_engine::Report,
    ) {
        let Runner { settings, vigils, .. } = &*self.runner;
        // Its token or its kubeconfig may have been replaced since the watch began.
        if self.request.full
            && (matches!(ward.identity, crate::Identity::Delegate(_)) || ward.way != Default::default())
        {
            vigils.forget(&self.target.name);
        }
        if settings.live_health && !self.should_stop() {
            vigils.watch(&self.target.name, ward, cluster, options, report);
        }
    }

    fn was_paused(&self) -> bool {
        self.runner.store.read(&self.target.name, |app, _| app.summary.state) == Some(State::Paused)
    }

    fn syntax(&self) -> Syntax {
        match self.target.kind {
            Kind::Directory | Kind::Orphan => Syntax::Annotations("Namespace"),
            Kind::Waybill(_) => Syntax::Annotations("Waybill"),
            Kind::Project(_) | Kind::Dropped(_) => Syntax::ProjectFile,
        }
    }

    /// A full run asks the server about every object, and still writes only what differs.
    fn recheck(&self) -> Recheck {
        if self.request.full { Recheck::DryRun } else { Recheck::Shortcut }
    }

    /// A replica that was paused may wake in the middle of a run, before its scheduler does.
    fn should_stop(&self) -> bool {
        if self.tenure.as_ref().is_some_and(|(fleet, tenure)| fleet.tenure() != *tenure) {
            self.stop.cancel();
        }
        self.stop.is_cancelled()
    }

    /// Tells the scheduler if this event means that the run is held up.
    fn yield_on(&self, event: &Event) {
        match event {
            Event::Waiting => (self.report)(Notice::Applied),
            Event::Retrying { .. } => (self.report)(Notice::Retrying),
            Event::LockBusy { .. } | Event::Deleting { .. } => (self.report)(Notice::Idle),
            _ if is_pending(event) => (self.report)(Notice::Idle),
            _ => {}
        }
    }
}

fn is_pending(event: &Event) -> bool {
    matches!(event, Event::Readiness { readiness, .. } if readiness.is_pending())
}
