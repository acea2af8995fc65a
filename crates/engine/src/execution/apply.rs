//! Applying objects along the graph: each as soon as what it needs is there.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use moorline_plan::{Action, Live, guard::Spared};
use moorline_status::Readiness;
use tokio::time::timeout;

use super::{
    stage::Stage,
    wait::{self, Change, Target},
    write::{Writer, Written},
};
use crate::{Error, Event, Failure, planning::Item, terms::Doing};

/// When nothing ends for this long, the writes under way are waiting for something, and more are begun.
const STALL: Duration = Duration::from_millis(250);

/// How far an object has come.
enum Milestone {
    Accepted(Result<Option<Written>, Result<Failure, Error>>),
    Ready(Result<(), Result<Failure, Error>>),
}

/// One walk along the graph.
struct Walk<'a> {
    stage: Stage<'a>,
    /// Whether this walk sends each object.
    sends: Vec<bool>,
    /// The number of edges that each object still waits on.
    blocked: Vec<usize>,
    /// Who waits on each object, and whether for its readiness.
    dependents: Vec<Vec<(usize, bool)>>,
    free: VecDeque<usize>,
    skipped: Vec<bool>,
}

impl Stage<'_> {
    /// Sends the objects that are `chosen`, due and not yet tried. A failure skips only what depends on it.
    pub(super) async fn along_graph(self, chosen: &(dyn Fn(&Item) -> bool + Sync)) {
        let is_due = |(index, item): (usize, &Item)| {
            item.is_sent && chosen(item) && !self.outcome.lock().tried.contains(&index)
        };
        let mut walk = Walk::new(self, self.plan.items.iter().enumerate().map(is_due).collect());
        // A write holds its body while it queues, so only a few more are begun than can be in flight.
        let mut most_begun = self.scope.session.cluster().window().widest().saturating_mul(2);
        let mut running = FuturesUnordered::new();
        loop {
            while running.len() < most_begun
                && self.outcome.lock().fatal.is_none()
                && let Some(index) = walk.free.pop_front()
            {
                running.push(walk.send(index));
            }
            match timeout(STALL, running.next()).await {
                Ok(None) => return,
                Ok(Some((index, milestone))) => running.extend(walk.advance(index, milestone)),
                Err(_) => most_begun = most_begun.saturating_mul(2),
            }
        }
    }

    /// Waits for one object of the input, which is now `live`.
    pub(super) async fn ready(
        self,
        index: usize,
        live: Arc<Live>,
        is_written: bool,
    ) -> Result<(), Result<Failure, Error>> {
        let (item, object) = (&self.plan.items[index], self.plan.items[index].desired.object());
        let target = Target { id: object.id().clone(), resource: Arc::clone(&item.of_type.resource), live };
        let on_success =
            |job: &Target| self.outcome.lock().succeeded.extend((!item.is_hook()).then(|| job.clone()));
        let change = Change {
            plan: self.plan,
            has_written: true,
            is_written: &|_| is_written,
            on_success: &on_success,
        };
        let observed = wait::until_applied(self.scope, &[target], change).await;
        let observed = observed.doing(format_args!("wait for {}", object.id())).map_err(Err)?.pop();
        let readiness = observed.map_or(Readiness::Accepted, |observed| observed.readiness);
        Failure::of_readiness(object, &readiness).map_or(Ok(()), |failure| Err(Ok(failure)))
    }
}

impl<'a> Walk<'a> {
    fn new(stage: Stage<'a>, sends: Vec<bool>) -> Self {
        let plan = stage.plan;
        let count = sends.len();
        let mut dependents = vec![Vec::new(); count];
        for (index, item) in plan.items.iter().enumerate() {
            for edge in &item.after {
                let is_established = plan.items[edge.on].id().is_crd()
                    && item.is_served
                    && plan.items[edge.on].need.action != Action::Create;
                dependents[edge.on].push((index, edge.ready && sends[index] && !is_established));
            }
        }
        let blocked: Vec<_> = (0..count).map(|index| plan.items[index].after.len()).collect();
        let free = (0..count).filter(|index| blocked[*index] == 0).collect();
        Self { stage, sends, blocked, dependents, free, skipped: vec![false; count] }
    }

