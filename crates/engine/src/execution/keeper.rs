//! Holding the app's lock while a run writes, and only then.
//!
//! A hook, a wave or a dependency can be stuck for good. If its wait held the lock, it would block the run that fixes it.

use std::{sync::Arc, time::Duration};

use moorline_plan::Live;

use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use crate::{
    Error, Sight,
    cluster::{Backoff, Fence, Scope, Session},
    record::inventory::{Inventory, Locked, load_when_free},
};

/// A shorter wait, as for a new CRD to be served, is not worth two writes of the inventory.
const IDLE: Duration = Duration::from_millis(250);
const FIRST_POLL: Duration = Duration::from_secs(1);
const LONGEST_POLL: Duration = Duration::from_secs(5);
/// When more runs of one identity wait, they share a watch on their inventories, if they may.
const MOST_POLLING: usize = 10;
/// Even then, each looks for itself this often.
const LONGEST_SILENCE: Duration = Duration::from_mins(1);
/// The time for one look at the inventory, which may come after the run's own has run out.
const LOOK_TIME: Duration = Duration::from_secs(5);
/// The same for a record.
pub(super) const RECORDING_TIME: Duration = Duration::from_secs(15);

/// By which the writes of a run ask its [`Keeper`] for the lock.
#[derive(Default)]
pub(super) struct Turns(watch::Sender<Traffic>);

#[derive(Clone, Copy, Default)]
struct Traffic {
    is_locked: bool,
    /// The turns that are awaited or under way.
    turns: usize,
    is_over: bool,
}

/// The lock is held for as long as this is.
pub(super) struct Turn<'a>(&'a Turns);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.0.send_modify(|traffic| traffic.turns -= 1);
    }
}

impl Turns {
    pub(super) async fn take(&self) -> Turn<'_> {
        self.0.send_modify(|traffic| traffic.turns += 1);
        let turn = Turn(self);
        self.until(|traffic| traffic.is_locked).await;
        turn
    }

    async fn until(&self, holds: impl FnMut(&Traffic) -> bool) {
        self.0.subscribe().wait_for(holds).await.ok();
    }

    async fn until_needed_or_over(&self) {
        self.until(|traffic| traffic.turns > 0 || traffic.is_over).await;
    }

    async fn until_idle_or_over(&self) {
        while !self.is_over() {
            self.until(|traffic| traffic.turns == 0).await;
            if timeout(IDLE, self.until_needed_or_over()).await.is_err() {
                return;
            }
        }
    }

    fn is_over(&self) -> bool {
        self.0.borrow().is_over
    }
}

/// A run's hold on its inventory.
pub(super) struct Keeper<'a> {
    run_id: &'a str,
    /// As this run last saw it unlocked, with the intent that has to stand.
    pub(super) inventory: Inventory,
    locked: Option<Locked>,
    fence: Fence,
}

impl<'a> Keeper<'a> {
    /// A run that has nothing to write has taken no lock.
    pub(super) fn new(run_id: &'a str, mut inventory: Inventory, locked: Option<Locked>) -> Self {
        locked.iter().for_each(|locked| inventory.state.intent.clone_from(&locked.inventory.state.intent));
        Self { run_id, inventory, fence: locked.as_ref().map_or_else(Fence::shut, Locked::fence), locked }
    }

    pub(super) fn is_locked(&self) -> bool {
        self.locked.is_some()
    }

    /// The session for writes that need the lock.
    pub(super) fn fenced(&self, session: &Session) -> Session {
        session.fenced(self.fence.clone())
    }

    /// Holds the lock whenever `work` has a turn, and has `progress` noted before each unlocking.
    ///
    /// If a later run takes over, `work` is dropped. Otherwise the lock may still be held, for [`Self::record`].
    pub(super) async fn during(
        &mut self,
        scope: Scope<'_>,
        turns: &Turns,
        work: impl Future<Output = ()>,
        progress: impl Fn(&mut Inventory),
    ) -> Result<(), Error> {
        let work = async {
            work.await;
            turns.0.send_modify(|traffic| traffic.is_over = true);
            Ok(())
        };
        tokio::try_join!(self.serve(scope, turns, progress), work).map(drop)
    }

