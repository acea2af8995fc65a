//! Keeping the scheduler's targets in step with the layout and with the other replicas.

use std::{collections::HashSet, sync::Arc, time::Instant};

use super::{
    Scheduler,
    slot::{Holder, Slot},
};
use crate::{
    Layout,
    layout::{self, Kind, Target},
    source::Snapshot,
    status::Trigger,
};

impl Scheduler {
    /// Takes up a new commit, or a change to the Waybills.
    pub(super) fn relist(&mut self, snapshot: &Snapshot, trigger: Trigger) {
        let mut changed = Vec::new();
        if let Some(targets) = layout::targets(&self.shared, snapshot) {
            let names: HashSet<_> = targets.iter().map(|target| Arc::clone(&target.name)).collect();
            let gone = self.slots.values().map(|slot| &slot.target).filter(|it| !names.contains(&it.name));
            for target in gone.cloned().collect::<Vec<_>>() {
                match target.kind {
                    Kind::Directory => changed.extend(self.admit(Target { kind: Kind::Orphan, ..target })),
                    Kind::Dropped(_) if targets.iter().any(|it| it.apps().contains(&target.name)) => {
                        self.dismiss(&target.name);
                    }
                    Kind::Orphan | Kind::Dropped(_) => {}
                    Kind::Waybill(_) | Kind::Project(..) => self.dismiss(&target.name),
                }
            }
            for target in targets {
                let dropped = self.slots.get(&target.name).map(|slot| slot.target.dropped_by(&target));
                let admitted = [target].into_iter().chain(dropped.unwrap_or_default());
                changed.extend(admitted.filter_map(|target| self.admit(target)));
            }
            let was_listed = std::mem::replace(&mut self.listed, true);
            self.assign(if was_listed { trigger } else { Trigger::Start });
            self.shared.store.update_daemon(|daemon| daemon.listed = true);
        }
        let outdated = self.slots.values().filter(|slot| slot.is_outdated(snapshot));
        changed.extend(outdated.map(|slot| Arc::clone(&slot.target.name)));
        self.request(changed, trigger.into());
    }

    /// Takes up the apps that an earlier daemon left, and that git no longer holds.
    pub(super) fn admit_orphans(&mut self, snapshot: &Snapshot) {
        let mut orphans = if self.listed { self.shared.requests.take_earlier() } else { return };
        orphans.retain(|(name, _)| self.slot_of(name).is_none());
        if orphans.is_empty() {
            return;
        }
        for (name, kind) in orphans {
            let path = match &self.shared.settings.layout {
                Layout::Project(file) => snapshot.base().join(file),
                _ => snapshot.base().join(&name),
            };
            self.admit(Target { name: name.into(), path, kind });
        }
        self.assign(Trigger::Start);
    }

    /// Gives the target's name if it was known, and is now different.
    fn admit(&mut self, target: Target) -> Option<Arc<str>> {
        let (shared, name) = (&self.shared, Arc::clone(&target.name));
        let Some(slot) = self.slots.get_mut(&name) else {
            let slot = Slot::new(target);
            slot.target.apps().iter().for_each(|app| slot.introduce(shared, app));
            self.slots.insert(name, slot);
            return None;
        };
        if slot.target.is_like(&target) {
            return None;
        }
        let before = std::mem::replace(&mut slot.target, target);
        for app in before.apps().iter().filter(|app| !slot.target.apps().contains(app)) {
            shared.forget(app);
            shared.store.remove(app);
        }
        for app in slot.target.apps() {
            match slot.is_ours() && before.apps().contains(app) {
                true => slot.describe(shared, app),
                false => slot.introduce(shared, app),
            }
        }
        if before.interval(&shared.settings) != slot.target.interval(&shared.settings) {
            slot.plan_next_full_run(&shared.settings, Instant::now());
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
            slot.let_go(&self.shared);
            for app in slot.target.apps() {
                self.shared.store.remove(app);
                self.shared.requests.withdraw(app);
            }
        }
    }

    /// Notices that replicas came or went, or that this one has been out of touch.
    pub(super) fn follow_replicas(&mut self) {
        let Some(peers) = &self.shared.peers else { return };
        let share = peers.fleet.tenure().map(|_| peers.fleet.share());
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
        let (now, shared) = (Instant::now(), &self.shared);
        let (mut gained, mut lost) = (Vec::new(), Vec::new());
        for (name, slot) in &mut self.slots {
            let holder = match (&shared.peers, &self.share) {
                (None, _) => Holder::Us(None),
                (Some(_), None) => Holder::Other(None),
                (Some(peers), Some(share)) => match share.owner(name) {
                    Some(owner) if *owner != peers.fleet.me => Holder::Other(Some(owner.name.clone())),
                    Some(_) if slot.is_ours() => continue,
                    Some(_) if share.agreed => Holder::Us(Some(now)),
                    _ => Holder::Other(None),
                },
            };
            if holder == slot.holder {
                continue;
            }
            slot.let_go(shared);
            slot.holder = holder;
            slot.target.apps().iter().for_each(|app| slot.introduce(shared, app));
            if slot.is_ours() {
                slot.plan_first_full_run(&shared.settings, now);
            }
            if slot.is_ours() { &mut gained } else { &mut lost }.push(Arc::clone(name));
        }
        if !gained.is_empty() && shared.peers.is_some() {
            shared.requests.fetch.notify_one();
        }
        lost.iter().for_each(|name| self.withdraw(name));
        self.request(gained, trigger.into());
    }
}
