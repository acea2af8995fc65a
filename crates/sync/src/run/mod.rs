//! One run of one target: from a snapshot to the engine, and from its events to the page.

mod diff;
mod namespace;
mod orphan;
mod outcome;
mod project;
mod record;
mod render;

use std::sync::Arc;

use moorline_engine::{Event, Recheck};
use tokio_util::sync::CancellationToken;

pub(crate) use self::{
    orphan::dropped_notice,
    outcome::{Outcome, Stage},
};
use crate::{
    daemon::Shared,
    layout::{Kind, Target},
    schedule::Request,
    source::{Inputs, Snapshot},
    status::State,
};

/// A run that has been given a worker.
pub(crate) struct Job {
    pub(crate) shared: Arc<Shared>,
    pub(crate) target: Target,
    pub(crate) request: Request,
    pub(crate) stop: CancellationToken,
    /// The replica's tenure when the run began.
    pub(crate) tenure: Option<u64>,
    pub(crate) report: Box<dyn Fn(Progress) + Send + Sync>,
}

/// What a run tells the scheduler on its way.
pub(crate) enum Progress {
    /// The part of the repository that matters to the target, and its fingerprint.
    Read(Inputs, u64),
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
    Stopped,
    /// Nothing is left of the target, in git or in the cluster.
    Gone,
}

impl Verdict {
    fn of(outcome: &Outcome) -> Self {
        match outcome.state.map(State::success) {
            None => Self::Stopped,
            Some(Some(false)) => Self::Failed,
            Some(_) => Self::Settled,
        }
    }
}

impl Job {
    pub(crate) async fn run(self, snapshot: Arc<Snapshot>) -> Verdict {
        match &self.target.kind {
            Kind::Directory | Kind::Waybill(_) => self.run_namespace(snapshot).await,
            Kind::Orphan => self.check_directory(&snapshot).await,
            Kind::Dropped(home) => self.check_dropped(home, &snapshot).await,
            Kind::Project(apps, homes) => self.run_project(apps, homes, snapshot).await,
        }
    }

    fn depends_on(&self, snapshot: &Snapshot, inputs: Inputs) {
        let fingerprint = snapshot.fingerprint(&inputs);
        (self.report)(Progress::Read(inputs, fingerprint));
    }

    /// A full run asks the server about every object, and still writes only what differs.
    fn recheck(&self) -> Recheck {
        if self.request.full { Recheck::DryRun } else { Recheck::Shortcut }
    }

    /// A replica that was paused may wake in the middle of a run, before its scheduler does.
    fn should_stop(&self) -> bool {
        if self.shared.peers.as_ref().is_some_and(|peers| peers.fleet.tenure() != self.tenure) {
            self.stop.cancel();
        }
        self.stop.is_cancelled()
    }

    /// Tells the scheduler if this event means that the run is held up.
    fn yield_on(&self, event: &Event) {
        match event {
            Event::Retrying { .. } => (self.report)(Progress::Retrying),
            Event::LockBusy { .. } | Event::Deleting { .. } => (self.report)(Progress::Idle),
            _ if is_pending(event) => (self.report)(Progress::Idle),
            _ => {}
        }
    }
}

fn is_pending(event: &Event) -> bool {
    matches!(event, Event::Readiness { readiness, .. } if readiness.is_pending())
}
