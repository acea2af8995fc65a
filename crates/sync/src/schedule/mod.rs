//! Deciding what runs when. One task owns all of that state; runs report back to it.

mod census;
mod pace;
mod queue;
mod requests;
mod roster;
mod rounds;
mod slot;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use tokio::{
    sync::{mpsc, watch},
    task::{Id, JoinError, JoinSet},
    time::MissedTickBehavior,
};
use tokio_util::sync::CancellationToken;

use self::{
    pace::Pace,
    queue::Queue,
    rounds::Rounds,
    slot::{Running, Slot},
};
pub(crate) use self::{pace::retry_delay, queue::Request, requests::Requests};
use crate::{
    Layout,
    layout::{Kind, Lister},
    replicas::{Fleet, Share},
    run::{Job, Notice, Runner, Verdict},
    source::Head,
    status::{State, Trigger},
};

const TICK: Duration = Duration::from_millis(200);
/// Where pushes come by webhook the poll is long, and no webhook tells of a resume.
const LONGEST_RESUME_POLL: Duration = Duration::from_secs(30);

pub(crate) struct Scheduler {
    lister: Lister,
    runner: Arc<Runner>,
    /// All replicas, if there are any.
    fleet: Option<Arc<Fleet>>,
    stopping: CancellationToken,
    slots: BTreeMap<Arc<str>, Slot>,
    queue: Queue,
    pace: Pace,
    rounds: Rounds,
    runs: JoinSet<Verdict>,
    /// The target of each run. With `working`, it spares each event a walk through ten thousand slots.
    running: HashMap<Id, Arc<str>>,
    /// The targets whose runs held a worker at the last count.
    working: Vec<Arc<str>>,
    /// While many targets wait for their first run.
    census: Option<Arc<moorline_engine::Census>>,
    queued_at_census: usize,
    head: Option<Head>,
    listed: bool,
    /// The revision of the Waybills that the slots reflect.
    waybills: u64,
    /// And that of the clusters of a project's selectors.
    fleets: u64,
    /// `None` without replicas, and while this one is out of touch.
    share: Option<Share>,
    cluster_is_down: bool,
}

type Reports = mpsc::UnboundedSender<(Arc<str>, Id, Notice)>;

impl Scheduler {
    pub(crate) fn new(
        lister: Lister,
        runner: Arc<Runner>,
        fleet: Option<Arc<Fleet>>,
        stopping: CancellationToken,
    ) -> Self {
        Self {
            pace: Pace::new(runner.settings.workers, Instant::now()),
            lister,
            runner,
            fleet,
            stopping,
            slots: BTreeMap::new(),
            queue: Queue::default(),
            rounds: Rounds::default(),
            runs: JoinSet::new(),
            running: HashMap::new(),
            working: Vec::new(),
            census: None,
            queued_at_census: 0,
            head: None,
            listed: false,
            waybills: 0,
            fleets: 0,
            share: None,
            cluster_is_down: false,
        }
    }

    /// Returns once the daemon is stopping, and every run has ended.
    pub(crate) async fn run(mut self, mut heads: watch::Receiver<Option<Head>>) {
        let runner = Arc::clone(&self.runner);
        let (reports, mut reported) = mpsc::unbounded_channel();
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while !self.stopping.is_cancelled() || !self.runs.is_empty() {
            // In this order, so that what a run reports is heard before its end.
            tokio::select! {
                biased;
                _ = ticks.tick() => self.tick(),
                Ok(()) = heads.changed() => {
                    let head = heads.borrow_and_update().clone();
                    self.advance(head);
                }
                Some((name, task, progress)) = reported.recv() => self.hear(&name, task, progress),
                Some(ended) = self.runs.join_next_with_id() => self.settle(ended),
                () = runner.requests.arrived.notified() => self.take_requests(),
            }
            if !self.stopping.is_cancelled() {
                self.start_runs(&reports);
            }
            runner.store.set_busy(!self.queue.is_empty());
        }
    }

    fn advance(&mut self, head: Option<Head>) {
        let before = std::mem::replace(&mut self.head, head.clone());
        let parts = |head: &Head| (Arc::as_ptr(&head.snapshot), head.definitions.as_ref().map(Arc::as_ptr));
        if let Some(head) = head.filter(|head| before.as_ref().map(parts) != Some(parts(head))) {
            self.relist(&head, Trigger::Commit);
        }
    }

