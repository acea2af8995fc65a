//! The lock that lets one run at a time write an app.

use std::time::Duration;

use jiff::Timestamp;
use moorline_plan::App;
use tokio::time::{Instant, sleep, timeout};

use super::{
    format::Lock,
    store::{Inventory, Write},
};
use crate::{
    ApiError, Error, Event,
    cluster::{Backoff, Fence, Scope, Session},
    terms::Doing,
};

/// For how many leases after a take-over the former holder's last request may still land.
const SETTLING_LEASES: u32 = 4;
/// The time for recording and unlocking once the run has none left.
const CLOSING_TIME: Duration = Duration::from_secs(15);
const FIRST_POLL: Duration = Duration::from_millis(100);
const LONGEST_POLL: Duration = Duration::from_secs(1);
/// A lease that someone edited in must not lock an app for ever.
const LONGEST_LEASE: Duration = Duration::from_secs(10 * 60);

/// A name for a run that no other has, and that helps a person to find it.
pub(crate) fn run_id() -> String {
    let host = gethostname::gethostname();
    format!("{}/{}/{:08x}", host.to_string_lossy(), std::process::id(), fastrand::u32(..))
}

/// Reads the inventory once it is unlocked, or its lock has been seen unchanged for its whole lease.
///
/// Only this process's clock is used, so machines need not agree on the time.
pub(crate) async fn load_when_free(session: &Session, app: &App) -> Result<Inventory, Error> {
    let (mut backoff, mut has_told) = (Backoff::doubling(FIRST_POLL, LONGEST_POLL), false);
    loop {
        let inventory = Inventory::load(session, app).await?;
        let Some(lock) = &inventory.state.lock else { return Ok(inventory) };
        let holder = || lock.holder.clone();
        let expiry = Instant::now() + LONGEST_LEASE.min(Duration::from_millis(lock.lease_millis));
        if !std::mem::replace(&mut has_told, true) {
            session.emit(Event::LockBusy { holder: holder() });
        }
        loop {
            let pause =
                session.pause(backoff.pause().min(expiry.saturating_duration_since(Instant::now()))).await;
            let expired = Instant::now() >= expiry;
            match inventory.peek(session).await {
                Err(_) if session.is_stopped() => return Err(Error::Stopped),
                Err(Error::Api { cause: ApiError::TimedOut, .. }) => {
                    return Err(Error::LockBusy { holder: holder() });
                }
                Err(error) => return Err(error),
                Ok(_) if pause.is_err() => return Err(Error::LockBusy { holder: holder() }),
                Ok(stored) if stored.as_ref().is_none_or(|(_, state)| *state != inventory.state) => break,
                Ok(_) if expired => return Ok(inventory),
                Ok(_) => {}
            }
        }
    }
}

/// An inventory whose lock this run holds.
pub(crate) struct Locked {
    pub(crate) inventory: Inventory,
    session: Session,
    holder: String,
    lease: Duration,
    fence: Fence,
}

impl Locked {
    /// Stores `inventory` and takes its lock in one write. Gives nothing if another run wrote first.
    pub(crate) async fn take(
        scope: Scope<'_>,
        inventory: Inventory,
        holder: &str,
    ) -> Result<Option<Self>, Error> {
        Self::take_opening(scope, inventory, holder, Fence::shut()).await
    }

    /// The same for a run whose writes are behind `fence` already.
    pub(crate) async fn take_opening(
        scope: Scope<'_>,
        mut inventory: Inventory,
        holder: &str,
        fence: Fence,
    ) -> Result<Option<Self>, Error> {
        let lease = scope.options.lease.min(LONGEST_LEASE);
        let lock = Lock {
            holder: holder.to_owned(),
            renewals: 0,
            lease_millis: lease.as_millis().try_into().unwrap_or(u64::MAX),
        };
        if inventory.state.lock.replace(lock).is_some() {
            inventory.unsettle(lease);
        }
        let sent = Instant::now();
        let won = inventory.save(scope.session, holder).await? == Write::Done;
        if won {
            fence.renew(sent, last_write_after(sent, lease));
        }
        Ok(won.then(|| Self {
            inventory,
            session: scope.session.clone(),
            holder: holder.to_owned(),
            lease,
            fence,
        }))
    }

