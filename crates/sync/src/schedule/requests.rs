//! What the rest of the daemon asks of the scheduler. Sets, so that no flood of requests takes up room.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicBool, Ordering},
    time::Instant,
};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{layout::Kind, status::Trigger};

#[derive(Default)]
pub(crate) struct Requests {
    /// With the time of asking. These stay until some replica has the app.
    forced: Mutex<BTreeMap<String, Instant>>,
    noticed: Mutex<BTreeMap<String, Trigger>>,
    /// Wakes the scheduler.
    pub(crate) arrived: Notify,
    /// Wakes the source.
    pub(crate) fetch: Notify,
    pushed: AtomicBool,
    earlier: Mutex<Vec<(String, Kind)>>,
}

impl Requests {
    /// Whoever forces a run has often just pushed, so this fetches too.
    pub(crate) fn force(&self, apps: impl IntoIterator<Item = String>) {
        let now = Instant::now();
        self.forced.lock().extend(apps.into_iter().map(|app| (app, now)));
        self.fetch.notify_one();
        self.arrived.notify_one();
    }

    pub(crate) fn forced(&self) -> BTreeMap<String, Instant> {
        self.forced.lock().clone()
    }

    pub(crate) fn withdraw(&self, app: &str) {
        self.forced.lock().remove(app);
    }

    /// Makes this replica and every other fetch now.
    pub(crate) fn fetch_everywhere(&self) {
        self.pushed.store(true, Ordering::Relaxed);
        self.fetch.notify_one();
    }

    /// Whether the other replicas have yet to be told to fetch.
    pub(crate) fn take_pushed(&self) -> bool {
        self.pushed.swap(false, Ordering::Relaxed)
    }

    /// Reports a change in the cluster that concerns an app.
    pub(crate) fn notice(&self, app: &str, trigger: Trigger) {
        self.noticed.lock().entry(app.to_owned()).and_modify(|it| *it = trigger.max(*it)).or_insert(trigger);
        self.arrived.notify_one();
    }

    /// Reports the apps that an earlier daemon ran, each as the orphan that it is if git no longer holds it.
    pub(crate) fn found_earlier(&self, apps: impl IntoIterator<Item = (String, Kind)>) {
        self.earlier.lock().extend(apps);
    }

    pub(super) fn take_earlier(&self) -> Vec<(String, Kind)> {
        std::mem::take(&mut self.earlier.lock())
    }

    pub(super) fn take_noticed(&self) -> BTreeMap<String, Trigger> {
        std::mem::take(&mut self.noticed.lock())
    }
}
