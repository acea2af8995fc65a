//! Objects that `kubectl apply` made and that no app tracks.

use std::{collections::HashMap, time::Duration};

use moorline_manifest::{GroupKind, LAST_APPLIED, ObjectId};
use moorline_plan::{APP_LABEL, guard::Prunable};
use serde::{Deserialize, de::IgnoredAny};

use crate::{
    ApiError, Cluster,
    cluster::{
        Session,
        api::{Detail, Item, Request},
    },
};

const PATIENCE: Duration = Duration::from_secs(120);

/// No annotation's value is kept, since a Secret's holds its data.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Marks {
    namespace: String,
    name: String,
    annotations: HashMap<String, IgnoredAny>,
    owner_references: Vec<IgnoredAny>,
}

impl Cluster {
    /// The namespaced objects of these kinds that `kubectl apply --prune --all` would consider, and that
    /// belong to no app and no other object.
    ///
    /// In one namespace, kinds that may not be listed are passed over. In the whole cluster they are an error.
    pub async fn applied_by_kubectl(
        &self,
        namespace: Option<&str>,
        kinds: &Prunable,
    ) -> Result<Vec<ObjectId>, ApiError> {
        let session = Session::new(self, PATIENCE);
        let discovery = session.discovery().await?;
        let mut found = Vec::new();
        for resource in discovery.resources().filter(|resource| resource.namespaced && resource.stored) {
            if resource.kind == "Event" || !kinds.admits(&resource.id("any", "any")) {
                continue;
            }
            let request = Request::list(resource, namespace.unwrap_or_default(), Detail::Metadata);
            let items: Vec<Item<Marks>> =
                match session.list(request.query("labelSelector", &format!("!{APP_LABEL}"))).await {
                    Err(error) if namespace.is_some() && error.is_forbidden() => continue,
                    items => items?,
                };
            let marks = items.into_iter().map(|item| item.metadata);
            let applied = marks
                .filter(|it| it.annotations.contains_key(LAST_APPLIED) && it.owner_references.is_empty());
            found.extend(applied.map(|it| resource.id(&it.namespace, &it.name)));
        }
        Ok(found)
    }

    /// Whether the cluster serves some version of a type.
    pub async fn serves(&self, kind: &GroupKind) -> Result<bool, ApiError> {
        let session = Session::new(self, PATIENCE);
        Ok(session.discovery().await?.preferred(kind).is_some()
            || session.discovery_since(session.began()).await?.preferred(kind).is_some())
    }
}
