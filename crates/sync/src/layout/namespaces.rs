//! Reading Namespaces, and noticing when their annotations change.

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    sync::Arc,
    time::Duration,
};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Namespace;
use kube::{
    Api, Client, ResourceExt,
    api::{ObjectMeta, PostParams},
    runtime::{
        WatchStreamExt,
        watcher::{self, Event},
    },
};
use moorline_engine::ApiError;
use parking_lot::Mutex;
use tokio::time::sleep;

use super::policy::{Annotations, ENABLED, relevant};
use crate::{request::in_time, schedule::Requests, status::Trigger, store::Store, syntax::is_name};

/// Without the right to watch, every Namespace is read again after this many polls of the repository.
const POLLS_PER_SWEEP: u32 = 6;
const BETWEEN_READS: Duration = Duration::from_millis(50);

pub(crate) struct Namespaces {
    api: Api<Namespace>,
    store: Arc<Store>,
    requests: Arc<Requests>,
    /// The annotations last seen on the Namespace of each app; `None` if it was absent.
    seen: Mutex<HashMap<String, Option<Annotations>>>,
    /// Those that the watch has shown, of every Namespace.
    watched: Mutex<HashMap<String, Annotations>>,
}

impl Namespaces {
    pub(crate) fn new(client: Client, store: Arc<Store>, requests: Arc<Requests>) -> Self {
        Self { api: Api::all(client), store, requests, seen: Mutex::default(), watched: Mutex::default() }
    }

    /// The annotations as they are now. A run asks the server before it writes, since a stale answer could mean a real apply.
    pub(crate) async fn read(&self, name: &str) -> Result<Option<Annotations>, ApiError> {
        let namespace = in_time(self.api.get_opt(name)).await;
        if namespace.as_ref().is_err_and(|error| error.code() == Some(403)) {
            // Noted like an absence, so that the app runs as soon as the right is granted.
            self.observe(name, None);
        }
        let annotations = namespace?.map(|namespace| relevant(namespace.annotations()));
        self.observe(name, annotations.clone());
        Ok(annotations)
    }

    /// The annotations as the watch has last shown them. It tells the scheduler if they turn out to have changed.
    pub(crate) fn watched(&self, name: &str) -> Option<Annotations> {
        // Held, so that no news from the watch is overwritten.
        let mut watched = self.watched.lock();
        watched.remove(name).inspect(|annotations| self.observe(name, Some(annotations.clone())))
    }

    /// Creates a Namespace that has opted in.
    pub(crate) async fn create(&self, name: &str) -> Result<Annotations, ApiError> {
        let annotations = Annotations::from([(ENABLED.to_owned(), "true".to_owned())]);
        let metadata = ObjectMeta {
            name: Some(name.to_owned()),
            annotations: Some(annotations.clone()),
            ..Default::default()
        };
        self.seen.lock().insert(name.to_owned(), Some(annotations.clone()));
        in_time(self.api.create(&PostParams::default(), &Namespace { metadata, ..Default::default() }))
            .await?;
        Ok(annotations)
    }

    pub(crate) fn forget(&self, name: &str) {
        self.seen.lock().remove(name);
    }

    fn observe(&self, name: &str, annotations: Option<Annotations>) {
        if self.store.read(name, |_, _| ()).is_some() {
            let before = self.seen.lock().insert(name.to_owned(), annotations.clone());
            if before.is_some_and(|before| before != annotations) {
                self.requests.notice(name, Trigger::Settings);
            }
        }
    }

    /// Follows the Namespaces by watch or, where the daemon may only `get` them, by reading each in turn.
    pub(crate) async fn follow(&self, poll: Duration) -> Infallible {
        self.watch().await;
        tracing::info!("Namespaces may not be watched, so each is read in turn");
        loop {
            sleep(poll.saturating_mul(POLLS_PER_SWEEP)).await;
            let mut names = Vec::new();
            self.store.for_each(|app, ours| names.extend(ours.then(|| app.summary.name.clone())));
            for name in names.iter().filter(|name| is_name(name)) {
                // The app's next run meets the same error, and reports it.
                let _ = self.read(name).await;
                sleep(BETWEEN_READS).await;
            }
        }
    }

    /// Returns only if watching is forbidden.
    async fn watch(&self) {
        let mut events =
            watcher::watcher(self.api.clone(), watcher::Config::default()).default_backoff().boxed();
        let mut unlisted = HashSet::new();
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Init) => {
                    self.watched.lock().clear();
                    unlisted = self.seen.lock().keys().cloned().collect();
                }
                Ok(Event::Apply(namespace) | Event::InitApply(namespace)) => {
                    let (name, annotations) = (namespace.name_any(), relevant(namespace.annotations()));
                    unlisted.remove(&name);
                    self.watched.lock().insert(name.clone(), annotations.clone());
                    self.observe(&name, Some(annotations));
                }
                Ok(Event::InitDone) => unlisted.drain().for_each(|name| self.observe(&name, None)),
                Ok(Event::Delete(namespace)) => {
                    self.watched.lock().remove(&namespace.name_any());
                    self.observe(&namespace.name_any(), None);
                }
                Err(watcher::Error::InitialListFailed(error) | watcher::Error::WatchStartFailed(error))
                    if matches!(&error, kube::Error::Api(status) if status.code == 403) =>
                {
                    return self.watched.lock().clear();
                }
                Err(error) => tracing::debug!(%error, "the watch on Namespaces broke"),
            }
        }
    }
}
