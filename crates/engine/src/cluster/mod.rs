//! Talking to a cluster: connecting, sending requests, discovering types, reading and watching.

pub(crate) mod api;
mod backoff;
pub(crate) mod census;
pub mod connect;
pub(crate) mod discovery;
mod fence;
pub(crate) mod read;
mod room;
mod session;
mod user;
pub(crate) mod watch;

use std::{
    any::{Any, TypeId},
    collections::HashMap,
    fmt,
    num::NonZeroUsize,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use moorline_plan::App;
use parking_lot::Mutex;

use self::api::Window;
pub use self::census::Census;
pub(crate) use self::{backoff::Backoff, fence::Fence, session::Session};
use crate::Options;

/// What every step of a run works with.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub(crate) session: &'a Session,
    pub(crate) app: &'a App,
    pub(crate) options: &'a Options,
}

/// The entry to the engine: a client, with the discovery, schemas and watches that its runs share.
///
/// Clones are cheap and share all of it. What is read through one `Cluster` is used for every run on
/// it, so make one for each identity.
#[derive(Clone)]
pub struct Cluster {
    own: Arc<Inner>,
    /// The identity that keeps the records, if that is another.
    custodian: Option<Arc<Inner>>,
    /// Where definitions are read, if that is elsewhere.
    home: Option<Arc<Inner>>,
}

struct Inner {
    client: kube::Client,
    window: Arc<Window>,
    answered: AtomicBool,
    caches: Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>,
}

impl Cluster {
    /// Runs with 32 requests in flight, and with up to 128 if the server is far away and keeps up.
    ///
    /// The engine retries by itself, so turn the client's own retries off, as [`crate::connect`] does.
    pub fn new(client: kube::Client) -> Self {
        Self::build(client, Arc::new(Window::adaptive()))
    }

    /// Runs with at most `concurrency` requests in flight, over all runs.
    pub fn with_concurrency(client: kube::Client, concurrency: NonZeroUsize) -> Self {
        Self::build(client, Arc::new(Window::fixed(concurrency)))
    }

    /// The same cluster under another identity. Only the limit on requests in flight is shared.
    #[must_use]
    pub fn as_identity(&self, client: kube::Client) -> Self {
        Self::build(client, Arc::clone(&self.own.window))
    }

    /// The same cluster, in which all that concerns an app's objects goes through `client`.
    ///
    /// The inventory, its lock, the revisions beside it and imported records stay with this identity, so that of
    /// `client` needs no right in the inventory's namespace. A revision's secret values are kept beside their objects,
    /// through `client`.
    #[must_use]
    pub fn delegating(&self, client: kube::Client) -> Self {
        Self { custodian: Some(self.custodian().own), home: self.home.clone(), ..self.as_identity(client) }
    }

    /// The same cluster, for apps whose [definitions](crate::Import::of_definition) are on the cluster `home`.
    #[must_use]
    pub fn with_home(&self, home: &Self) -> Self {
        Self { home: Some(home.custodian().own), ..self.clone() }
    }

    fn build(client: kube::Client, window: Arc<Window>) -> Self {
        Self::of(&Arc::new(Inner {
            client,
            window,
            answered: AtomicBool::new(false),
            caches: Mutex::default(),
        }))
    }

    fn of(identity: &Arc<Inner>) -> Self {
        Self { own: Arc::clone(identity), custodian: None, home: None }
    }

    fn custodian(&self) -> Self {
        Self::of(self.custodian.as_ref().unwrap_or(&self.own))
    }

    fn home(&self) -> Self {
        self.home.as_ref().map_or_else(|| self.custodian(), Self::of)
    }

    /// The client through which this cluster is reached.
    pub fn client(&self) -> &kube::Client {
        &self.own.client
    }

    /// The one `T` that all runs on this cluster share. Each module keeps its own cache this way.
    pub(crate) fn shared<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let mut caches = self.own.caches.lock();
        let cache = caches.entry(TypeId::of::<T>()).or_insert_with(|| Arc::new(T::default()));
        Arc::clone(cache).downcast().unwrap_or_default()
    }

    pub(crate) fn window(&self) -> &Window {
        &self.own.window
    }

    pub(crate) fn has_answered(&self) -> bool {
        self.own.answered.load(Ordering::Relaxed)
    }

    pub(crate) fn note_answer(&self) {
        self.own.answered.store(true, Ordering::Relaxed);
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster").finish_non_exhaustive()
    }
}
