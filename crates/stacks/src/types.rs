//! The resource name and the scope of each child's type, which rules and owner references depend on.

use std::collections::HashMap;

use kube::Client;
use moorline_manifest::{GroupKind, Object};
use parking_lot::Mutex;

/// The built-in kinds that have no namespace, for rendering without a cluster.
const CLUSTER_SCOPED: [&str; 24] = [
    "APIService",
    "CSIDriver",
    "CSINode",
    "CertificateSigningRequest",
    "ClusterRole",
    "ClusterRoleBinding",
    "CustomResourceDefinition",
    "DeviceClass",
    "FlowSchema",
    "IngressClass",
    "MutatingAdmissionPolicy",
    "MutatingWebhookConfiguration",
    "Namespace",
    "Node",
    "PersistentVolume",
    "PriorityClass",
    "PriorityLevelConfiguration",
    "RuntimeClass",
    "StorageClass",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
    "VolumeAttachment",
    "VolumeAttributesClass",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Type {
    pub(crate) plural: String,
    pub(crate) namespaced: bool,
}

impl Type {
    /// What the type most likely is, where there is no cluster to ask.
    pub(crate) fn guess(kind: &GroupKind) -> Self {
        let gvk = kube::core::GroupVersionKind::gvk(&kind.group, "", &kind.kind);
        let is_built_in = !kind.group.contains('.') || kind.group.ends_with(".k8s.io");
        Self {
            plural: kube::core::ApiResource::from_gvk(&gvk).plural,
            namespaced: !(is_built_in && CLUSTER_SCOPED.contains(&kind.kind.as_str())),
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

/// What a cluster has said of its types. A type's name and scope cannot change while it exists.
pub(crate) struct Catalog {
    client: Client,
    known: Mutex<HashMap<(String, String), Type>>,
}

impl Catalog {
    pub(crate) fn new(client: Client) -> Self {
        Self { client, known: Mutex::default() }
    }

    /// Drops what is known, since a CRD may have been deleted and made again in another shape.
    pub(crate) fn forget(&self) {
        self.known.lock().clear();
    }

    /// Nothing if the cluster does not serve the type in this version.
    pub(crate) async fn find(&self, api_version: &str, kind: &str) -> kube::Result<Option<Type>> {
        let key = (api_version.to_owned(), kind.to_owned());
        if let Some(known) = self.known.lock().get(&key) {
            return Ok(Some(known.clone()));
        }
        let listed = match api_version {
            "v1" => self.client.list_core_api_resources(api_version).await,
            _ if crate::definition::ClaimType::new(api_version, kind).is_none() => return Ok(None),
            _ => self.client.list_api_group_resources(api_version).await,
        };
        let resources = match listed {
            Err(kube::Error::Api(status)) if status.code == 404 => return Ok(None),
            other => other?.resources,
        };
        let mut known = self.known.lock();
        known.extend(resources.into_iter().filter(|resource| !resource.name.contains('/')).map(|resource| {
            (
                (api_version.to_owned(), resource.kind),
                Type { plural: resource.name, namespaced: resource.namespaced },
            )
        }));
        Ok(known.get(&key).cloned())
    }

    /// The cluster's word counts above that of a CRD among the objects.
    pub(crate) async fn types_of(&self, objects: &[Object]) -> kube::Result<Types> {
        let mut types = Types::defined_in(objects);
        let used: std::collections::BTreeMap<_, _> =
            objects.iter().map(|object| (object.id().group_kind(), object.api_version())).collect();
        for (kind, api_version) in used {
            if let Some(found) = self.find(api_version, &kind.kind).await? {
                types.0.insert(kind, found);
            }
        }
        Ok(types)
    }
}
