//! Which types a cluster serves.

mod fetch;
mod lag;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use moorline_manifest::{
    GroupKind, ObjectId,
    field::{items, text},
};
use serde_json::Value;
use tokio::{sync::Mutex, time::Instant};

pub(crate) use self::lag::Versions;
pub(crate) use crate::terms::seen::Resource;
use crate::{
    ApiError, Cluster,
    cluster::{Session, api::Request},
};

/// How long runs trust what an earlier one discovered, unless they miss a type or are about to prune.
const MAX_AGE: Duration = Duration::from_secs(5 * 60);

impl Resource {
    /// A type that every cluster serves, so that using it need not wait for discovery.
    pub(crate) fn built_in(api_version: &str, kind: &str, plural: &str, namespaced: bool) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let [group, version, kind, plural] = [group, version, kind, plural].map(str::to_owned);
        Self { group, version, kind, plural, namespaced, scalable: false, stored: true }
    }

    pub(crate) fn config_maps() -> Self {
        Self::built_in("v1", "ConfigMap", "configmaps", true)
    }

    pub(crate) fn secrets() -> Self {
        Self::built_in("v1", "Secret", "secrets", true)
    }

    pub(crate) fn namespaces() -> Self {
        Self::built_in("v1", "Namespace", "namespaces", false)
    }

    pub(crate) fn pods() -> Self {
        Self::built_in("v1", "Pod", "pods", true)
    }

    pub(crate) fn crds() -> Self {
        Self::built_in(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            "customresourcedefinitions",
            false,
        )
    }

    /// The versions that a CustomResourceDefinition serves.
    pub(crate) fn defined_by(crd: &Value) -> Vec<Self> {
        let spec = &crd["spec"];
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let served =
            spec["versions"].as_array().into_iter().flatten().filter(|version| version["served"] == true);
        served
            .map(|version| Self {
                group: text(&spec["group"]),
                version: text(&version["name"]),
                kind: text(&spec["names"]["kind"]),
                plural: text(&spec["names"]["plural"]),
                namespaced: spec["scope"] != "Cluster",
                scalable: version["subresources"]["scale"].is_object(),
                stored: true,
            })
            .collect()
    }

    pub(crate) fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.clone() } else { format!("{}/{}", self.group, self.version) }
    }

    pub(crate) fn group_kind(&self) -> GroupKind {
        GroupKind::new(&self.group, &self.kind)
    }

    /// The identity of one of this type's objects.
    pub(crate) fn id(&self, namespace: &str, name: &str) -> ObjectId {
        ObjectId::new(&self.group, &self.kind, namespace, name)
    }

    /// The `GET` of the CustomResourceDefinition that would define this type.
    pub(crate) fn get_crd(&self) -> Request {
        Request::get(&Self::crds(), "", &format!("{}.{}", self.plural, self.group))
    }

    /// The `GET` of one of this type's objects.
    pub(crate) fn get(&self, id: &ObjectId) -> Request {
        Request::get(self, &id.namespace, &id.name)
    }
}

/// The types that a cluster served at one moment.
#[derive(Debug)]
pub(crate) struct Discovery {
    /// Each type's versions, the preferred one first.
    types: BTreeMap<GroupKind, Vec<Arc<Resource>>>,
    /// The groups with a version that did not answer. What they serve is not known.
    silent: BTreeSet<String>,
    asked: Instant,
}

impl Discovery {
    /// Every served version of a type, the preferred one first.
    pub(crate) fn versions(&self, kind: &GroupKind) -> &[Arc<Resource>] {
        self.types.get(kind).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn version(&self, kind: &GroupKind, version: &str) -> Option<&Arc<Resource>> {
        self.versions(kind).iter().find(|resource| resource.version == version)
    }

    pub(crate) fn preferred(&self, kind: &GroupKind) -> Option<&Arc<Resource>> {
        self.versions(kind).first()
    }

    /// The preferred version of every type.
    pub(crate) fn resources(&self) -> impl Iterator<Item = &Arc<Resource>> {
        self.types.values().filter_map(|versions| versions.first())
    }

    /// The type that the CustomResourceDefinition of this name defines, if it is served.
    pub(crate) fn defined_by(&self, crd: &ObjectId) -> Option<&Resource> {
        let name = crd.name.split_once('.').filter(|_| crd.is_crd())?;
        self.resources().map(Arc::as_ref).find(|resource| (&*resource.plural, &*resource.group) == name)
    }

    pub(crate) fn silent_groups(&self) -> &BTreeSet<String> {
        &self.silent
    }
}

#[derive(Default)]
struct Cache(Mutex<Option<Arc<Discovery>>>);

impl Session {
    /// The cluster's types, possibly as an earlier run found them.
    pub(crate) async fn discovery(&self) -> Result<Arc<Discovery>, ApiError> {
        self.discovery_if(|known| known.asked.elapsed() < MAX_AGE).await
    }

