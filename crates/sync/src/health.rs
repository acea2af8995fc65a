//! Live health: keeping an app's line true between its runs.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use moorline_engine::{App, Cluster, Options, Report, Sight, Standing};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, Semaphore},
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Identity,
    notify::Notifier,
    run::show_readiness,
    schedule::{Requests, retry_delay},
    status::{AppStatus, LONGEST_LINE, Readiness, State, Summary, Trigger, shorten},
    store::Store,
};

const LOOKS_AT_ONCE: usize = 4;
/// An app is looked at no more often, however restless its objects are.
const LEAST_PAUSE: Duration = Duration::from_secs(1);
/// For so long an app may be unready, as while it scales up, before anyone is notified.
const GRACE: Duration = Duration::from_secs(10);
/// Rights are seldom granted, and the run that follows a grant ends this wait.
const RETRY_REFUSED_AFTER: Duration = Duration::from_mins(30);
/// For so long the runs of a new commit go first.
const LONGEST_DEFERRAL: Duration = Duration::from_secs(60);

/// The watches on this replica's apps.
pub(crate) struct Vigils {
    by_app: Mutex<HashMap<Arc<str>, Vigil>>,
    common: Arc<Common>,
}

/// What is watched, and as whom.
#[derive(Clone, PartialEq)]
pub(crate) struct Ward {
    pub(crate) app: App,
    pub(crate) identity: Identity,
    pub(crate) way: moorline_project::Target,
}

struct Vigil {
    ward: Ward,
    brief: Arc<Brief>,
    _task: AbortOnDropHandle<()>,
}

/// What an app's runs pass on to the task that watches it.
struct Brief {
    app: App,
    cluster: Cluster,
    last_run: Mutex<LastRun>,
    has_run: Notify,
}

struct LastRun {
    /// What it took for ready: its rules, and how long a Pod must run.
    criteria: (Arc<moorline_engine::Rules>, Duration),
    /// If it has seen the app ready, no look is needed until this tells of a change.
    ready: Option<moorline_engine::Vigil>,
}

struct Common {
    store: Arc<Store>,
    requests: Arc<Requests>,
    notifier: Arc<Notifier>,
    looks: Semaphore,
}

impl Vigils {
    pub(crate) fn new(store: Arc<Store>, requests: Arc<Requests>, notifier: Arc<Notifier>) -> Self {
        let common = Arc::new(Common { store, requests, notifier, looks: Semaphore::new(LOOKS_AT_ONCE) });
        Self { by_app: Mutex::default(), common }
    }

    /// Watches an app from the end of the run that gave `report`.
    pub(crate) fn watch(
        &self,
        name: &Arc<str>,
        ward: Ward,
        cluster: &Cluster,
        options: &Options,
        report: &Report,
    ) {
        let is_ready = report.error.is_none() && report.rolled_back_to.is_none() && options.wait;
        let last_run = |cluster: &Cluster| LastRun {
            criteria: (Arc::clone(&options.rules), options.stable_for),
            ready: is_ready.then(|| cluster.vigil(report)),
        };
        let mut vigils = self.by_app.lock();
        if let Some(Vigil { brief, .. }) = vigils.get(name).filter(|vigil| vigil.ward == ward) {
            *brief.last_run.lock() = last_run(&brief.cluster);
            return brief.has_run.notify_one();
        }
        let cluster = ward.identity.for_watching(cluster);
        let last_run = Mutex::new(last_run(&cluster));
        let brief = Arc::new(Brief { app: ward.app.clone(), cluster, last_run, has_run: Notify::new() });
        let task = tokio::spawn(Arc::clone(&self.common).keep(Arc::clone(name), Arc::clone(&brief)));
        vigils.insert(Arc::clone(name), Vigil { ward, brief, _task: AbortOnDropHandle::new(task) });
    }

    pub(crate) fn forget(&self, name: &str) {
        self.by_app.lock().remove(name);
        self.common.store.update(name, |app| app.summary.live = false);
    }
}

impl Common {
    async fn keep(self: Arc<Self>, name: Arc<str>, brief: Arc<Brief>) {
        let began = Instant::now();
        while self.store.is_busy() && began.elapsed() < LONGEST_DEFERRAL {
            sleep(LEAST_PAUSE).await;
        }
        // The former vigil stays until the next has begun, or the watches that they share would end in between.
        let (mut _former, mut degraded_since, mut failures) = (None, None, 0_u32);
        loop {
            let before = self.between_runs(&name).await;
            let ready = brief.last_run.lock().ready.take();
            let (mut vigil, patience) = match ready {
                Some(vigil) => {
                    degraded_since = None;
                    (vigil, Duration::MAX)
                }
                None => {
                    let report = Box::pin(self.look(&brief)).await;
                    if self.last_run(&name) != Some(before) {
                        continue;
                    }
                    let Some(patience) = self.take_in(&name, &report, &mut degraded_since) else {
                        failures = failures.saturating_add(1);
                        let pause =
                            if is_refused(&report) { RETRY_REFUSED_AFTER } else { retry_delay(failures) };
                        drop(report);
                        timeout(pause, brief.has_run.notified()).await.ok();
                        continue;
                    };
                    (brief.cluster.vigil(&report), patience)
                }
            };
            self.until_outdated(&name, &mut vigil, &brief.has_run, patience).await;
            (_former, failures) = (Some(vigil), 0);
        }
    }

    /// When the last run ended, unless one is under way.
    fn last_run(&self, name: &str) -> Option<Option<Timestamp>> {
        self.store.read(name, |app, _| (!app.summary.running).then_some(app.summary.finished)).flatten()
    }

    /// A run tells for itself.
    async fn between_runs(&self, name: &str) -> Option<Timestamp> {
        loop {
            match self.last_run(name) {
                Some(finished) => return finished,
                None => sleep(LEAST_PAUSE).await,
            }
        }
    }

