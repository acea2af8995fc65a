//! What all requests of one run share: its time, its stop signal, its lock and its listeners.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use moorline_manifest::ObjectId;
use moorline_plan::{Concealer, Redactor};
use parking_lot::{Mutex, RwLock};
use serde_json::Value;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, sleep_until},
};
use tokio_util::sync::CancellationToken;

use super::Census;
use crate::{
    ApiError, Cluster, Event, Failure, Report,
    cluster::{Fence, api::Place},
    terms::seen::Seen,
};

/// Longer timeouts are cut to this, which is as good as none and cannot overflow a clock.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 60 * 60);

const THROTTLING_TOLD_EVERY: Duration = Duration::from_secs(5);

/// One run's view of a cluster. Clones share everything.
#[derive(Clone)]
pub(crate) struct Session {
    cluster: Cluster,
    began: Instant,
    deadline: Instant,
    stop: CancellationToken,
    rehearsal: bool,
    /// While the run holds the lock: what lets a write start.
    fence: Option<Fence>,
    /// Renewing or giving up the lock must not queue behind the requests that depend on it.
    jumps_queue: bool,
    /// What answers a read in the server's place.
    pub(super) census: Option<Arc<Census>>,
    journal: Arc<Journal>,
}

#[derive(Default)]
struct Journal {
    listener: Option<mpsc::UnboundedSender<Event>>,
    report: Mutex<Report>,
    said: Mutex<std::collections::HashSet<String>>,
    redactor: RwLock<Redactor>,
    /// The values that a chart may have put into objects of any kind.
    spread: RwLock<Option<Redactor>>,
    has_unanswered_write: AtomicBool,
    has_waited: AtomicBool,
    told_of_throttling: Mutex<Option<Instant>>,
}

impl Session {
    /// A session to which nobody listens, for work outside a run.
    pub(crate) fn new(cluster: &Cluster, timeout: Duration) -> Self {
        let began = Instant::now();
        Self {
            cluster: cluster.clone(),
            began,
            deadline: began + timeout.min(LONGEST_TIMEOUT),
            stop: CancellationToken::new(),
            rehearsal: false,
            fence: None,
            jumps_queue: false,
            census: None,
            journal: Arc::default(),
        }
    }

    pub(crate) fn for_run(
        self,
        listener: mpsc::UnboundedSender<Event>,
        stop: CancellationToken,
        rehearsal: bool,
    ) -> Self {
        Self {
            journal: Arc::new(Journal { listener: Some(listener), ..Journal::default() }),
            stop,
            rehearsal,
            ..self
        }
    }

    /// A session whose writes start only while the lock is known to be held.
    pub(crate) fn fenced(&self, fence: Fence) -> Self {
        Self { fence: Some(fence), ..self.clone() }
    }

    /// A session that goes on for `time`, even if the run has ended.
    pub(crate) fn extended(&self, time: Duration) -> Self {
        Self { deadline: Instant::now() + time, stop: CancellationToken::new(), fence: None, ..self.clone() }
    }

    /// A session that has `time` from now on, unless the run is stopped.
    pub(crate) fn prolonged(&self, time: Duration) -> Self {
        Self { deadline: Instant::now() + time.min(LONGEST_TIMEOUT), ..self.clone() }
    }

    /// As [`extended`](Self::extended), for looking after the lock, whose few requests wait for no others.
    pub(crate) fn urgent(&self, time: Duration) -> Self {
        Self { jumps_queue: true, ..self.extended(time) }
    }

    /// A session to which nobody listens, and which takes from `census` the first reading of each object that it has.
    pub(crate) fn consulting(&self, census: Arc<Census>) -> Self {
        Self { census: Some(census), journal: Arc::default(), ..self.clone() }
    }

    /// The session for records. Under [`Cluster::delegating`] it has wider rights, so no manifest may choose what it names.
    pub(crate) fn custodian(&self) -> Self {
        Self { cluster: self.cluster.custodian(), ..self.clone() }
    }

    /// The session that reads the definitions of Flux and Argo CD.
    pub(crate) fn at_home(&self) -> Self {
        Self { cluster: self.cluster.home(), ..self.clone() }
    }

    pub(crate) fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    pub(crate) fn began(&self) -> Instant {
        self.began
    }

    pub(crate) fn deadline(&self) -> Instant {
        self.deadline
    }

    /// Whether the cluster is a sandbox, where only the built-in controllers run.
    pub(crate) fn is_rehearsal(&self) -> bool {
        self.rehearsal
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.stop.is_cancelled()
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.is_stopped() || Instant::now() >= self.deadline
    }

    /// Completes when the run is stopped or out of time, and says which.
    pub(crate) async fn ended(&self) -> ApiError {
        tokio::select! {
            biased;
            () = self.stop.cancelled() => ApiError::Stopped,
            () = sleep_until(self.deadline) => ApiError::TimedOut,
        }
    }

    /// Awaits `work` unless the run ends first.
    pub(crate) async fn within_run<T>(&self, work: impl Future<Output = T>) -> Result<T, ApiError> {
        tokio::select! {
            biased;
            ended = self.ended() => Err(ended),
            done = work => Ok(done),
        }
    }

