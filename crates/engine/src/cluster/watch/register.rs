//! The `resourceVersion` of each labelled object of one type, from one list and one watch.

use std::{collections::HashMap, convert::Infallible, sync::Arc, time::Duration};

use moorline_manifest::{Meta, ObjectId};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Update,
    hub::{Address, Subscription, Topic},
    may_be_later,
    places::{EVERYWHERE, Places},
};
use crate::{
    ApiError, Cluster,
    cluster::{
        Backoff, Session,
        api::{Item, Pages, Request},
    },
};

/// For each page of the list. After that, nobody should believe that changes are seen.
const PATIENCE: Duration = Duration::from_secs(15);
const RELIST_AFTER: Duration = Duration::from_secs(1);
const SLOWEST_RELIST: Duration = Duration::from_secs(45);
/// A watch that ends sooner has not worked, and to list at once would only add to the server's trouble.
const SOUND_AFTER: Duration = Duration::from_secs(30);
const RETRY_AFTER: Duration = Duration::from_secs(10);
/// Rights are seldom granted, and each app that has its own identity would ask for each of its types.
const RETRY_REFUSED_AFTER: Duration = Duration::from_mins(30);

#[derive(Default)]
struct Registers(Mutex<HashMap<Topic, Places<Register>>>);

/// It is kept up to date for as long as anyone holds it.
pub(super) struct Register {
    pub(super) book: Arc<Mutex<Book>>,
    pub(super) is_everywhere: bool,
    _task: AbortOnDropHandle<()>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Condition {
    #[default]
    Starting,
    Watching,
    Broken,
    /// The type is no longer served in this version.
    Unserved,
    Refused,
}

/// An object's namespace and name.
pub(super) type Key = Box<str>;

pub(super) fn key(ObjectId { namespace, name, .. }: &ObjectId) -> Key {
    key_of(namespace, name)
}

fn key_of(namespace: &str, name: &str) -> Key {
    format!("{namespace}/{name}").into()
}

#[derive(Default)]
pub(super) struct Book {
    pub(super) condition: Condition,
    /// How often it has been listed, or has turned out to be unserved.
    pub(super) lists: u32,
    /// The `resourceVersion` of the last list or change.
    position: String,
    versions: HashMap<Key, Box<str>>,
    /// Who is to hear of each object's changes, and of the condition's.
    bells: HashMap<Key, Vec<Arc<Notify>>>,
}

impl Book {
    pub(super) fn hang(&mut self, key: &Key, bell: &Arc<Notify>) {
        self.bells.entry(key.clone()).or_insert_with(|| Vec::with_capacity(1)).push(Arc::clone(bell));
    }

    pub(super) fn unhang(&mut self, key: &Key, bell: &Arc<Notify>) {
        let Some(bells) = self.bells.get_mut(key) else { return };
        bells.retain(|other| !Arc::ptr_eq(other, bell));
        if bells.is_empty() {
            self.bells.remove(key);
        }
    }

    /// Whether an object is no longer as it was `seen`, after the book had been listed so many times.
    ///
    /// A watch can lag behind a read, so an earlier state is no change. In a later list it is, as after a restore.
    pub(super) fn has_changed(&self, key: &Key, seen: Option<&str>, lists: u32) -> bool {
        match (self.versions.get(key).map(|now| &**now), seen) {
            (now, _) if lists != self.lists => now != seen,
            (Some(now), Some(seen)) => may_be_later(now, seen),
            (None, Some(seen)) => !may_be_later(seen, &self.position),
            (now, None) => now.is_some(),
        }
    }

    fn set_condition(&mut self, condition: Condition) {
        self.condition = condition;
        self.bells.values().flatten().for_each(|bell| bell.notify_one());
    }

    fn note_failure(&mut self, condition: Condition) {
        let has_gone = condition == Condition::Unserved && self.condition != condition;
        self.lists = self.lists.wrapping_add(has_gone.into());
        self.set_condition(condition);
    }