    /// The cluster's types as they were at `moment` or later.
    pub(crate) async fn discovery_since(&self, moment: Instant) -> Result<Arc<Discovery>, ApiError> {
        self.discovery_if(|known| known.asked >= moment).await
    }

    /// Runs that ask at the same time wait for one request.
    async fn discovery_if(&self, is_fresh: impl Fn(&Discovery) -> bool) -> Result<Arc<Discovery>, ApiError> {
        let cache = self.cluster().shared::<Cache>();
        let mut known = self.within_run(cache.0.lock()).await?;
        match known.as_ref().filter(|known| is_fresh(known)) {
            Some(known) => Ok(Arc::clone(known)),
            None => Ok(Arc::clone(known.insert(Arc::new(fetch::discover(self).await?)))),
        }
    }
}

/// What a chart may ask of a cluster.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Capabilities {
    /// The server's version, such as `v1.34.3`.
    pub version: String,
    /// Each served `group/version` and `group/version/Kind`.
    pub api_versions: Vec<String>,
}

/// How the objects of a type are addressed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ServedType {
    /// The type's name in a URL, and in the rules of a Role.
    pub plural: String,
    /// Whether its objects are in a namespace.
    pub namespaced: bool,
}

impl Cluster {
    /// How the cluster serves this kind in this version. Before it answers `None`, it asks the server again.
    pub async fn served_type(&self, api_version: &str, kind: &str) -> Result<Option<ServedType>, ApiError> {
        let session = Session::new(self, Duration::from_secs(60));
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        if let Some(known) = session.discovery().await?.version(&GroupKind::new(group, kind), version) {
            return Ok(Some(ServedType { plural: known.plural.clone(), namespaced: known.namespaced }));
        }
        let is_name = |name: &str| {
            name.starts_with(char::is_alphanumeric)
                && name.chars().all(|it| it.is_ascii_alphanumeric() || "-.".contains(it))
        };
        if !(is_name(group) && is_name(version)) {
            return Ok(None);
        }
        // The list of all groups lags behind a new CRD, and costs far more than the list of one.
        let listed: Value =
            session.find(&Request::path(format!("/apis/{api_version}"))).await?.unwrap_or_default();
        let is_it = |resource: &&Value| resource["kind"] == kind && !text(&resource["name"]).contains('/');
        Ok(items(&listed["resources"]).iter().find(is_it).map(|found| ServedType {
            plural: text(&found["name"]).to_owned(),
            namespaced: found["namespaced"] == true,
        }))
    }

    /// Asks the server for its version and its types. The next run reuses the answer.
    pub async fn capabilities(&self) -> Result<Capabilities, ApiError> {
        let session = Session::new(self, Duration::from_secs(60));
        let version = Request::path("/version");
        let (discovery, version) = tokio::try_join!(session.discovery(), session.call::<Value>(&version))?;
        let names = |resource: &Arc<Resource>| {
            [resource.api_version(), format!("{}/{}", resource.api_version(), resource.kind)]
        };
        let api_versions: BTreeSet<_> = discovery.types.values().flatten().flat_map(names).collect();
        Ok(Capabilities {
            version: version["gitVersion"].as_str().unwrap_or_default().to_owned(),
            api_versions: api_versions.into_iter().collect(),
        })
    }

    /// Opens the connection and discovers the cluster's types, so that it can overlap with rendering.
    ///
    /// A failure is left for the run to meet and report.
    pub async fn warm_up(&self) {
        Session::new(self, Duration::from_secs(60)).discovery().await.ok();
    }

    /// Like [`Self::warm_up`], but reuses no earlier answer, since CRDs may have come or gone.
    pub async fn rediscover(&self) {
        Session::new(self, Duration::from_secs(60)).discovery_since(Instant::now()).await.ok();
    }
}
