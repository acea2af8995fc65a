//! One list for each type, in place of the reads of many apps that have all to be looked at.
//!
//! Its answers are up to a minute old. That is enough to show that an app needs nothing, and never a reason to write.

use std::{
    collections::{HashMap, HashSet},
    fmt,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use moorline_manifest::ObjectId;
use moorline_plan::{APP_LABEL, App};
use parking_lot::Mutex;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use tokio::{sync::OnceCell, time::Instant};

use super::{
    Cluster, Session,
    api::{Detail, Item, Pages, Request},
    discovery::Resource,
};
use crate::ApiError;

const MAX_AGE: Duration = Duration::from_secs(60);
/// For the text of all lists, which is enough for 10,000 small apps. Those that the lists have not reached read for themselves.
const MAX_SIZE: usize = 160 << 20;

/// The inventories and the members of many apps, each type listed once over the whole cluster, when first needed.
///
/// It serves [`Census::confirm`]. Where such a list is forbidden, each app reads for itself.
pub struct Census {
    pub(crate) cluster: Cluster,
    began: Instant,
    size: AtomicUsize,
    /// Of the apps that it is for.
    labels: HashSet<String>,
    inventory_namespaces: HashSet<String>,
    lists: Mutex<HashMap<Subject, Arc<OnceCell<Mutex<List>>>>>,
}

/// What one list is of.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Subject {
    resource: Resource,
    detail: Detail,
    /// That of records. Without one, the list is of members.
    selector: Option<String>,
}

impl Subject {
    pub(crate) fn members(resource: &Resource, detail: Detail) -> Self {
        Self { resource: resource.clone(), detail, selector: None }
    }

    pub(crate) fn records(resource: Resource, selector: String) -> Self {
        Self { resource, detail: Detail::Whole, selector: Some(selector) }
    }
}

/// By namespace and name. Text is a fifth of the size of a parsed object.
type List = HashMap<(String, String), Box<RawValue>>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Names {
    namespace: String,
    name: String,
    labels: HashMap<String, String>,
}

impl Cluster {
    /// Prepares to look at all of `apps`, to which nothing is being applied. It sends no request yet.
    pub fn census(&self, apps: &[App]) -> Arc<Census> {
        Arc::new(Census {
            cluster: self.clone(),
            began: Instant::now(),
            size: AtomicUsize::new(0),
            labels: apps.iter().map(|app| app.label().to_owned()).collect(),
            inventory_namespaces: apps.iter().map(|app| app.namespace().to_owned()).collect(),
            lists: Mutex::default(),
        })
    }
}

impl Census {
    /// Whether it is young enough to be used, which it is for a minute.
    pub fn is_fresh(&self) -> bool {
        self.began.elapsed() < MAX_AGE
    }

    pub(crate) fn is_for(&self, app: &App) -> bool {
        self.labels.contains(app.label())
    }

    /// Fails only if the run that happens to ask has ended. Then the next one asks.
    async fn list(&self, session: &Session, subject: &Subject) -> Result<Mutex<List>, ApiError> {
        let request = Request::list(&subject.resource, "", subject.detail)
            .query("labelSelector", subject.selector.as_deref().unwrap_or(APP_LABEL));
        let (mut pages, mut objects) = (Pages::of(request), List::new());
        while self.size.load(Ordering::Relaxed) < MAX_SIZE && self.is_fresh() {
            let page: Vec<Box<RawValue>> = match pages.next_with_repeats(session).await {
                Ok(Some(page)) => page,
                Err(error) if error.ends_run() => return Err(error),
                Ok(None) | Err(_) => break,
            };
            for text in page {
                let Ok(Item { metadata }) = serde_json::from_str::<Item<Names>>(text.get()) else { continue };
                let is_wanted = match subject.selector {
                    Some(_) => self.inventory_namespaces.contains(&metadata.namespace),
                    None => metadata.labels.get(APP_LABEL).is_some_and(|label| self.labels.contains(label)),
                };
                if is_wanted {
                    self.size.fetch_add(text.get().len(), Ordering::Relaxed);
                    objects.insert((metadata.namespace, metadata.name), text);
                }
            }
        }
        Ok(Mutex::new(objects))
    }
}

impl Session {
    /// An object from the session's census. Nothing here proves an absence.
    ///
    /// Each is given once, so the census shrinks as it is used.
    pub(crate) async fn counted<T: DeserializeOwned>(&self, subject: &Subject, id: &ObjectId) -> Option<T> {
        let census = self.census.as_ref().filter(|census| census.is_fresh())?;
        let cell = Arc::clone(census.lists.lock().entry(subject.clone()).or_default());
        let listed = Box::pin(self.within_run(cell.get_or_try_init(|| census.list(self, subject))));
        let text = listed.await.ok()?.ok()?.lock().remove(&(id.namespace.clone(), id.name.clone()))?;
        serde_json::from_str(text.get()).ok()
    }

    pub(crate) fn has_census(&self) -> bool {
        self.census.is_some()
    }
}

/// Leaves the content out, since it has Secrets.
impl fmt::Debug for Census {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Census").field("apps", &self.labels.len()).finish_non_exhaustive()
    }
}
