//! Waiting until objects are ready, or gone.

mod definitions;
mod gone;
mod intact;
mod logs;
mod probe;
mod ready;
mod standing;
mod warnings;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

pub(crate) use gone::until_gone;
pub(crate) use intact::{casualties, is_interference};
use moorline_manifest::{Meta, ObjectId};
use moorline_plan::Live;
use moorline_status::Readiness;
pub(crate) use ready::{look, until_applied, until_ready};
use serde_json::Value;

use crate::{
    cluster::{Session, census::Subject},
    cluster::{
        api::Detail,
        discovery::Resource,
        watch::{Query, Update},
    },
    planning::RunPlan,
};

/// An object to wait for.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub(crate) id: ObjectId,
    pub(crate) resource: Arc<Resource>,
    /// Its metadata, from the reply to our write or else from the plan's read. No older state counts,
    /// and a watch from this `resourceVersion` shows how a Job ended that has vanished since.
    pub(crate) live: Arc<Live>,
}

/// How a target stood when the wait ended.
#[derive(Clone, Debug)]
pub(crate) struct Observed {
    pub(crate) readiness: Readiness,
    /// It was followed to the end, and nobody changed its spec.
    pub(crate) is_seen_intact: bool,
}

/// The run for whose change a wait is.
#[derive(Clone, Copy)]
pub(crate) struct Change<'a> {
    pub(crate) plan: &'a RunPlan,
    /// Whether the run has written any object.
    pub(crate) has_written: bool,
    pub(crate) is_written: &'a (dyn Fn(&ObjectId) -> bool + Sync),
    /// Hears at once of each Job that has run to success.
    pub(crate) on_success: &'a (dyn Fn(&Target) + Sync),
}

/// The targets of one type in one namespace, which are read together.
struct Group {
    resource: Arc<Resource>,
    namespace: String,
    /// The place of each among all targets, by name.
    places: BTreeMap<String, usize>,
}

/// What an update says of one name.
enum Sighting {
    Present(Arc<Value>),
    Deleted(Arc<Value>),
    Absent,
}

impl Group {
    fn all<'a>(targets: impl IntoIterator<Item = (usize, &'a Target)>) -> Vec<Self> {
        let mut groups = HashMap::<_, BTreeMap<_, _>>::new();
        for (place, Target { id, resource, .. }) in targets {
            groups
                .entry((Arc::clone(resource), id.namespace.clone()))
                .or_default()
                .insert(id.name.clone(), place);
        }
        groups
            .into_iter()
            .map(|((resource, namespace), places)| Self { resource, namespace, places })
            .collect()
    }

    fn query(&self, detail: Detail) -> Query {
        Query::named(
            Arc::clone(&self.resource),
            &self.namespace,
            detail,
            self.places.keys().cloned().collect(),
        )
    }

    /// The objects from the session's census, if that has them all just as the plan saw them.
    async fn counted(&self, session: &Session, targets: &[Target]) -> Option<Vec<Value>> {
        let subject = session.has_census().then(|| Subject::members(&self.resource, Detail::Whole))?;
        let mut objects = Vec::new();
        for Target { id, live, .. } in self.places.values().map(|place| &targets[*place]) {
            let object = session.counted::<Value>(&subject, id).await;
            objects
                .push(object.filter(|object| object.resource_version() == live.metadata.resource_version)?);
        }
        Some(objects)
    }

    fn sightings(&self, update: Update) -> Vec<(usize, Sighting)> {
        let place = |object: &Value| self.places.get(object.name()).copied();
        match update {
            Update::Changed(object) => Vec::from_iter(place(&object).zip(Some(Sighting::Present(object)))),
            Update::Deleted(object) => Vec::from_iter(place(&object).zip(Some(Sighting::Deleted(object)))),
            Update::Listed(objects) => {
                let mut listed: HashMap<_, _> =
                    objects.into_iter().filter_map(|object| Some((place(&object)?, object))).collect();
                self.places
                    .values()
                    .map(|place| (*place, listed.remove(place).map_or(Sighting::Absent, Sighting::Present)))
                    .collect()
            }
        }
    }
}