    pub(crate) async fn pause(&self, time: Duration) -> Result<(), ApiError> {
        self.within_run(sleep(time)).await
    }

    /// Waits until a request may start.
    pub(crate) async fn admission(&self, is_write: bool) -> Option<Place<'_>> {
        loop {
            let place = if self.jumps_queue { None } else { Some(self.cluster.window().enter().await) };
            let Some(fence) = self.fence.as_ref().filter(|fence| is_write && !fence.is_open()) else {
                return place;
            };
            drop(place);
            fence.opened().await;
        }
    }

    /// Tells the run's listener, and notes the event in its report.
    pub(crate) fn emit(&self, mut event: Event) {
        if let Some(text) = event.foreign_text() {
            *text = self.scrub(text);
        }
        if let (Event::Diff(diff), Some(spread)) = (&mut event, &*self.journal.spread.read()) {
            Arc::make_mut(diff).scrub(spread);
        }
        let mut report = self.journal.report.lock();
        report.note(&event);
        if let Some(listener) = &self.journal.listener {
            // A caller that only wants the report has stopped listening.
            listener.send(event).ok();
        }
    }

    /// Emits an event unless the run has already said the same.
    pub(crate) fn emit_once(&self, mut event: Event) {
        if event.foreign_text().is_none_or(|text| self.journal.said.lock().insert(text.clone())) {
            self.emit(event);
        }
    }

    /// Emits a failure, and gives it back with no Secret's value in it.
    pub(crate) fn fail(&self, failure: Failure) -> Failure {
        let failure = Failure { message: self.scrub(&failure.message), ..failure };
        self.emit(Event::Failed(failure.clone()));
        failure
    }

    /// Why this run did not delete a member.
    pub(crate) fn reason_for(&self, id: &ObjectId) -> Option<String> {
        let report = self.journal.report.lock();
        report.removals.iter().rfind(|removal| removal.object == *id).map(|removal| removal.reason.clone())
    }

    /// Notes a write that was sent, and may take effect although it was not confirmed.
    pub(crate) fn note_unanswered_write(&self) {
        self.journal.has_unanswered_write.store(true, Ordering::Relaxed);
        self.fence.iter().for_each(Fence::doubt);
    }

    /// Notes a reply with status 429.
    pub(crate) fn note_throttling(&self) {
        let mut told = self.journal.told_of_throttling.lock();
        if told.is_none_or(|told| told.elapsed() >= THROTTLING_TOLD_EVERY) {
            *told = Some(Instant::now());
            self.emit(Event::Throttled);
        }
    }

    /// Notes the state of an object that the report goes by.
    pub(crate) fn note_seen(&self, id: ObjectId, seen: Seen) {
        self.journal.report.lock().basis.objects.insert(id, seen);
    }

    /// The same for a record that was read. Unless it is as the run left it, someone else has got in between.
    pub(crate) fn note_record(&self, id: ObjectId, seen: Seen) {
        let (version, basis) = (seen.version.clone(), &mut self.journal.report.lock().basis);
        let before = basis.objects.insert(id, seen);
        basis.is_overtaken |= before.is_some_and(|before| before.version != version);
    }

    /// Notes that an object was not ready at the first look.
    pub(crate) fn note_wait(&self) {
        self.journal.has_waited.store(true, Ordering::Relaxed);
    }

    pub(crate) fn has_waited(&self) -> bool {
        self.journal.has_waited.load(Ordering::Relaxed)
    }

    pub(crate) fn has_unanswered_write(&self) -> bool {
        self.journal.has_unanswered_write.load(Ordering::Relaxed)
    }

    /// Emits a warning, once.
    pub(crate) fn warn(&self, message: impl Into<String>) {
        self.emit_once(Event::Warning { message: message.into() });
    }

    /// Keeps the values in a Secret's `data` out of everything that this run says from now on.
    pub(crate) fn hide(&self, data: &Value) {
        self.journal.redactor.write().learn(data);
    }

    /// As [`hide`](Self::hide), and also out of the diffs of objects that are no Secrets.
    pub(crate) fn hide_everywhere(&self, data: &Value) {
        self.hide(data);
        self.journal.spread.write().get_or_insert_default().learn(data);
    }

    /// `text` without the values of any Secret that this run has seen.
    pub(crate) fn scrub(&self, text: &str) -> String {
        self.journal.redactor.read().scrub(text)
    }

    /// What takes those values out of whole manifests.
    pub(crate) fn concealer(&self) -> Concealer {
        Concealer::new(&self.journal.redactor.read())
    }

    /// Whether the run has changed any object so far.
    pub(crate) fn has_changes(&self) -> bool {
        self.journal.report.lock().has_changes()
    }

    pub(crate) fn forget_diffs(&self) {
        self.journal.report.lock().diffs = Vec::new();
    }

    pub(crate) fn take_report(&self) -> Report {
        std::mem::take(&mut self.journal.report.lock())
    }
}
