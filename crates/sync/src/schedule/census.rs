//! Sharing the reads of the many runs that follow a start, most of which find nothing to do.

use std::sync::Arc;

use moorline_engine::App;

use super::{Scheduler, Slot};
use crate::{Identity, layout::Kind, status::Trigger};

/// Fewer apps are better served by their own reads than by lists of the whole cluster.
const LEAST_APPS: usize = 20;
/// And so are those that are less than one in so many of all apps, since a list reads every app's objects.
const LEAST_SHARE: usize = 10;

impl Scheduler {
    /// Takes a census for the targets that wait for their first run, if that is worth it.
    ///
    /// None of them has a run under way, so no write of this daemon can come between the lists and their turn.
    pub(super) fn take_census(&mut self) {
        self.queued_at_census = self.queue.len();
        let settings = &self.runner.settings;
        let starting = self.slots.iter().filter(|(name, slot)| {
            matches!(slot.target.kind, Kind::Directory | Kind::Waybill(_))
                && slot.running.is_none()
                && self.queue.get(name) == Some(Trigger::Start.into())
        });
        let apps = Vec::from_iter(starting.filter_map(|(name, _)| App::new(&**name, &settings.app).ok()));
        let is_worth_it = apps.len() >= LEAST_APPS.max(self.slots.len() / LEAST_SHARE);
        let may_serve = settings.identity == Identity::Daemon && !settings.dry_run;
        self.census = (is_worth_it && may_serve).then(|| self.runner.identities.own.census(&apps));
    }

    /// Replaces a census that has grown old, and drops one that has served.
    pub(super) fn renew_census(&mut self) {
        let is_working = |name: &Arc<str>| self.slots.get(name).is_some_and(Slot::holds_worker);
        let has_served = self.queue.is_empty() && !self.working.iter().any(is_working);
        let is_over = self.census.take_if(|census| has_served || !census.is_fresh()).is_some();
        // Where runs are slow, each minute's lists would cost more than the reads that they spare.
        if is_over && self.queued_at_census.saturating_sub(self.queue.len()) >= self.slots.len() / LEAST_SHARE
        {
            self.take_census();
        }
    }
}