    fn send(&self, index: usize) -> BoxFuture<'a, (usize, Milestone)> {
        if !self.sends[index] {
            return std::future::ready((index, Milestone::Accepted(Ok(None)))).boxed();
        }
        let Stage { scope, plan, turns, outcome } = self.stage;
        async move {
            let (writer, _turn) = (Writer::new(scope, plan, index), turns.take().await);
            outcome.lock().tried.insert(index);
            let written = writer.write(plan.items[index].live.as_ref()).await;
            (index, Milestone::Accepted(written.map(Some).map_err(|trouble| writer.explain(trouble))))
        }
        .boxed()
    }

    /// Takes note of an object's progress, and gives the wait for its readiness if anything needs that.
    fn advance(&mut self, index: usize, milestone: Milestone) -> Option<BoxFuture<'a, (usize, Milestone)>> {
        let outcome = self.stage.outcome;
        match milestone {
            Milestone::Accepted(Ok(written)) => {
                if let Some(written) = written {
                    outcome.lock().replies.0.insert(index, Arc::clone(&written.live));
                    self.announce(index, written);
                }
                self.unblock(index, false);
                let live = outcome.lock().replies.latest(self.stage.plan, index).cloned();
                match live.filter(|_| self.dependents[index].iter().any(|(_, ready)| *ready)) {
                    Some(live) => return Some(self.await_ready(index, live)),
                    None => self.unblock(index, true),
                }
            }
            Milestone::Ready(Ok(())) => self.unblock(index, true),
            Milestone::Accepted(Err(why)) => self.give_up(index, false, why),
            Milestone::Ready(Err(why)) => self.give_up(index, true, why),
        }
        None
    }

    fn announce(&self, index: usize, Written { live, diff }: Written) {
        let (app, item) = (self.stage.scope.app, &self.stage.plan.items[index]);
        let action = match (item.need.action, &item.live) {
            (Action::Update, Some(seen))
                if seen.metadata.resource_version == live.metadata.resource_version =>
            {
                Action::Unchanged
            }
            (Action::Unchanged, Some(seen)) if seen.fingerprint(app) != live.fingerprint(app) => {
                Action::Update
            }
            // Someone else made it first, so it has no field of ours.
            (Action::Create, _) if Spared::once_present(&item.desired) && live.fingerprint(app).is_none() => {
                Action::Unchanged
            }
            (action, _) => action,
        };
        if let Some(diff) = diff.filter(|diff| !diff.fields.is_empty()) {
            self.stage.scope.session.emit(Event::Diff(Arc::new(diff)));
        }
        self.stage
            .scope
            .session
            .emit(Event::Applied { object: self.stage.plan.items[index].id().clone(), action });
    }

    fn await_ready(&self, index: usize, live: Arc<Live>) -> BoxFuture<'a, (usize, Milestone)> {
        let (stage, is_written) = (self.stage, self.stage.plan.items[index].is_sent);
        async move { (index, Milestone::Ready(stage.ready(index, live, is_written).await)) }.boxed()
    }

    fn unblock(&mut self, index: usize, ready: bool) {
        for (dependent, _) in self.dependents[index].iter().filter(|(_, needs_ready)| *needs_ready == ready) {
            self.blocked[*dependent] -= 1;
            if self.blocked[*dependent] == 0 {
                self.free.push_back(*dependent);
            }
        }
    }

    /// What depends on the object stays blocked. If it was accepted, that is only what needs it ready.
    fn give_up(&mut self, index: usize, was_accepted: bool, why: Result<Failure, Error>) {
        let (is_fatal, mut outcome) = (why.is_err(), self.stage.outcome.lock());
        outcome.fail(self.stage.scope, why);
        let stuck = self.dependents[index].iter().filter(|(_, ready)| !is_fatal && (*ready || !was_accepted));
        let mut stuck: Vec<_> = stuck.map(|(dependent, _)| *dependent).collect();
        while let Some(next) = stuck.pop() {
            if std::mem::replace(&mut self.skipped[next], true) {
                continue;
            }
            if self.sends[next] {
                outcome.skipped.insert(next);
                let [object, after] = [next, index].map(|index| self.stage.plan.items[index].id().clone());
                self.stage.scope.session.emit(Event::Skipped { object, after });
            }
            stuck.extend(self.dependents[next].iter().map(|(dependent, _)| dependent));
        }
    }
}