    fn note(&mut self, update: &Update) {
        let (Update::Changed(object) | Update::Deleted(object)) = update else { return };
        let (key, version) = (key_of(object.namespace(), object.name()), object.resource_version());
        if !may_be_later(version, &self.position) {
            return;
        }
        version.clone_into(&mut self.position);
        self.bells.get(&key).into_iter().flatten().for_each(|bell| bell.notify_one());
        match update {
            Update::Changed(_) => self.versions.insert(key, version.into()),
            _ => self.versions.remove(&key),
        };
    }
}

impl Register {
    /// One that covers a namespace. One over the whole cluster can turn out to be refused; then ask again.
    pub(super) fn of(cluster: &Cluster, topic: &Topic, namespace: &str) -> Arc<Self> {
        let registers = cluster.shared::<Registers>();
        let mut topics = registers.0.lock();
        let places = topics.entry(topic.clone()).or_default();
        let is_refused =
            |register: &Self| register.is_everywhere && register.book.lock().condition == Condition::Refused;
        if let Some(running) =
            places.covering(namespace).find(|it| namespace == EVERYWHERE || !is_refused(it))
        {
            return running;
        }
        let place = places.choose(namespace).unwrap_or(namespace);
        let (book, address) = (Arc::default(), Address { namespace: place.to_owned(), name: None });
        let clerk =
            Clerk { cluster: cluster.clone(), topic: topic.clone(), address, book: Arc::clone(&book) };
        let task = AbortOnDropHandle::new(tokio::spawn(clerk.run()));
        let register = Arc::new(Self { book, is_everywhere: place == EVERYWHERE, _task: task });
        places.insert(place, &register);
        register
    }
}

/// The task that keeps a book.
struct Clerk {
    cluster: Cluster,
    topic: Topic,
    address: Address,
    book: Arc<Mutex<Book>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Marks {
    namespace: String,
    name: String,
    resource_version: Box<str>,
}

impl Clerk {
    async fn run(self) {
        loop {
            let Err(error) = self.follow().await;
            let (kind, namespace) = (&self.topic.resource.kind, &self.address.namespace);
            tracing::debug!(kind, namespace, %error, "cannot keep watch");
            let is_refused = matches!(error.code(), Some(403 | 405));
            if is_refused {
                let registers = self.cluster.shared::<Registers>();
                registers.0.lock().entry(self.topic.clone()).or_default().note_refusal(namespace);
            }
            self.book.lock().note_failure(match error.code() {
                _ if is_refused => Condition::Refused,
                Some(404) => Condition::Unserved,
                _ => Condition::Broken,
            });
            sleep(if is_refused { RETRY_REFUSED_AFTER } else { RETRY_AFTER }).await;
        }
    }

    async fn follow(&self) -> Result<Infallible, ApiError> {
        let (Self { cluster, topic, address, .. }, mut joined) = (self, None);
        let refusal = || ApiError::forbidden(format!("{} may not be watched", topic.resource.kind));
        let afresh = || Backoff::doubling(RELIST_AFTER, SLOWEST_RELIST);
        let mut backoff = afresh();
        loop {
            joined = joined.or_else(|| Subscription::join(cluster, topic, address));
            let (versions, position) = Box::pin(self.list()).await?;
            let position = position.ok_or_else(refusal)?;
            let opened = joined.take().or_else(|| Subscription::open(cluster, topic, address, &position));
            let mut subscription = opened.ok_or_else(refusal)?;
            if subscription.covers(&position) {
                let began = Instant::now();
                self.begin(versions, position);
                while let Some(update) = subscription.next().await {
                    self.book.lock().note(&update);
                }
                if began.elapsed() < SOUND_AFTER {
                    self.book.lock().note_failure(Condition::Broken);
                } else {
                    backoff = afresh();
                }
            } else {
                joined = Some(subscription);
            }
            sleep(backoff.pause()).await;
        }
    }

    fn begin(&self, versions: HashMap<Key, Box<str>>, position: String) {
        let mut book = self.book.lock();
        (book.versions, book.position, book.lists) = (versions, position, book.lists.wrapping_add(1));
        book.set_condition(Condition::Watching);
    }

    async fn list(&self) -> Result<(HashMap<Key, Box<str>>, Option<String>), ApiError> {
        let Topic { resource, detail, label } = &self.topic;
        let request = Request::list(resource, &self.address.namespace, *detail);
        let mut pages = Pages::of(request.query("labelSelector", label.unwrap_or_default()));
        let mut versions = HashMap::new();
        while let Some(page) =
            pages.next_with_repeats::<Item<Marks>>(&Session::new(&self.cluster, PATIENCE)).await?
        {
            let marks = page.into_iter().map(|item| item.metadata);
            versions.extend(marks.map(|it| (key_of(&it.namespace, &it.name), it.resource_version)));
        }
        Ok((versions, pages.into_version()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_told_from_a_watch_that_lags() {
        let versions = [("a".into(), "20".into())].into();
        let book = Book { versions, position: "30".to_owned(), lists: 2, ..Book::default() };
        for (name, seen, lists, has_changed) in [
            ("a", Some("20"), 2, false),
            ("a", Some("10"), 2, true),
            ("a", None, 2, true),
            // The watch has yet to bring what was read.
            ("a", Some("40"), 2, false),
            ("b", Some("40"), 2, false),
            // It was deleted.
            ("b", Some("30"), 2, true),
            ("b", None, 2, false),
            // A list has come since.
            ("a", Some("40"), 1, true),
            ("b", Some("40"), 1, true),
            ("a", Some("20"), 1, false),
        ] {
            assert_eq!(book.has_changed(&name.into(), seen, lists), has_changed, "{name} {seen:?} {lists}");
        }
    }
}