    fn tick(&mut self) {
        let (now, runner) = (Instant::now(), Arc::clone(&self.runner));
        runner.store.beat();
        runner.renders.tidy();
        self.follow_replicas();
        self.take_requests();
        self.renew_census();
        if runner.metrics.throttled(runner.identities.connection.throttled()) {
            self.pace.push_back();
        }
        runner.store.update_daemon(|daemon| {
            if !std::mem::replace(&mut daemon.throttled, self.pace.is_slowed()) && daemon.throttled {
                tracing::warn!("the API server is throttling requests, so fewer apps run at once");
            }
        });
        let was_down =
            std::mem::replace(&mut self.cluster_is_down, runner.store.daemon().cluster_error.is_some());
        let recovered = was_down && !self.cluster_is_down;
        runner.metrics.paced(self.pace.workers(now));
        // While the trouble is the server's, a freed worker would only add to it.
        if !self.pace.is_slowed() && !self.cluster_is_down {
            let runs = self.slots.values_mut().flat_map(|slot| &mut slot.running);
            runs.filter(|running| running.is_retrying).for_each(|running| running.holds_worker = false);
        }

        let (mut scheduled, mut retried) = (Vec::new(), Vec::new());
        for (name, slot) in self.slots.iter_mut().filter(|(_, slot)| slot.is_ours()) {
            if slot.next_full.is_some_and(|due| due <= now) {
                slot.plan_next_full_run(&runner.settings, now);
                scheduled.push(Arc::clone(name));
            }
            if let Some((_, full)) = slot.retry.take_if(|(due, _)| recovered || *due <= now) {
                retried.push((Arc::clone(name), Request { trigger: Trigger::Retry, full }));
            }
        }
        self.request(scheduled, Trigger::Schedule.into());
        for (name, request) in retried {
            self.enqueue(&name, request);
        }
        self.running.values().for_each(|name| self.make_way(name));
    }

    fn take_requests(&mut self) {
        let Some(head) = self.head.clone() else { return };
        let waybills = self.lister.waybills.revision();
        if std::mem::replace(&mut self.waybills, waybills) != waybills {
            self.relist(&head, Trigger::Settings);
        }
        let fleets = self.lister.fleets.revision();
        if std::mem::replace(&mut self.fleets, fleets) != fleets {
            self.runner.renders.forget();
            self.relist(&head, Trigger::Settings);
            // Those that have waited for this need not wait for the next poll.
            let on_hold =
                self.slots.values_mut().filter(|slot| slot.failures == 0).flat_map(|slot| &mut slot.retry);
            on_hold.for_each(|(due, _)| *due = Instant::now());
        }
        self.admit_orphans(&head.snapshot);
        for (app, trigger) in self.runner.requests.take_noticed() {
            if let Some(name) = self.slots.get(&*app).map(|slot| Arc::clone(&slot.target.name)) {
                self.enqueue(&name, trigger.into());
            }
        }
        let mut forced = Vec::new();
        for (app, asked) in self.runner.requests.forced() {
            match self.slots.get_mut(&*app) {
                Some(slot) if !slot.is_ours() => continue,
                Some(slot) => {
                    slot.forced.get_or_insert(asked);
                    forced.push(Arc::clone(&slot.target.name));
                }
                None => {}
            }
            self.runner.requests.withdraw(&app);
        }
        self.request(forced, Trigger::Forced.into());
    }

    /// Asks for a round of runs.
    fn request(&mut self, mut names: Vec<Arc<str>>, request: Request) {
        names.sort();
        names.dedup();
        names.retain(|name| self.enqueue(name, request));
        self.rounds.open(request.trigger, &names);
    }

    fn enqueue(&mut self, name: &Arc<str>, request: Request) -> bool {
        let wanted =
            |slot: &&Slot| slot.is_ours() && (slot.target.is_automatic() || request.trigger.is_asked_for());
        if self.slots.get(name).filter(wanted).is_none() {
            return false;
        }
        let trigger = self.queue.push(name, request).trigger;
        self.runner.store.update(name, |app| app.summary.queued = Some(trigger));
        self.make_way(name);
        true
    }

    /// Takes a target out of the queue, and out of the rounds that wait for it.
    fn withdraw(&mut self, name: &str) {
        self.queue.remove(name);
        self.runner.store.update(name, |app| app.summary.queued = None);
        self.close_rounds(name, Instant::now(), false);
    }

