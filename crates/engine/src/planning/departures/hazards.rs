//! Reading what a deletion would take with it, for the `cascade` and `data-loss` guards.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use futures::future::{join_all, try_join_all};
use moorline_manifest::ObjectId;
use moorline_plan::{
    Live,
    guard::{self, Held, Refusal},
};

use super::Examiner;
use crate::{
    ApiError,
    cluster::{
        api::{Detail, Request},
        discovery::Resource,
    },
    record::history::Shelf,
};

impl Examiner<'_> {
    /// The objections to deleting these objects, whether or not an exception lifts them.
    pub(crate) async fn hazards(&self, doomed: &[(&ObjectId, &Arc<Live>)]) -> Result<Vec<Refusal>, ApiError> {
        // A deletion that has begun cannot be taken back, and is only waited for.
        let doomed: Vec<_> = doomed.iter().copied().filter(|(_, live)| !live.is_terminating()).collect();
        if doomed.is_empty() {
            return Ok(Vec::new());
        }
        let reaches: BTreeSet<_> = doomed.iter().map(|(id, _)| reach_of(id)).collect();
        let holders: Vec<_> =
            doomed.iter().map(|(id, _)| *id).filter(|id| moorline_plan::kinds::holds_objects(id)).collect();
        let storage = try_join_all(reaches.iter().map(|reach| self.storage(reach)).collect::<Vec<_>>());
        let contents = try_join_all(holders.iter().map(|holder| self.contents(holder)).collect::<Vec<_>>());
        let (storage, contents) = tokio::try_join!(storage, contents)?;

        let contents = || contents.iter().map(Arc::as_ref);
        let seen = storage.iter().chain(contents()).flat_map(|held| &held.objects).map(|(_, live)| live);
        let lineage = self.trace(seen.chain(doomed.iter().map(|(_, live)| live.as_ref())).collect()).await?;
        let storage: HashMap<_, _> = reaches.into_iter().zip(&storage).collect();
        let contents: HashMap<_, _> = holders.into_iter().zip(contents()).collect();
        let (discovery, nothing) = (self.discovery().await?, Held::default());
        let mut refusals = Vec::new();
        for (id, live) in doomed {
            if let Some(contents) = contents.get(id) {
                let defined = discovery.defined_by(id).map(|resource| resource.group_kind());
                let is_inside = |wanted: &&ObjectId| {
                    id.is_namespace() && wanted.namespace == id.name || Some(wanted.group_kind()) == defined
                };
                let wanted: Vec<_> = self.wanted.iter().copied().filter(is_inside).collect();
                refusals.extend(guard::cascade(id, contents, &wanted, &lineage));
            }
            let [storage, contents] =
                [storage.get(reach_of(id)), contents.get(id)].map(|held| held.map_or(&nothing, |held| held));
            refusals.extend(guard::data_loss(id, live, storage, contents, &lineage));
        }
        Ok(refusals)
    }

    /// The claims in a namespace, or with none all claims and volumes.
    async fn storage(&self, namespace: &str) -> Result<Held, ApiError> {
        let claims = Resource::built_in("v1", "PersistentVolumeClaim", "persistentvolumeclaims", true);
        let volumes = Resource::built_in("v1", "PersistentVolume", "persistentvolumes", false);
        let types = if namespace.is_empty() { vec![&claims, &volumes] } else { vec![&claims] };
        self.list_all(types, namespace).await
    }

    /// Everything in a Namespace, or of a CRD's kind.
    pub(super) async fn contents(&self, holder: &ObjectId) -> Result<Arc<Held>, ApiError> {
        if let Some(held) = self.listed.lock().get(holder) {
            return Ok(Arc::clone(held));
        }
        let held = Arc::new(self.list_contents(holder).await?);
        self.listed.lock().insert(holder.clone(), Arc::clone(&held));
        Ok(held)
    }

    async fn list_contents(&self, holder: &ObjectId) -> Result<Held, ApiError> {
        let discovery = self.discovery().await?;
        if holder.is_crd() {
            return match discovery.defined_by(holder) {
                Some(resource) => self.list_all(vec![resource], "").await,
                None => Ok(Held { unlisted: vec!["it serves no version".to_owned()], ..Held::default() }),
            };
        }
        let types = discovery.resources().filter(|resource| {
            resource.namespaced
                && resource.stored
                && !guard::only_describes((&resource.group, &resource.kind))
        });
        let mut held = self.list_all(types.map(Arc::as_ref).collect(), &holder.name).await?;
        held.objects.retain(|(id, live)| !(id.is_secret() && Shelf::is_piece(live)));
        let is_going = |group: &str| {
            let mut services =
                self.going.keys().filter(|id| id.type_parts() == ("apiregistration.k8s.io", "APIService"));
            services.any(|service| service.name.split_once('.').is_some_and(|(_, served)| served == group))
        };
        let silent = discovery.silent_groups().iter().filter(|group| !is_going(group));
        held.unlisted.extend(silent.map(|group| format!("the API group {group} does not answer")));
        Ok(held)
    }

    async fn list_all(&self, types: Vec<&Resource>, namespace: &str) -> Result<Held, ApiError> {
        let list = |resource: &&Resource| {
            self.scope.session.list::<Live>(Request::list(resource, namespace, Detail::Metadata))
        };
        let mut held = Held::default();
        for (resource, reply) in types.iter().zip(join_all(types.iter().map(list).collect::<Vec<_>>()).await)
        {
            match reply {
                Ok(all) => held.objects.extend(
                    all.into_iter()
                        .map(|live| (resource.id(&live.metadata.namespace, &live.metadata.name), live)),
                ),
                Err(error) if error.ends_run() => return Err(error),
                // An earlier stage of this prune has removed the type.
                Err(error) if error.is_not_found() => {}
                Err(error) => held.unlisted.push(error.to_string()),
            }
        }
        Ok(held)
    }
}

/// The namespace in which an object can hold or own others; empty for any.
fn reach_of(id: &ObjectId) -> &str {
    if id.is_namespace() { &id.name } else { &id.namespace }
}
