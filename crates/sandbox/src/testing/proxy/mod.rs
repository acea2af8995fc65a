mod gate;
mod relay;
mod request;

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

pub use self::gate::Gate;
use self::relay::Relay;
pub use self::request::Request;
use super::loopback::Server;
use crate::access::{Access, Route};

/// What a [`Proxy`] does with one request.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Verdict {
    /// Forward it.
    Pass,
    /// Do not forward it, and answer with this status, in the form that the API server would.
    Answer(u16),
    /// Do not forward it, and break it off.
    Drop,
    /// Forward it, and break it off once the server has answered.
    LoseReply,
    /// Forward it once the gate opens, even if its sender has gone by then.
    Hold(Gate),
    /// Forward it at once, and keep the reply until the gate opens.
    HoldReply(Gate),
}

/// Records the requests to a sandbox, and injects faults. It dereferences to an [`Access`] with the identity
/// and namespace of its target.
///
/// ```no_run
/// # async fn example() {
/// use moorline_sandbox::testing::{self, Proxy, Verdict};
///
/// let namespace = testing::namespace("busy").await;
/// let proxy = Proxy::new(&namespace);
/// let mut refusals = 0..3;
/// proxy.set_rule(move |request| {
///     if request.is_write() && refusals.next().is_some() { Verdict::Answer(429) } else { Verdict::Pass }
/// });
/// // Use `proxy.client()` or `proxy.kubeconfig()`, and then:
/// assert_eq!(proxy.writes().len(), 4);
/// # }
/// ```
pub struct Proxy {
    access: Access,
    relay: Arc<Relay>,
    _server: Server,
}

impl Proxy {
    /// A proxy that passes everything to `target`. It does not depend on the caller's runtime.
    pub fn new(target: &Access) -> Self {
        let relay = Arc::new(Relay::new(target));
        let (route, shared) = (target.route(), Arc::clone(&relay));
        let server = Server::https("proxy", &route.authority, move |call| Arc::clone(&shared).handle(call));
        let access = Route { address: server.address, ..route }.open().expect("a kubeconfig");
        Self { access, relay, _server: server }
    }

    /// Decides the fate of each request from now on. The rule sees one at a time, in order of arrival.
    pub fn set_rule(&self, rule: impl FnMut(&Request) -> Verdict + Send + 'static) {
        *self.relay.rule.lock() = Box::new(rule);
    }

    /// From now on, stops each request that `is_held` at the gate that this gives.
    pub fn hold(&self, mut is_held: impl FnMut(&Request) -> bool + Send + 'static) -> Gate {
        let gate = Gate::new();
        let held = gate.clone();
        self.set_rule(
            move |request| if is_held(request) { Verdict::Hold(held.clone()) } else { Verdict::Pass },
        );
        gate
    }

    /// Passes everything again.
    pub fn clear_rule(&self) {
        self.set_rule(|_| Verdict::Pass);
    }

    /// A rule that passes `writes` more writes. The next one, every request after it and the open watches
    /// are broken off, as if the network had gone. The gate is reached at that moment.
    pub fn cut_off_after(&self, writes: usize) -> Gate {
        let (cut, watches) = (Gate::new(), self.relay.watches_dropped.clone());
        let (signal, mut allowance, mut is_cut) = (cut.clone(), 0..writes, false);
        self.set_rule(move |request| {
            if !is_cut && request.is_write() && allowance.next().is_none() {
                is_cut = true;
                watches.send_replace(());
                signal.mark_reached();
            }
            if is_cut { Verdict::Drop } else { Verdict::Pass }
        });
        cut
    }

    /// Breaks off the watches that are open.
    pub fn drop_watches(&self) {
        self.relay.watches_dropped.send_replace(());
    }

    /// Every request so far, in order of arrival, whatever became of it.
    pub fn requests(&self) -> Vec<Request> {
        self.relay.log.lock().clone()
    }

    /// Those of [`Self::requests`] that are [writes](Request::is_write).
    pub fn writes(&self) -> Vec<Request> {
        self.relay.log.lock().iter().filter(|request| request.is_write()).cloned().collect()
    }

    /// Gives the requests so far, and forgets them.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.relay.log.lock())
    }

    /// Waits until the server has answered every request that was passed or held, so that no write lands
    /// later. Open the gates first.
    pub async fn settle(&self) {
        self.relay.settle().await;
    }
}

impl Deref for Proxy {
    type Target = Access;

    fn deref(&self) -> &Access {
        &self.access
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proxy").field("access", &self.access).finish_non_exhaustive()
    }
}