    /// Ends a run that something more urgent is waiting behind.
    fn make_way(&self, name: &str) {
        let Some(running) = self.slots.get(name).and_then(|slot| slot.running.as_ref()) else { return };
        if self.stopping.is_cancelled() || self.queue.get(name).is_some_and(|it| it.trigger.is_urgent()) {
            running.make_way();
        }
    }

    fn start_runs(&mut self, reports: &Reports) {
        let Some(head) = self.head.as_ref().filter(|_| !self.queue.is_empty()) else { return };
        self.working.retain(|name| self.slots.get(name).is_some_and(Slot::holds_worker));
        let is_project = matches!(self.runner.settings.layout, Layout::Project(_) | Layout::GitOps(_));
        for _ in self.working.len()..self.pace.workers(Instant::now()) {
            let of_project = || {
                let slots = is_project.then(|| self.slots.values()).into_iter().flatten();
                slots.filter(|slot| matches!(slot.target.kind, Kind::Project(_)))
            };
            let queued = |slot: &Slot| self.queue.get(&slot.target.name).map(|request| request.trigger);
            let is_busy = |slot: &&Slot| slot.running.is_some() || queued(slot).is_some();
            let busy: HashSet<_> = of_project().filter(is_busy).map(|slot| &*slot.target.name).collect();
            // A run of an older commit could take back an object that has moved to another app. It ends soon.
            let has_outdated_run =
                of_project().any(|slot| slot.running.is_some() && queued(slot) >= Some(Trigger::Commit));
            let is_unmet =
                |need: &Arc<str>| busy.contains(&**need) || !self.slots.get(need).is_some_and(Slot::is_ours);
            let is_applied = |slot: &&Slot| slot.has_applied && queued(slot).is_none();
            let applied: HashSet<_> =
                of_project().filter(is_applied).map(|slot| &*slot.target.name).collect();
            let is_free = |slot: &Slot| {
                let is_held_up = match slot.target.kind {
                    Kind::Project(_) => {
                        has_outdated_run
                            || slot.target.needs().iter().any(is_unmet)
                            || slot
                                .target
                                .follows()
                                .iter()
                                .any(|app| is_unmet(app) && !applied.contains(&**app))
                    }
                    // Any app of the project may yet write, or import, the inventory of one that has left it.
                    _ => slot.target.is_orphan() && !busy.is_empty(),
                };
                slot.can_start(head) && !is_held_up
            };
            let can_start = |name: &str| self.slots.get(name).is_some_and(is_free);
            let Some((name, request)) = self.queue.pop(can_start) else { return };
            let failed_need = self.slots.get(&name).and_then(|slot| self.failed_need(&slot.target));
            let held_need = self.slots.get(&name).and_then(|slot| self.held_need(&slot.target));
            let Some(slot) = self.slots.get_mut(&name) else { continue };
            let (stop, reports) = (CancellationToken::new(), reports.clone());
            let job = Job {
                runner: Arc::clone(&self.runner),
                definitions: head.definitions.clone(),
                failed_need,
                held_need,
                census: self
                    .census
                    .as_ref()
                    .filter(|_| request == Trigger::Start.into())
                    .map(Arc::downgrade)
                    .unwrap_or_default(),
                target: slot.target.clone(),
                request,
                stop: stop.clone(),
                tenure: self
                    .fleet
                    .clone()
                    .map(|fleet| (fleet, self.share.as_ref().map(|share| share.tenure))),
                report: Box::new(move |progress| {
                    drop(reports.send((Arc::clone(&name), tokio::task::id(), progress)))
                }),
            };
            let task = self.runs.spawn(job.run(Arc::clone(&head.snapshot))).id();
            self.running.insert(task, Arc::clone(&slot.target.name));
            self.working.push(Arc::clone(&slot.target.name));
            slot.running = Some(Running {
                request,
                began: Instant::now(),
                task,
                stop,
                holds_worker: true,
                is_retrying: false,
            });
            (slot.rendered, slot.retry, slot.forced, slot.has_applied) = (None, None, None, false);
            self.runner.store.update(&slot.target.name, |app| {
                (app.summary.queued, app.summary.running, app.retry_at) = (None, true, None);
            });
        }
    }