    async fn look(&self, Brief { app, cluster, last_run, .. }: &Brief) -> Box<Report> {
        let mut options = Options::default();
        (options.wait, options.timeout) = (false, GRACE);
        (options.rules, options.stable_for) = last_run.lock().criteria.clone();
        let _place = self.looks.acquire().await;
        let mut report = cluster.status(app.clone(), options).finish().await;
        let objects = Vec::from_iter(report.readiness.keys().cloned());
        cluster.scrub(&objects, report.readiness.values_mut().filter_map(reason).collect()).await;
        Box::new(report)
    }

    /// Shows what a look has found, and gives how long that holds if nothing changes. Nothing if the look has failed.
    fn take_in(&self, name: &str, report: &Report, degraded_since: &mut Option<Instant>) -> Option<Duration> {
        if let Some(error) = &report.error {
            self.store.update(name, |app| app.summary.live = false);
            // It has no inventory, and the watch tells when it gets one.
            return matches!(error, moorline_engine::Error::Usage(_)).then_some(Duration::MAX);
        }
        *degraded_since = (!report.is_ready()).then(|| degraded_since.unwrap_or_else(Instant::now));
        let grace = degraded_since.and_then(|since| GRACE.checked_sub(since.elapsed()));
        self.show(name, report, grace.is_none());
        // A Pod can become ready by running long enough, and no watch tells of that.
        Some(grace.or(degraded_since.map(|_| GRACE)).unwrap_or(Duration::MAX))
    }

    /// Says on the app's line whether it is live, until there is a reason to look again.
    async fn until_outdated(
        &self,
        name: &str,
        vigil: &mut moorline_engine::Vigil,
        has_run: &Notify,
        patience: Duration,
    ) {
        let (began, mut is_blind) = (Instant::now(), false);
        loop {
            // An app that cannot be watched is not polled instead.
            let left = if is_blind { Duration::MAX } else { patience.saturating_sub(began.elapsed()) };
            let sight = tokio::select! {
                biased;
                sight = timeout(left, vigil.next()) => sight,
                () = has_run.notified() => break,
            };
            is_blind = match sight {
                Ok(Sight::Clear) => false,
                Ok(Sight::Blind) => true,
                _ => break,
            };
            self.store.update(name, |app| app.summary.live = !is_blind && follows_cluster(app));
        }
        sleep_until(began + LEAST_PAUSE).await;
    }

    fn show(&self, name: &str, report: &Report, is_to_tell: bool) {
        let standing = report.plan.as_ref().and_then(|plan| plan.standing.clone()).unwrap_or_default();
        let (mut is_outdated, is_manual) =
            (false, self.store.target(name).is_some_and(|target| !target.is_automatic()));
        self.store.update(name, |app| {
            if is_manual {
                show_standing(&mut app.summary, &standing);
            }
            apply(app, report);
            if is_to_tell {
                self.notifier.tell(app, false);
            }
            let is_well = matches!(app.summary.state, State::Ready | State::Applied | State::Degraded);
            is_outdated = is_well && (standing.paused.is_some() || standing.rolled_back_to.is_some());
        });
        // Someone has paused it or rolled it back, and it takes a run to say so.
        if is_outdated {
            self.requests.notice(name, Trigger::Retry);
        }
    }
}

fn is_refused(report: &Report) -> bool {
    matches!(&report.error, Some(moorline_engine::Error::Api { cause, .. }) if matches!(cause.code(), Some(401 | 403)))
}

/// Otherwise the objects show why a run has failed, and that must stay.
fn follows_cluster(app: &AppStatus) -> bool {
    matches!(
        app.summary.state,
        State::Ready | State::Degraded | State::Applied | State::Held | State::Paused | State::RolledBack
    )
}

fn apply(app: &mut AppStatus, report: &Report) {
    if !follows_cluster(app) {
        app.summary.live = false;
        return;
    }
    app.summary.checked = Some(Timestamp::now());
    for (object, readiness) in &report.readiness {
        if app.object(object).is_some_and(|shown| shown.readiness != Readiness::Kept) {
            show_readiness(app, object, readiness);
        }
    }
    let unready = report.readiness.iter().filter(|(_, readiness)| !readiness.is_done());
    let summary = &mut app.summary;
    match (summary.state, unready.min_by_key(|(_, readiness)| !readiness.is_failed())) {
        (State::Ready | State::Degraded, Some((object, readiness))) => {
            let message = format!("{object}: {}", readiness.reason().unwrap_or_default());
            (summary.state, summary.message) = (State::Degraded, shorten(message, LONGEST_LINE));
        }
        (State::Degraded, None) => {
            (summary.state, summary.message) = (State::Ready, "ready again".to_owned())
        }
        _ => {}
    }
}

fn reason(readiness: &mut moorline_engine::Readiness) -> Option<&mut String> {
    use moorline_engine::Readiness::{Failed, Pending};
    if let Pending(why) | Failed(why) = readiness { Some(why) } else { None }
}

/// For an app that no run would tell of.
fn show_standing(summary: &mut Summary, standing: &Standing) {
    match (&standing.paused, standing.rolled_back_to) {
        (Some(pause), _) => {
            (summary.state, summary.message) = (State::Paused, format!("the app was paused {pause}"))
        }
        (None, Some(to)) => {
            (summary.state, summary.message) = (State::RolledBack, format!("rolled back to revision {to}"))
        }
        (None, None) if summary.message.starts_with("the app was paused") => {
            (summary.state, summary.message) =
                (State::Off, "resumed; it runs when someone asks for it".to_owned());
        }
        (None, None) => {}
    }
    summary.deployed.take_if(|_| standing.rolled_back_to.is_some());
}
