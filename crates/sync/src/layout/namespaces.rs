//! Reading Namespaces, and noticing when their annotations change.

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    time::Duration,
};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Namespace;
use kube::{
    Api, ResourceExt,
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
use crate::{daemon::Shared, request::in_time, status::Trigger, syntax::is_name};

/// Without the right to watch, every Namespace is read again after this many polls of the repository.
const POLLS_PER_SWEEP: u32 = 6;
const BETWEEN_READS: Duration = Duration::from_millis(50);

/// The annotations last seen on the Namespace of each app; `None` if it was absent.
#[derive(Default)]
pub(crate) struct Namespaces(Mutex<HashMap<String, Option<Annotations>>>);

impl Namespaces {
    /// The annotations as they are now. Every run asks the server, since a stale answer could mean a real apply.
    pub(crate) async fn read(&self, shared: &Shared, name: &str) -> Result<Option<Annotations>, ApiError> {
        let namespace = in_time(api(shared).get_opt(name)).await;
        if namespace.as_ref().is_err_and(|error| error.code() == Some(403)) {
            // Noted like an absence, so that the app runs as soon as the right is granted.
            self.observe(shared, name, None);
        }
        let annotations = namespace?.map(|namespace| relevant(namespace.annotations()));
        self.observe(shared, name, annotations.clone());
        Ok(annotations)
    }

    /// Creates a Namespace that has opted in.
    pub(crate) async fn create(&self, shared: &Shared, name: &str) -> Result<Annotations, ApiError> {
        let annotations = Annotations::from([(ENABLED.to_owned(), "true".to_owned())]);
        let metadata = ObjectMeta {
            name: Some(name.to_owned()),
            annotations: Some(annotations.clone()),
            ..Default::default()
        };
        self.0.lock().insert(name.to_owned(), Some(annotations.clone()));
        in_time(api(shared).create(&PostParams::default(), &Namespace { metadata, ..Default::default() }))
            .await?;
        Ok(annotations)
    }

    pub(crate) fn forget(&self, name: &str) {
        self.0.lock().remove(name);
    }

    fn observe(&self, shared: &Shared, name: &str, annotations: Option<Annotations>) {
        if shared.store.read(name, |_, _| ()).is_some() {
            let before = self.0.lock().insert(name.to_owned(), annotations.clone());
            if before.is_some_and(|before| before != annotations) {
                shared.requests.notice(name, Trigger::Settings);
            }
        }
    }

    /// Follows the Namespaces by watch or, where the daemon may only `get` them, by reading each in turn.
    pub(crate) async fn follow(&self, shared: &Shared) -> Infallible {
        self.watch(shared).await;
        tracing::info!("Namespaces may not be watched, so each is read in turn");
        loop {
            sleep(shared.settings.poll.saturating_mul(POLLS_PER_SWEEP)).await;
            let mut names = Vec::new();
            shared.store.for_each(|app, ours| names.extend(ours.then(|| app.summary.name.clone())));
            for name in names.iter().filter(|name| is_name(name)) {
                // The app's next run meets the same error, and reports it.
                let _ = self.read(shared, name).await;
                sleep(BETWEEN_READS).await;
            }
        }
    }

    /// Returns only if watching is forbidden.
    async fn watch(&self, shared: &Shared) {
        let mut events = watcher::watcher(api(shared), watcher::Config::default()).default_backoff().boxed();
        let mut unlisted = HashSet::new();
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Init) => unlisted = self.0.lock().keys().cloned().collect(),
                Ok(Event::Apply(namespace) | Event::InitApply(namespace)) => {
                    unlisted.remove(&namespace.name_any());
                    self.observe(shared, &namespace.name_any(), Some(relevant(namespace.annotations())));
                }
                Ok(Event::InitDone) => unlisted.drain().for_each(|name| self.observe(shared, &name, None)),
                Ok(Event::Delete(namespace)) => self.observe(shared, &namespace.name_any(), None),
                Err(watcher::Error::InitialListFailed(error) | watcher::Error::WatchStartFailed(error))
                    if matches!(&error, kube::Error::Api(status) if status.code == 403) =>
                {
                    return;
                }
                Err(error) => tracing::debug!(%error, "the watch on Namespaces broke"),
            }
        }
    }
}

fn api(shared: &Shared) -> Api<Namespace> {
    Api::all(shared.connection.client())
}