    async fn serve(
        &mut self,
        scope: Scope<'_>,
        turns: &Turns,
        progress: impl Fn(&mut Inventory),
    ) -> Result<(), Error> {
        loop {
            if !self.is_locked() {
                tokio::select! {
                    () = turns.until_needed_or_over() => {}
                    () = until_superseded(scope.session, &self.inventory) => return Err(Error::Superseded),
                }
                if turns.is_over() {
                    return Ok(());
                }
            }
            let mut locked = self.lock(scope).await?;
            turns.0.send_modify(|traffic| traffic.is_locked = true);
            locked.during(turns.until_idle_or_over()).await?;
            turns.0.send_modify(|traffic| traffic.is_locked = false);
            if turns.is_over() {
                self.locked = Some(locked);
                return Ok(());
            }
            progress(&mut locked.inventory);
            self.inventory = locked.release().await?;
        }
    }

    /// Hands over the lock, which it takes if the app is still to hold what this run planned.
    pub(super) async fn lock(&mut self, scope: Scope<'_>) -> Result<Locked, Error> {
        if let Some(locked) = self.locked.take() {
            return Ok(locked);
        }
        loop {
            if let Some(locked) =
                Locked::take_opening(scope, self.inventory.clone(), self.run_id, self.fence.clone()).await?
            {
                return Ok(locked);
            }
            let now = load_when_free(scope.session, scope.app).await?;
            if !now.exists() || now.state.intent != self.inventory.state.intent {
                return Err(Error::Superseded);
            }
            self.inventory = now;
        }
    }

    /// Makes `change` and leaves the inventory unlocked, even if the run was stopped or is out of time.
    pub(super) async fn record(
        &mut self,
        session: &Session,
        change: impl Fn(&mut Inventory),
    ) -> Result<(), Error> {
        if let Some(mut locked) = self.locked.take() {
            change(&mut locked.inventory);
            self.inventory = locked.release().await?;
            return Ok(());
        }
        if is_superseded(session, &self.inventory).await {
            return Err(Error::Superseded);
        }
        let stands = |stored: &Inventory| stored.state.intent == self.inventory.state.intent;
        let change = |stored: &mut Inventory| {
            let before = stored.clone();
            if stands(stored) {
                change(stored);
            }
            stored.members != before.members || stored.state != before.state
        };
        let amended = self.inventory.clone().amend(&session.urgent(RECORDING_TIME), change).await?;
        self.inventory = Some(amended).filter(stands).ok_or(Error::Superseded)?;
        Ok(())
    }
}

/// Each run that waits for a later one to take over holds this, so its count is theirs.
#[derive(Default)]
struct Waiters;

pub(super) async fn until_superseded(session: &Session, inventory: &Inventory) {
    let waiters = session.custodian().cluster().shared::<Waiters>();
    let (mut backoff, mut head, mut _watching) = (Backoff::slowly(FIRST_POLL, LONGEST_POLL), None, None);
    loop {
        sleep(backoff.pause()).await;
        // A thousand runs that poll would slow down the very controllers that they wait for.
        if Arc::strong_count(&waiters) > MOST_POLLING {
            let mut vigil = inventory.vigil(session, head.take().as_deref());
            timeout(LONGEST_SILENCE, async { while vigil.next().await == Sight::Clear {} }).await.ok();
            _watching = Some(vigil);
        }
        match Box::pin(look(session, inventory)).await {
            Some((true, _)) => return,
            Some((false, seen)) => head = seen.map(Box::new),
            None => {}
        }
    }
}

pub(super) async fn is_superseded(session: &Session, inventory: &Inventory) -> bool {
    look(session, inventory).await.is_some_and(|(is_superseded, _)| is_superseded)
}

/// Whether the stored inventory states another run's plan, and its head.
///
/// A look that fails decides nothing: each later write is conditional on the inventory anyway.
async fn look(session: &Session, inventory: &Inventory) -> Option<(bool, Option<Live>)> {
    let (head, state) = inventory.peek(&session.urgent(LOOK_TIME)).await.ok()?.unzip();
    Some((state.map(|state| state.intent).unwrap_or_default() != inventory.state.intent, head))
}