    fn failed_need(&self, target: &crate::layout::Target) -> Option<Arc<str>> {
        let failed = |app: &Arc<str>| {
            self.slots.get(app).filter(|slot| slot.failures > 0 && slot.target.is_automatic())
        };
        let needed = target.needs().iter().find(|app| failed(app).is_some());
        needed
            .or_else(|| target.follows().iter().find(|app| failed(app).is_some_and(|slot| !slot.has_applied)))
            .cloned()
    }

    fn held_need(&self, target: &crate::layout::Target) -> Option<Arc<str>> {
        let is_held =
            |app: &&Arc<str>| self.runner.store.read(app, |app, _| app.summary.state) == Some(State::Held);
        target.needs().iter().find(is_held).cloned()
    }

    fn hear(&mut self, name: &Arc<str>, task: Id, progress: Notice) {
        let Some(slot) = self.slots.get_mut(name) else { return };
        let Some(running) = slot.running.as_mut().filter(|running| running.task == task) else { return };
        match progress {
            Notice::Applied => slot.has_applied = true,
            Notice::Idle => running.holds_worker = false,
            Notice::Retrying => running.is_retrying = true,
            Notice::Read(inputs, fingerprint) => {
                slot.rendered = Some((inputs, fingerprint));
                if self.head.as_ref().is_some_and(|head| slot.is_outdated(&head.snapshot)) {
                    self.request(vec![Arc::clone(name)], Trigger::Commit.into());
                }
            }
        }
        self.make_way(name);
    }

    fn settle(&mut self, ended: Result<(Id, Verdict), JoinError>) {
        let crashed = ended.as_ref().err().map(|error| format!("the run crashed, which is a bug: {error}"));
        let (task, verdict) = ended.unwrap_or_else(|error| (error.id(), Verdict::Failed));
        let Some(slot) = self.running.remove(&task).and_then(|name| self.slots.get_mut(&name)) else {
            return;
        };
        let Some(running) = slot.running.take_if(|running| running.task == task) else { return };
        let name = Arc::clone(&slot.target.name);
        if !slot.is_ours() {
            return slot.let_go(&self.runner);
        }
        let has_recovered = slot.failures > 0 && verdict == Verdict::Settled;
        slot.failures = match verdict {
            Verdict::Failed => slot.failures.saturating_add(1),
            Verdict::Stopped => slot.failures,
            Verdict::Settled | Verdict::Paused | Verdict::Gone => 0,
        };
        let delay = match verdict {
            _ if !slot.target.is_automatic() => None,
            Verdict::Failed => Some(retry_delay(slot.failures)),
            Verdict::Paused => Some(self.runner.settings.poll.min(LONGEST_RESUME_POLL)),
            _ => None,
        };
        slot.retry = delay.map(|delay| (Instant::now() + delay, running.request.full));
        self.runner.store.update(&slot.target.name, |app| {
            app.summary.running = false;
            app.retry_at = delay.and_then(|delay| Timestamp::now().checked_add(delay).ok());
            if let Some(message) = &crashed {
                (app.summary.state, app.summary.message) = (State::Failed, message.clone());
            }
        });
        if has_recovered {
            let held_up = self.slots.values().filter(|slot| {
                slot.failures > 0
                    && (slot.target.needs().contains(&name) || slot.target.follows().contains(&name))
            });
            let retry = |slot: &Slot| {
                let full = slot.retry.is_some_and(|(_, full)| full);
                (Arc::clone(&slot.target.name), Request { trigger: Trigger::Retry, full })
            };
            for (dependent, request) in held_up.map(retry).collect::<Vec<_>>() {
                self.enqueue(&dependent, request);
            }
        }
        match verdict {
            // The work is still to be done, if not by a newer request then by this one.
            Verdict::Stopped => {
                self.enqueue(&name, Request { trigger: Trigger::Retry, ..running.request });
            }
            Verdict::Gone if self.queue.get(&name).is_none() => self.dismiss(&name),
            _ => self.close_rounds(&name, running.began, verdict == Verdict::Failed),
        }
    }

    fn close_rounds(&mut self, name: &str, began: Instant, failed: bool) {
        for round in self.rounds.settle(name, began, failed) {
            self.runner.metrics.round(&round);
            self.runner.store.update_daemon(|daemon| daemon.last_round = Some(round));
        }
    }
}
