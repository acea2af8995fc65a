//! An app's objects under the identities that a run would give them, as far as that takes no cluster.

use std::collections::HashMap;

use indexmap::IndexMap;
use moorline_engine::{APP_LABEL, GroupKind, Object, ObjectId, Origin};
use moorline_manifest::{Problem, field::text, hook};
use moorline_plan::Desired;
use serde_json::Value;

use super::made_up;
use crate::parts::Part;

/// Beside Kubernetes' own kinds, these are in so many clusters that no repository has their CRDs.
const CLUSTER_SCOPED: [(&str, &str); 3] = [
    ("gateway.networking.k8s.io", "GatewayClass"),
    ("snapshot.storage.k8s.io", "VolumeSnapshotClass"),
    ("snapshot.storage.k8s.io", "VolumeSnapshotContent"),
];

/// One object, ready to be compared.
#[derive(Clone)]
pub(super) struct Item {
    pub(super) value: Value,
    pub(super) origin: Origin,
    pub(super) is_hook: bool,
    pub(super) may_recreate: bool,
}

/// By identity, and by whether it is a hook that no apply runs, which may share its name with another object.
pub(super) type Items = IndexMap<(ObjectId, bool), Item>;

/// Whether each kind that a CRD of either side defines is cluster-scoped.
pub(super) struct Scopes(HashMap<GroupKind, bool>);

impl Scopes {
    pub(super) fn of<'a>(objects: impl Iterator<Item = &'a Object>) -> Self {
        let crds = objects.filter(|object| object.id().is_crd()).map(Object::value);
        Self(crds.map(|crd| (kind_of(crd), crd["spec"]["scope"] == "Cluster")).collect())
    }

    fn is_cluster_scoped(&self, id: &ObjectId) -> bool {
        self.0.get(&id.group_kind()).copied().unwrap_or_else(|| {
            let is_listed =
                moorline_manifest::scope::is_cluster_wide(id) || CLUSTER_SCOPED.contains(&id.type_parts());
            // By convention, as ClusterRole and ClusterIssuer are. Cluster API's kinds are not.
            let is_named_so = id.kind.strip_prefix("Cluster").is_some_and(|rest| !rest.is_empty())
                && !id.group.ends_with("cluster.x-k8s.io");
            is_listed || is_named_so && id.namespace.is_empty()
        })
    }

    /// Also gives what a run would refuse.
    pub(super) fn place(&self, part: &Part, objects: Vec<Object>, twins: &[Object]) -> (Items, Vec<Problem>) {
        let (mut items, mut problems) = (Items::new(), Vec::new());
        let twins = if twins.len() == objects.len() { twins } else { &[] };
        let ready = |mut object: Object| {
            let namespace = match object.id().namespace.as_str() {
                _ if self.is_cluster_scoped(object.id()) => String::new(),
                "" => part.namespace(None).to_owned(),
                named => named.to_owned(),
            };
            object.set_namespace(&namespace);
            Desired::new(&part.app, object)
        };
        for (position, object) in objects.into_iter().enumerate() {
            let (is_hook, is_deferred) = (hook::is_hook(&object), hook::is_deferred(&object));
            if is_hook && part.spec.hooks == Some(false) {
                continue;
            }
            match ready(object) {
                Ok(desired) => {
                    let twin = twins.get(position).and_then(|twin| ready(twin.clone()).ok());
                    let mut object = desired.object().clone();
                    made_up::blank(&mut object, twin.as_ref().map(Desired::object));
                    object.edit(|value| remove_entry(value, "labels", APP_LABEL));
                    let (key, origin) = ((object.id().clone(), is_deferred), object.origin().clone());
                    let may_recreate = desired.may_recreate();
                    items.insert(key, Item { value: object.into_value(), origin, is_hook, may_recreate });
                }
                Err(_) if is_deferred => {}
                Err(fault) => {
                    problems.push(Problem::new(fault.origin, format!("{}: {}", fault.object, fault.message)));
                }
            }
        }
        (items, problems)
    }
}

/// The kind that a CRD defines.
pub(super) fn kind_of(crd: &Value) -> GroupKind {
    GroupKind::new(text(&crd["spec"]["group"]), text(&crd["spec"]["names"]["kind"]))
}

/// Removes a label or an annotation, and with the last one its map.
pub(super) fn remove_entry(object: &mut Value, map: &str, key: &str) {
    let Some(Value::Object(metadata)) = object.get_mut("metadata") else { return };
    let Some(Value::Object(entries)) = metadata.get_mut(map) else { return };
    if entries.remove(key).is_some() && entries.is_empty() {
        metadata.remove(map);
    }
}
