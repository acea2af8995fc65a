//! The resource name and the scope of each child's type, which rules and owner references depend on.

use std::collections::{BTreeMap, HashMap};

use moorline_engine::{ApiError, Cluster, ServedType};
use moorline_manifest::{GroupKind, Object, ObjectId, scope};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Type {
    pub(crate) plural: String,
    pub(crate) namespaced: bool,
}

impl Type {
    /// What the type most likely is, where there is no cluster to ask.
    pub(crate) fn guess(kind: &GroupKind) -> Self {
        let gvk = kube::core::GroupVersionKind::gvk(&kind.group, "", &kind.kind);

        Self {
            plural: kube::core::ApiResource::from_gvk(&gvk).plural,
            namespaced: !scope::is_cluster_wide(&ObjectId::new(&kind.group, &kind.kind, "", "")),
        }
    }
}

/// The types of one claim's children.
#[derive(Debug, Default)]
pub(crate) struct Types(HashMap<GroupKind, Type>);

impl Types {
    /// The types that CRDs among `objects` define.
    pub(crate) fn defined_in(objects: &[Object]) -> Self {
        let defined = objects.iter().filter(|object| object.id().is_crd()).filter_map(|crd| {
            let spec = &crd.value()["spec"];
            let kind = GroupKind::new(spec["group"].as_str()?, spec["names"]["kind"].as_str()?);
            let plural = spec["names"]["plural"].as_str()?.to_owned();
            Some((kind, Type { plural, namespaced: spec["scope"] != "Cluster" }))
        });
        Self(defined.collect())
    }

    pub(crate) fn knows_all(&self, objects: &[Object]) -> bool {
        objects.iter().all(|object| self.0.contains_key(&object.id().group_kind()))
    }

    /// A type that neither the cluster nor the children define is guessed. The engine then refuses it.
    pub(crate) fn of(&self, object: &Object) -> Type {
        let kind = object.id().group_kind();
        self.0.get(&kind).cloned().unwrap_or_else(|| Type::guess(&kind))
    }
}

impl Types {
    /// The cluster's word counts above that of a CRD among the objects.
    pub(crate) async fn in_cluster(cluster: &Cluster, objects: &[Object]) -> Result<Self, ApiError> {
        let mut types = Self::defined_in(objects);
        let used: BTreeMap<_, _> =
            objects.iter().map(|object| (object.id().group_kind(), object.api_version())).collect();
        for (kind, api_version) in used {
            if let Some(ServedType { plural, namespaced, .. }) =
                cluster.served_type(api_version, &kind.kind).await?
            {
                types.0.insert(kind, Type { plural, namespaced });
            }
        }
        Ok(types)
    }
}
