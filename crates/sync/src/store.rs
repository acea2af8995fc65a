//! The state behind the page. It is all in memory, and bounded for each app.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use jiff::Timestamp;
use parking_lot::{Mutex, RwLock};

use crate::{
    layout::Target,
    status::{AppStatus, Commit, DaemonStatus, Summary},
};

#[derive(Default)]
pub(crate) struct Store {
    daemon: RwLock<DaemonStatus>,
    /// Every app of the layout. One that another replica runs has no more than its names.
    apps: RwLock<BTreeMap<Arc<str>, Entry>>,
    heartbeat: Mutex<Option<Instant>>,
    is_busy: AtomicBool,
}

struct Entry {
    status: AppStatus,
    ours: bool,
    target: Target,
}

impl Store {
    pub(crate) fn daemon(&self) -> DaemonStatus {
        self.daemon.read().clone()
    }

    pub(crate) fn update_daemon(&self, change: impl FnOnce(&mut DaemonStatus)) {
        change(&mut self.daemon.write());
    }

    pub(crate) fn fetched(&self, outcome: Result<Arc<Commit>, String>) {
        self.update_daemon(|daemon| daemon.fetch_overdue_since = None);
        self.update_daemon(|daemon| match outcome {
            Ok(commit) => {
                (daemon.commit, daemon.fetched, daemon.source_error) =
                    (Some(commit), Some(Timestamp::now()), None);
            }
            Err(error) => daemon.source_error = Some(error),
        });
    }

    /// Starts an app's record afresh.
    pub(crate) fn insert(&self, target: &Target, summary: Summary, ours: bool) {
        let status = AppStatus { summary, waybill: target.waybill().cloned(), ..AppStatus::default() };
        self.apps.write().insert(Arc::clone(&target.name), Entry { status, ours, target: target.clone() });
    }

    /// Notes what an app is now, whichever replica has it.
    pub(crate) fn retarget(&self, target: &Target) {
        self.apps.write().get_mut(&target.name).into_iter().for_each(|entry| entry.target = target.clone());
    }

    pub(crate) fn target(&self, name: &str) -> Option<Target> {
        self.apps.read().get(name).map(|entry| entry.target.clone())
    }

    pub(crate) fn targets(&self) -> Vec<Target> {
        self.apps.read().values().map(|entry| entry.target.clone()).collect()
    }

    /// Approves an app's plan, if this replica has the app, and that is still its plan.
    pub(crate) fn approve(&self, name: &str, digest: &str, by: &str) -> bool {
        let mut is_approved = false;
        self.update(name, |app| {
            if let Some(proposal) = app.proposal.as_mut().filter(|proposal| proposal.digest == digest) {
                (proposal.approved_by, app.summary.approvable, is_approved) =
                    (Some(by.to_owned()), None, true);
            }
        });
        is_approved
    }

    pub(crate) fn remove(&self, name: &str) {
        self.apps.write().remove(name);
    }

    /// Changes the record of an app, if this replica has it.
    pub(crate) fn update(&self, name: &str, change: impl FnOnce(&mut AppStatus)) {
        if let Some(entry) = self.apps.write().get_mut(name).filter(|entry| entry.ours) {
            change(&mut entry.status);
        }
    }

    /// Reads the record of an app, and whether this replica has it.
    pub(crate) fn read<T>(&self, name: &str, read: impl FnOnce(&AppStatus, bool) -> T) -> Option<T> {
        self.apps.read().get(name).map(|entry| read(&entry.status, entry.ours))
    }

    /// Visits each app in the order of their names, and says whether this replica has it.
    pub(crate) fn for_each(&self, mut visit: impl FnMut(&AppStatus, bool)) {
        self.apps.read().values().for_each(|entry| visit(&entry.status, entry.ours));
    }

    /// Whether any app waits for a worker.
    pub(crate) fn is_busy(&self) -> bool {
        self.is_busy.load(Ordering::Relaxed)
    }

    pub(crate) fn set_busy(&self, is_busy: bool) {
        self.is_busy.store(is_busy, Ordering::Relaxed);
    }

    /// Notes that the scheduler is alive.
    pub(crate) fn beat(&self) {
        *self.heartbeat.lock() = Some(Instant::now());
    }

    pub(crate) fn since_beat(&self) -> Duration {
        self.heartbeat.lock().map_or(Duration::ZERO, |beat| beat.elapsed())
    }
}
