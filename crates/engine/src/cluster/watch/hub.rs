//! The watches of one identity, each shared by all who need it.

use std::{collections::HashMap, pin::pin, sync::Arc, time::Duration};

use futures::TryStreamExt;
use moorline_manifest::Meta;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Update, may_be_later,
    places::{EVERYWHERE, Places},
    wire::{self, Notice},
};
use crate::{
    ApiError, Cluster,
    cluster::{Backoff, api::Detail, discovery::Resource},
};

const WATCH_TIME: Duration = Duration::from_secs(5 * 60);
/// After so many tries in a row that bring nothing, the listeners are left to read, and to see the error.
const FRUITLESS_TRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
/// A watch that lasted this long worked, even if nothing happened.
const SOUND_AFTER: Duration = Duration::from_secs(5);

/// What a watch reports on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Topic {
    pub(super) resource: Arc<Resource>,
    pub(super) detail: Detail,
    /// Only objects that have this label, with any value.
    pub(super) label: Option<&'static str>,
}

#[derive(Default)]
struct Hub(Mutex<HashMap<Topic, Places<Watch>>>);

/// Whose changes a listener wants.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Address {
    /// Empty for all.
    pub(super) namespace: String,
    /// The name, if there is only one. Hundreds of waits for one CRD each must not all wake for each.
    pub(super) name: Option<String>,
}

/// It runs for as long as anyone holds it.
struct Watch {
    audience: Arc<Mutex<Audience>>,
    _task: AbortOnDropHandle<()>,
}

struct Audience {
    /// The `resourceVersion` up to which everything has been told.
    position: String,
    /// None once the watch has ended.
    listeners: Option<HashMap<Address, Vec<mpsc::UnboundedSender<Update>>>>,
}

/// The changes at one address.
pub(super) struct Subscription {
    updates: mpsc::UnboundedReceiver<Update>,
    after: String,
    address: Address,
    watch: Arc<Watch>,
}

impl Subscription {
    /// Listens to a watch that is running already, if there is one.
    pub(super) fn join(cluster: &Cluster, topic: &Topic, address: &Address) -> Option<Self> {
        Self::join_any(cluster.shared::<Hub>().0.lock().get(topic)?, address)
    }

    fn join_any(watches: &Places<Watch>, address: &Address) -> Option<Self> {
        watches.covering(&address.namespace).find_map(|watch| watch.audience.lock().admit(address, &watch))
    }

    /// Listens to a running watch, or starts one from `version`. Gives nothing if the user may not watch.
    pub(super) fn open(cluster: &Cluster, topic: &Topic, address: &Address, version: &str) -> Option<Self> {
        let hub = cluster.shared::<Hub>();
        let mut topics = hub.0.lock();
        let watches = topics.entry(topic.clone()).or_default();
        if let Some(subscription) = Self::join_any(watches, address) {
            return Some(subscription);
        }
        let place = watches.choose(&address.namespace)?.to_owned();
        let audience =
            Arc::new(Mutex::new(Audience { position: version.to_owned(), listeners: Some(HashMap::new()) }));
        // Held until the first listener is added, so that the task sends no event before anyone can hear it.
        let mut first = audience.lock();
        let relay = Relay {
            cluster: cluster.clone(),
            topic: topic.clone(),
            place: place.clone(),
            audience: Arc::clone(&audience),
        };
        let task = AbortOnDropHandle::new(tokio::spawn(relay.run()));
        let watch = Arc::new(Watch { audience: Arc::clone(&audience), _task: task });
        watches.insert(&place, &watch);
        first.admit(address, &watch)
    }

    /// Whether every change after `version` will come.
    pub(super) fn covers(&self, version: &str) -> bool {
        !may_be_later(&self.after, version)
    }

