//! The apps that wait for a worker.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use crate::status::Trigger;

/// After this many urgent runs in a row a routine one gets its turn, so that none waits for ever.
const URGENT_STREAK: usize = 15;

/// Why an app is to run, and how thoroughly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Request {
    pub(crate) trigger: Trigger,
    /// Whether to skip the shortcut.
    pub(crate) full: bool,
}

impl From<Trigger> for Request {
    fn from(trigger: Trigger) -> Self {
        Self { trigger, full: matches!(trigger, Trigger::Schedule | Trigger::Forced) }
    }
}

impl Request {
    /// One request that does the work of both.
    pub(crate) fn merge(self, other: Self) -> Self {
        Self { trigger: self.trigger.max(other.trigger), full: self.full || other.full }
    }
}

/// First come, first served, with urgent requests ahead of routine ones.
///
/// An app has one place at most, however often it is asked for. So the number of apps bounds the queue,
/// no request is ever dropped, and a busy team cannot crowd out another.
#[derive(Default)]
pub(crate) struct Queue {
    places: HashMap<Arc<str>, (u64, Request)>,
    urgent: BTreeMap<u64, Arc<str>>,
    routine: BTreeMap<u64, Arc<str>>,
    next_ticket: u64,
    streak: usize,
}

impl Queue {
    /// Gives the request that now stands for the app.
    pub(crate) fn push(&mut self, app: &Arc<str>, request: Request) -> Request {
        let (ticket, request) = match self.take(app) {
            Some((ticket, earlier)) if earlier.trigger.is_urgent() || !request.trigger.is_urgent() => {
                (ticket, earlier.merge(request))
            }
            earlier => {
                self.next_ticket += 1;
                (self.next_ticket, earlier.map_or(request, |(_, earlier)| earlier.merge(request)))
            }
        };
        self.lane(request).insert(ticket, Arc::clone(app));
        self.places.insert(Arc::clone(app), (ticket, request));
        request
    }

    /// The next of the apps that can start. The others keep their places.
    pub(crate) fn pop(&mut self, can_start: impl Fn(&str) -> bool) -> Option<(Arc<str>, Request)> {
        let lanes = match self.streak < URGENT_STREAK {
            true => [&self.urgent, &self.routine],
            false => [&self.routine, &self.urgent],
        };
        let app = Arc::clone(lanes.into_iter().flat_map(BTreeMap::values).find(|app| can_start(app))?);
        let (_, request) = self.take(&app)?;
        let passed_over = request.trigger.is_urgent() && !self.routine.is_empty();
        self.streak = if passed_over { self.streak.saturating_add(1) } else { 0 };
        Some((app, request))
    }

    pub(crate) fn len(&self) -> usize {
        self.places.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    pub(crate) fn remove(&mut self, app: &str) {
        self.take(app);
    }

    pub(crate) fn get(&self, app: &str) -> Option<Request> {
        self.places.get(app).map(|(_, request)| *request)
    }

    fn take(&mut self, app: &str) -> Option<(u64, Request)> {
        let (ticket, request) = self.places.remove(app)?;
        self.lane(request).remove(&ticket);
        Some((ticket, request))
    }

    fn lane(&mut self, request: Request) -> &mut BTreeMap<u64, Arc<str>> {
        if request.trigger.is_urgent() { &mut self.urgent } else { &mut self.routine }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::status::Trigger::{Commit, Forced, Retry, Schedule};

    fn queue(requests: &[(&str, Trigger)]) -> Queue {
        let mut queue = Queue::default();
        for (app, trigger) in requests {
            queue.push(&Arc::from(*app), (*trigger).into());
        }
        queue
    }

    fn order(mut queue: Queue) -> String {
        std::iter::from_fn(|| queue.pop(|_| true)).map(|(app, _)| app.to_string()).collect()
    }

    #[test]
    fn urgent_requests_go_first_and_repeats_gain_nothing() {
        let cases: [(&[_], _); 4] = [
            (&[("a", Schedule), ("b", Retry), ("c", Commit)], "cab"),
            (&[("a", Commit), ("b", Commit), ("a", Commit), ("b", Forced)], "ab"),
            (&[("a", Schedule), ("b", Commit), ("a", Commit)], "ba"),
            (&[("a", Commit), ("b", Commit), ("a", Schedule)], "ab"),
        ];
        for (requests, expected) in cases {
            assert_eq!(order(queue(requests)), expected, "{requests:?}");
        }
    }

    #[test]
    fn a_commit_does_not_cost_an_app_its_full_run() {
        let queue = queue(&[("a", Schedule), ("a", Commit)]);
        assert_eq!(queue.get("a"), Some(Request { trigger: Commit, full: true }));
    }

    #[test]
    fn an_app_that_cannot_start_keeps_its_place() {
        let mut queue = queue(&[("a", Commit), ("b", Commit), ("c", Commit)]);
        assert_eq!(&*queue.pop(|app| app != "a").unwrap().0, "b");
        assert_eq!(order(queue), "ac");
    }

    #[test]
    fn endless_commits_do_not_starve_a_scheduled_run() {
        let mut queue = queue(&[("quiet", Schedule)]);
        let turn = (0..100).position(|_| {
            queue.push(&Arc::from("busy"), Commit.into());
            &*queue.pop(|_| true).unwrap().0 == "quiet"
        });
        assert_eq!(turn, Some(URGENT_STREAK));
    }

    #[test]
    fn any_requests_give_each_app_exactly_one_turn() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..200 {
            let apps = ["a", "b", "c", "d", "e"];
            let pick = |_| (apps[random.usize(..5)], [Commit, Forced, Retry, Schedule][random.usize(..4)]);
            let requests: Vec<_> = (0..12).map(pick).collect();
            let mut served: Vec<char> = order(queue(&requests)).chars().collect();
            served.sort_unstable();
            let asked: String =
                apps.into_iter().filter(|app| requests.iter().any(|it| it.0 == *app)).collect();
            assert_eq!(String::from_iter(served), asked);
        }
    }
}
