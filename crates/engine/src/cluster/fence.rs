//! What holds a run's writes back while its lock is in doubt.

use tokio::{sync::watch, time::Instant};

/// Each renewal of the lock opens it for a while. Clones are the same fence.
#[derive(Clone)]
pub(crate) struct Fence(watch::Sender<State>);

#[derive(Clone, Copy)]
enum State {
    OpenUntil(Instant),
    DoubtedSince(Instant),
}

impl Fence {
    pub(crate) fn shut() -> Self {
        Self(watch::Sender::new(State::OpenUntil(Instant::now())))
    }

    pub(crate) fn is_open(&self) -> bool {
        self.0.borrow().is_open()
    }

    pub(crate) async fn opened(&self) {
        self.0.subscribe().wait_for(|state| state.is_open()).await.ok();
    }

    /// Shuts it until the next renewal. A server that did not answer may come back from a backup, without the lock.
    pub(crate) fn doubt(&self) {
        self.0.send_replace(State::DoubtedSince(Instant::now()));
    }

    pub(crate) async fn doubted(&self) {
        self.0.subscribe().wait_for(|state| matches!(state, State::DoubtedSince(_))).await.ok();
    }

    /// Opens it until `end`, unless there has been a doubt since the renewal was `sent`.
    pub(crate) fn renew(&self, sent: Instant, end: Instant) {
        self.0.send_modify(|state| {
            if !matches!(*state, State::DoubtedSince(doubt) if doubt >= sent) {
                *state = State::OpenUntil(end);
            }
        });
    }
}

impl State {
    fn is_open(self) -> bool {
        matches!(self, Self::OpenUntil(end) if Instant::now() < end)
    }
}