    /// The next change; none if the watch has ended, and changes may be lost.
    pub(super) async fn next(&mut self) -> Option<Update> {
        self.updates.recv().await
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.updates.close();
        if let Some(all) = &mut self.watch.audience.lock().listeners
            && let Some(listeners) = all.get_mut(&self.address)
        {
            listeners.retain(|listener| !listener.is_closed());
            if listeners.is_empty() {
                all.remove(&self.address);
            }
        }
    }
}

impl Audience {
    fn admit(&mut self, address: &Address, watch: &Arc<Watch>) -> Option<Subscription> {
        let (listener, updates) = mpsc::unbounded_channel();
        self.listeners.as_mut()?.entry(address.clone()).or_default().push(listener);
        let (after, address) = (self.position.clone(), address.clone());
        Some(Subscription { updates, after, address, watch: Arc::clone(watch) })
    }

    fn tell(&self, object: &Value, update: &Update) {
        let (namespace, name) = (object.namespace(), Some(object.name()));
        let everywhere = (namespace != EVERYWHERE).then_some((EVERYWHERE, None));
        for (namespace, name) in [(namespace, name), (namespace, None)].into_iter().chain(everywhere) {
            let address = Address { namespace: namespace.to_owned(), name: name.map(str::to_owned) };
            for listener in self.listeners.iter().filter_map(|all| all.get(&address)).flatten() {
                listener.send(update.clone()).ok();
            }
        }
    }
}

/// The task that passes a watch's events on, and resumes it when it is dropped.
struct Relay {
    cluster: Cluster,
    topic: Topic,
    place: String,
    audience: Arc<Mutex<Audience>>,
}

impl Relay {
    async fn run(self) {
        let afresh = || (0, Backoff::doubling(FIRST_PAUSE, SOUND_AFTER));
        let (mut fruitless, mut backoff) = afresh();
        // The shortest pause is for a watch that has worked.
        backoff.pause();
        while fruitless < FRUITLESS_TRIES {
            let (began, from) = (Instant::now(), self.position());
            // Watches that began together should not all be renewed together.
            let time = WATCH_TIME.mul_f64(1.0 + fastrand::f64());
            if let Ok(Err(error)) = timeout(time + wire::LATENESS, self.relay(&from, time)).await {
                tracing::debug!(kind = self.topic.resource.kind, namespace = self.place, %error, "a watch ended");
                match error.code() {
                    Some(403 | 405) => {
                        self.note_refusal();
                        break;
                    }
                    Some(404 | 410) => break,
                    _ => {}
                }
            }
            let worked = self.position() != from || began.elapsed() > SOUND_AFTER;
            (fruitless, backoff) = if worked { afresh() } else { (fruitless + 1, backoff) };
            sleep(backoff.pause()).await;
        }
        self.audience.lock().listeners = None;
    }

    async fn relay(&self, from: &str, time: Duration) -> Result<(), ApiError> {
        let Topic { resource, detail, label } = &self.topic;
        let mut request = wire::request(resource, &self.place, *detail, from, time);
        if let Some(label) = label {
            request = request.query("labelSelector", label);
        }
        let mut notices = pin!(wire::open(self.cluster.client(), &request).await?);
        while let Some(notice) = notices.try_next().await? {
            let (object, news): (_, Option<fn(_) -> Update>) = match notice {
                Notice::Added(object) | Notice::Modified(object) => (object, Some(Update::Changed)),
                Notice::Deleted(object) => (object, Some(Update::Deleted)),
                Notice::Bookmark(object) => (object, None),
                Notice::Error(status) => return Err(ApiError::Status(status)),
            };
            let object = wire::tidy(object, resource, *detail);
            let mut audience = self.audience.lock();
            object.resource_version().clone_into(&mut audience.position);
            if let Some(news) = news {
                audience.tell(&object, &news(Arc::clone(&object)));
            }
        }
        Ok(())
    }

    fn position(&self) -> String {
        self.audience.lock().position.clone()
    }

    fn note_refusal(&self) {
        let hub = self.cluster.shared::<Hub>();
        hub.0.lock().entry(self.topic.clone()).or_default().note_refusal(&self.place);
    }
}
