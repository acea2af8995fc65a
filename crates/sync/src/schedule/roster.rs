//! Keeping the scheduler's targets in step with the layout and with the other replicas.

use std::{collections::HashSet, sync::Arc, time::Instant};

use super::{
    Scheduler,
    slot::{Holder, Slot},
};
use crate::{
    Layout,
    layout::{Kind, Target},
    source::{Head, Snapshot},
    status::Trigger,
};

impl Scheduler {
    /// Takes up a new commit, or a change to the Waybills.
    pub(super) fn relist(&mut self, head: &Head, trigger: Trigger) {
        let mut changed = Vec::new();
        if let Some(targets) = self.lister.targets(head, &self.runner.store) {
            let names: HashSet<_> = targets.iter().map(|target| Arc::clone(&target.name)).collect();
            let gone = self.slots.values().map(|slot| &slot.target).filter(|it| !names.contains(&it.name));
            for target in gone.cloned().collect::<Vec<_>>() {
                let kind = match &target.kind {
                    Kind::Directory => Kind::Orphan,
                    Kind::Project(app) => Kind::Dropped(app.home.clone()),
                    Kind::Orphan | Kind::Dropped(_) => continue,
                    Kind::Waybill(_) => {
                        self.dismiss(&target.name);
                        continue;
                    }
                };
                changed.extend(self.admit(Target { kind, ..target }));
            }
            changed.extend(targets.into_iter().filter_map(|target| self.admit(target)));
            self.dismiss_renamed();
            let was_listed = std::mem::replace(&mut self.listed, true);
            self.assign(if was_listed { trigger } else { Trigger::Start });
            self.runner.store.update_daemon(|daemon| daemon.listed = true);
        }
        let outdated = self.slots.values().filter(|slot| slot.is_outdated(&head.snapshot));
        changed.extend(outdated.map(|slot| Arc::clone(&slot.target.name)));
        self.request(changed, trigger.into());
    }

    /// Takes up the apps that an earlier daemon left, and that git no longer holds.
    pub(super) fn admit_orphans(&mut self, snapshot: &Snapshot) {
        let mut orphans = if self.listed { self.runner.requests.take_earlier() } else { return };
        orphans.retain(|(name, _)| !self.slots.contains_key(&**name));
        if orphans.is_empty() {
            return;
        }
        for (name, kind) in orphans {
            let path = match &self.runner.settings.layout {
                Layout::Project(file) | Layout::GitOps(file) => snapshot.base().join(file),
                _ => snapshot.base().join(&name),
            };
            self.admit(Target { name: name.into(), path, kind });
        }
        self.dismiss_renamed();
        self.assign(Trigger::Start);
    }

    /// An app whose target has got another name is no orphan, and nobody must be told to delete it.
    fn dismiss_renamed(&mut self) {
        let (dropped, kept): (Vec<_>, Vec<_>) =
            self.slots.values().map(|slot| &slot.target).partition(|it| it.is_orphan());
        // Nor is one whose selector cannot be listed at the moment.
        let is_unlisted = |it: &&&Target| {
            it.site().is_some_and(|site| site.membership() == moorline_project::Membership::Unlisted)
        };
        let unlisted =
            Vec::from_iter(kept.iter().filter(is_unlisted).map(|target| format!("{}_", target.name)));
        let in_use: HashSet<_> = kept.into_iter().filter_map(Target::inventory).collect();
        let renamed = dropped.into_iter().filter(|target| {
            target.inventory().is_some_and(|it| in_use.contains(&it))
                || unlisted.iter().any(|prefix| target.name.starts_with(prefix))
        });
        for name in Vec::from_iter(renamed.map(|target| Arc::clone(&target.name))) {
            self.dismiss(&name);
        }
    }

    /// Gives the target's name if it was known, and is now different.
    fn admit(&mut self, target: Target) -> Option<Arc<str>> {
        let (runner, name) = (&self.runner, Arc::clone(&target.name));
        let Some(slot) = self.slots.get_mut(&name) else {
            let slot = Slot::new(target);
            slot.introduce(&runner.store, self.fleet.as_deref());
            self.slots.insert(name, slot);
            return None;
        };
        if slot.target.is_like(&target) {
            // The page acts by its settings, which the schedule does not compare.
            runner.store.retarget(&target);
            return None;
        }
        let before = std::mem::replace(&mut slot.target, target);
        // What was shown of an app while it was in the project says nothing of it outside, nor the other way round.
        let has_moved =
            matches!(before.kind, Kind::Dropped(_)) != matches!(slot.target.kind, Kind::Dropped(_));
        if has_moved {
            runner.forget(&name);
        }
        match slot.is_ours() && !has_moved {
            true => slot.describe(&runner.store),
            false => slot.introduce(&runner.store, self.fleet.as_deref()),
        }
        if before.interval(&runner.settings) != slot.target.interval(&runner.settings) {
            slot.plan_next_full_run(&runner.settings, Instant::now());
        }
        if before.is_automatic() && !slot.target.is_automatic() {
            slot.running.iter().for_each(|running| running.stop.cancel());
            self.withdraw(&name);
        }
        Some(name)
    }

    pub(super) fn dismiss(&mut self, name: &str) {
        self.withdraw(name);
        if let Some(mut slot) = self.slots.remove(name) {
            slot.let_go(&self.runner);
            self.runner.store.remove(name);
            self.runner.requests.withdraw(name);
        }
    }

    /// Notices that replicas came or went, or that this one has been out of touch.
    pub(super) fn follow_replicas(&mut self) {
        let Some(fleet) = &self.fleet else { return };
        let share = fleet.tenure().map(|_| fleet.share());
        if share == self.share {
            return;
        }
        let tenures = [&self.share, &share].map(|share| share.as_ref().map(|share| share.tenure));
        if tenures[0] != tenures[1] {
            self.share = None;
            self.assign(Trigger::Start);
        }
        self.share = share;
        self.assign(Trigger::Start);
    }

    /// Lets go of what is another replica's at once, and takes up what is ours once they all agree.
    fn assign(&mut self, trigger: Trigger) {
        let (now, runner) = (Instant::now(), &self.runner);
        let (mut gained, mut lost) = (Vec::new(), Vec::new());
        for (name, slot) in &mut self.slots {
            let holder = match (&self.fleet, &self.share) {
                (None, _) => Holder::Us(None),
                (Some(_), None) => Holder::Other(None),
                (Some(fleet), Some(share)) => match share.owner(slot.target.share_key()) {
                    Some(owner) if *owner != fleet.me => Holder::Other(Some(owner.name.clone())),
                    Some(_) if slot.is_ours() => continue,
                    Some(_) if share.agreed => Holder::Us(Some(now)),
                    _ => Holder::Other(None),
                },
            };
            if holder == slot.holder {
                continue;
            }
            slot.let_go(runner);
            slot.holder = holder;
            slot.introduce(&runner.store, self.fleet.as_deref());
            if slot.is_ours() {
                slot.plan_first_full_run(&runner.settings, now);
            }
            if slot.is_ours() { &mut gained } else { &mut lost }.push(Arc::clone(name));
        }
        if !gained.is_empty() && self.fleet.is_some() {
            runner.requests.fetch.notify_one();
        }
        lost.iter().for_each(|name| self.withdraw(name));
        let has_gained = !gained.is_empty();
        self.request(gained, trigger.into());
        // Another replica may have written them since the last census.
        if has_gained {
            self.take_census();
        }
    }
}
