//! What the scheduler remembers of one target.

use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::Request;
use crate::{
    Settings,
    layout::{Kind, Target},
    replicas::Fleet,
    run::{Runner, dropped_notice},
    source::{Head, Inputs, Snapshot},
    status::{State, Summary},
    store::Store,
};

/// A run that is still writing is left this long before a newer one, or a shutdown, cuts it short.
const GRACE: Duration = Duration::from_secs(10);
/// A forced run waits this long, at most, for the fetch that it set off.
const FETCH_PATIENCE: Duration = Duration::from_secs(3);

pub(super) struct Slot {
    pub(super) target: Target,
    pub(super) holder: Holder,
    /// What the last render read, and its fingerprint then.
    pub(super) rendered: Option<(Inputs, u64)>,
    pub(super) running: Option<Running>,
    /// Whether its last run has got as far as waiting for readiness.
    pub(super) has_applied: bool,
    pub(super) failures: u32,
    /// When to try again, and whether the run that failed was a full one.
    pub(super) retry: Option<(Instant, bool)>,
    pub(super) next_full: Option<Instant>,
    pub(super) forced: Option<Instant>,
}

/// Which replica has a target.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum Holder {
    /// This one. If it took the target over, then at this time.
    Us(Option<Instant>),
    /// The one named; or none, while this one is out of touch or they differ on who is alive.
    Other(Option<String>),
}

pub(super) struct Running {
    pub(super) request: Request,
    pub(super) began: Instant,
    pub(super) task: tokio::task::Id,
    pub(super) stop: CancellationToken,
    /// False once the run only waits.
    pub(super) holds_worker: bool,
    pub(super) is_retrying: bool,
}

impl Running {
    /// Ends the run to make way for something else: at once if it only waits, and otherwise in a while.
    pub(super) fn make_way(&self) {
        if !self.holds_worker || self.began.elapsed() >= GRACE {
            self.stop.cancel();
        }
    }
}

impl Slot {
    pub(super) fn new(target: Target) -> Self {
        let holder = Holder::Other(None);
        Self {
            target,
            holder,
            rendered: None,
            running: None,
            has_applied: false,
            failures: 0,
            retry: None,
            next_full: None,
            forced: None,
        }
    }

    pub(super) fn holds_worker(&self) -> bool {
        self.running.as_ref().is_some_and(|running| running.holds_worker)
    }

    pub(super) fn is_ours(&self) -> bool {
        matches!(self.holder, Holder::Us(_))
    }

    /// A replica that takes a target over may know an older commit than its last holder applied, and to
    /// run that would prune what is new. So it waits for a fetch that began after the take-over.
    pub(super) fn can_start(&self, head: &Head) -> bool {
        let Holder::Us(since) = self.holder else { return false };
        self.running.is_none()
            && since.is_none_or(|since| head.confirmed >= since)
            && self.forced.is_none_or(|asked| head.confirmed >= asked || asked.elapsed() >= FETCH_PATIENCE)
    }

    pub(super) fn is_outdated(&self, snapshot: &Snapshot) -> bool {
        self.rendered.as_ref().is_some_and(|(inputs, then)| snapshot.fingerprint(inputs) != *then)
    }

    /// A Waybill's schedule outlives the daemon, since its status says when it last ran.
    pub(super) fn plan_first_full_run(&mut self, settings: &Settings, now: Instant) {
        let passed = self.target.waybill().and_then(|waybill| waybill.since_last_run()).unwrap_or_default();
        self.next_full =
            self.target.interval(settings).and_then(|it| now.checked_add(it.saturating_sub(passed)));
    }

    pub(super) fn plan_next_full_run(&mut self, settings: &Settings, now: Instant) {
        self.next_full = self.target.interval(settings).and_then(|interval| now.checked_add(interval));
    }

    /// Forgets all that was learned, as when the target goes to another replica.
    pub(super) fn let_go(&mut self, runner: &Runner) {
        self.running.iter().for_each(|running| running.stop.cancel());
        (self.rendered, self.failures, self.retry, self.next_full, self.forced) = (None, 0, None, None, None);
        runner.forget(&self.target.name);
    }

    /// Gives the target a new line on the page.
    pub(super) fn introduce(&self, store: &Store, fleet: Option<&Fleet>) {
        let (state, message, replica) = match &self.holder {
            Holder::Us(_) => (State::Pending, "", fleet.map(|fleet| fleet.me.name.clone())),
            Holder::Other(replica) if self.target.is_orphan() => (State::Orphaned, "", replica.clone()),
            Holder::Other(Some(replica)) => {
                (State::Unknown, "its replica has not reported", Some(replica.clone()))
            }
            Holder::Other(None) => (State::Unknown, "no replica has it at the moment", None),
        };
        let (name, path) = (self.target.name.to_string(), self.target.path.display().to_string());
        let summary = Summary {
            name,
            path,
            state,
            target: self.target.site().map(ToString::to_string),
            message: message.to_owned(),
            replica,
            ..Summary::default()
        };
        store.insert(&self.target, summary, self.is_ours());
        self.describe(store);
    }

    /// Brings the target's line up to date.
    pub(super) fn describe(&self, store: &Store) {
        store.retarget(&self.target);
        store.update(&self.target.name, |app| {
            app.summary.path = self.target.path.display().to_string();
            app.waybill = self.target.waybill().cloned();
            app.summary.target = self.target.site().map(ToString::to_string);
            if let Kind::Dropped(home) = &self.target.kind {
                app.summary.state = State::Orphaned;
                app.summary.message = dropped_notice(&self.target.name, home);
            }
            if let Some(hold) = self.target.hold() {
                let state = if hold == moorline_app::Hold::Suspended { State::Paused } else { State::Off };
                (app.summary.state, app.summary.message) = (state, hold.to_string());
            } else if !self.target.is_automatic() {
                app.summary.state = State::Off;
                "autoApply is false, so only forced runs happen".clone_into(&mut app.summary.message);
            }
        });
    }
}