    /// What holds writes back while the lock is in doubt.
    pub(crate) fn fence(&self) -> Fence {
        self.fence.clone()
    }

    /// Renews the lock for as long as `work` takes. If the lock is lost, `work` is dropped.
    pub(crate) async fn during<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Error> {
        tokio::select! {
            biased;
            () = self.renew_until_lost() => Err(Error::Superseded),
            done = work => Ok(done),
        }
    }

    async fn renew_until_lost(&mut self) {
        loop {
            timeout(self.lease / 5, self.fence.doubted()).await.ok();
            self.inventory.state.lock.iter_mut().for_each(|lock| lock.renewals += 1);
            let sent = Instant::now();
            match self.inventory.save_state(&self.session.urgent(self.lease)).await {
                Ok(Write::Done) => self.fence.renew(sent, last_write_after(sent, self.lease)),
                Ok(Write::Lost) => return,
                // The fence holds writes back until a renewal gets through.
                Err(error) => {
                    tracing::debug!(%error, "the lock was not renewed");
                    sleep(FIRST_POLL).await;
                }
            }
        }
    }

    /// Stores the inventory and unlocks it, even if the run was stopped or is out of time.
    pub(crate) async fn release(mut self) -> Result<Inventory, Error> {
        self.inventory.state.lock = None;
        match self.inventory.save(&self.closing(), &self.holder).await? {
            Write::Done => Ok(self.inventory),
            Write::Lost => Err(Error::Superseded),
        }
    }

    /// Deletes the inventory, and the lock with it.
    pub(crate) async fn remove(mut self) -> Result<Inventory, Error> {
        match self.inventory.remove(&self.closing()).await? {
            Write::Done => Ok(self.inventory),
            Write::Lost => Err(Error::Superseded),
        }
    }

    fn closing(&self) -> Session {
        self.session.urgent(CLOSING_TIME)
    }
}

/// The last third of the lease is left for a write to arrive before anyone may take over.
fn last_write_after(renewal: Instant, lease: Duration) -> Instant {
    renewal + lease * 2 / 3
}

impl Inventory {
    /// Makes a change in one write, once nobody holds the lock. `change` may find another run's plan stated, and
    /// says whether it changed anything. Gives the inventory as it then is.
    pub(crate) async fn amend(
        mut self,
        session: &Session,
        change: impl Fn(&mut Self) -> bool,
    ) -> Result<Self, Error> {
        // Under the run's own name, the run would take this write for its last one, and write over it.
        let writer = run_id();
        if self.state.lock.is_some() {
            self = load_when_free(session, self.app()).await?;
        }
        while change(&mut self) && self.save(session, &writer).await? == Write::Lost {
            self = load_when_free(session, self.app()).await?;
        }
        Ok(self)
    }

    /// Notes that a request whose outcome is unknown may still create an object.
    pub(crate) fn unsettle(&mut self, lease: Duration) {
        let lease = lease.min(LONGEST_LEASE);
        self.state.unsettled_until = Timestamp::now().checked_add(lease * SETTLING_LEASES).ok();
    }

    /// Waits until no request of an interrupted run can create an object any more.
    pub(crate) async fn until_settled(&self, session: &Session) -> Result<(), Error> {
        let left = self.state.unsettled_until.map(|until| Timestamp::now().duration_until(until));
        let Some(left) = left.and_then(|left| Duration::try_from(left).ok()) else { return Ok(()) };
        session.warn(format!(
            "waiting {} s, since an interrupted run may still be creating objects",
            left.as_secs() + 1
        ));
        session.pause(left).await.doing("wait for an interrupted run")
    }
}
