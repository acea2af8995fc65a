//! `.Capabilities`.

use moorline_gotemplate::{Call, Field, Function, List, Param::Text, Record, Result, Type, Value};
use moorline_manifest::{
    Object,
    field::{items, text},
};

use crate::{Major, Request};

/// What Helm takes for granted where there is no cluster: each group with its versions, in Helm's order.
const BUILT_IN: &str = "admissionregistration.k8s.io v1 v1alpha1 v1beta1, internal.apiserver.k8s.io v1alpha1, \
    apps v1 v1beta1 v1beta2, authentication.k8s.io v1 v1alpha1 v1beta1, authorization.k8s.io v1 v1beta1, \
    autoscaling v1 v2 v2beta1:3 v2beta2:3, batch v1 v1beta1, certificates.k8s.io v1 v1beta1 v1alpha1, \
    coordination.k8s.io v1alpha2 v1beta1 v1, discovery.k8s.io v1 v1beta1, events.k8s.io v1 v1beta1, \
    extensions v1beta1, flowcontrol.apiserver.k8s.io v1 v1beta1 v1beta2 v1beta3, networking.k8s.io v1 v1beta1, \
    node.k8s.io v1 v1alpha1 v1beta1, policy v1 v1beta1, rbac.authorization.k8s.io v1 v1beta1 v1alpha1, \
    resource.k8s.io v1 v1beta2 v1beta1 v1alpha3, scheduling.k8s.io v1alpha1:3 v1alpha2:4 v1beta1 v1, \
    storage.k8s.io v1beta1 v1 v1alpha1, storagemigration.k8s.io v1alpha1:3 v1beta1:4, \
    apiextensions.k8s.io v1beta1 v1";

const CAPABILITIES: Type = Type {
    fields: &[
        Field::new("KubeVersion", "KubeVersion"),
        Field::new("APIVersions", "APIVersions"),
        Field::new("HelmVersion", "HelmVersion"),
    ],
    methods: &[Function::new("Copy", &[], |call| Ok(call.any(0).clone()))],
    ..Type::new("*common.Capabilities", "ptr")
};
static CAPABILITIES_4: Type = CAPABILITIES;
static CAPABILITIES_3: Type = Type { name: "*chartutil.Capabilities", ..CAPABILITIES };

const KUBE_VERSION: Type = Type {
    fields: &[
        Field::new("Version", "Version"),
        Field::private("normalizedVersion"),
        Field::new("Major", "Major"),
        Field::new("Minor", "Minor"),
    ],
    methods: &[
        Function::new("GitVersion", &[], |call| Ok(field(call.any(0), "Version").unwrap_or_default().into())),
        Function::new("String", &[], |call| Ok(normal_version(call.any(0)).into())),
    ],
    stringer: Some(normal_version),
    stringer_needs_pointer: true,
    ..Type::new("common.KubeVersion", "struct")
};
static KUBE_VERSION_4: Type = KUBE_VERSION;
static KUBE_VERSION_3: Type = Type {
    name: "chartutil.KubeVersion",
    fields: &[Field::new("Version", "Version"), Field::new("Major", "Major"), Field::new("Minor", "Minor")],
    ..KUBE_VERSION
};

const VERSION_SET: Type =
    Type { methods: &[Function::new("Has", &[Text], has)], ..Type::new("common.VersionSet", "slice") };
static VERSION_SET_4: Type = VERSION_SET;
static VERSION_SET_3: Type = Type { name: "chartutil.VersionSet", ..VERSION_SET };

static BUILD: Type = Type {
    fields: &[
        Field::optional("Version", "version"),
        Field::optional("GitCommit", "git_commit"),
        Field::optional("GitTreeState", "git_tree_state"),
        Field::optional("GoVersion", "go_version"),
        Field::optional("KubeClientVersion", "kube_client_version"),
    ],
    ..Type::new("version.BuildInfo", "struct")
};

fn field(record: &Value, name: &str) -> Option<String> {
    let Value::Record(record) = record else { return None };
    Some(String::from_utf8_lossy(record.get(name)?.as_text()?).into())
}

fn normal_version(version: &Value) -> String {
    field(version, "normalizedVersion").or_else(|| field(version, "Version")).unwrap_or_default()
}

fn has(call: Call<'_>) -> Result<Value> {
    let Value::List(all) = call.any(0) else { return Ok(false.into()) };
    call.meter().scan(all.items().len())?;
    Ok(all.items().iter().any(|version| version.as_text() == Some(call.text(1))).into())
}

/// A version of Kubernetes, such as `v1.30.1-gke.1`.
pub(crate) struct KubeVersion {
    whole: String,
    numbers: Vec<u32>,
}

impl KubeVersion {
    /// Nothing unless it starts with two numbers.
    pub(crate) fn of(request: &Request) -> Option<Self> {
        let text = request.kube_version.as_deref().unwrap_or(request.helm.choose("1.34.0", "1.36.0")).trim();
        let text = text.strip_prefix('v').unwrap_or(text);
        let digits = text.split(|c: char| c != '.' && !c.is_ascii_digit()).next()?;
        let numbers: Vec<_> = digits.split('.').map_while(|number| number.parse().ok()).collect();
        (numbers.len() >= 2).then(|| Self { whole: format!("v{text}"), numbers })
    }

    /// Without what a vendor has added, which a range would take for a prerelease.
    pub(crate) fn normal(&self) -> String {
        format!("v{}", Vec::from_iter(self.numbers.iter().map(u32::to_string)).join("."))
    }
}

/// Helm installs the objects of `crds/` before it asks the cluster, so their types are served.
pub(crate) fn capabilities(version: &KubeVersion, request: &Request, crds: &[Object]) -> Value {
    let helm = request.helm;
    let texts = helm.choose(None, Some(version.whole.clone())).into_iter().chain([version.normal()]);
    let texts = texts.chain(version.numbers.iter().take(2).map(u32::to_string));
    let version =
        Record::new(helm.choose(&KUBE_VERSION_3, &KUBE_VERSION_4), Vec::from_iter(texts.map(Value::from)));
    let mut served = request.api_versions.clone();
    if request.is_cluster_known {
        served.extend(crds.iter().flat_map(api_versions_of));
        served.sort_unstable();
        served.dedup();
    } else {
        served.splice(..0, built_in(helm));
    }
    let served = served.into_iter().map(Value::from);
    let served = List::new(helm.choose(&VERSION_SET_3, &VERSION_SET_4), served.collect());
    let build: &[_] =
        helm.choose(&["v3.19.0", "", "clean", "go1.25.1"], &["v4.2.0", "", "clean", "go1.26.3", "v1.36"]);
    let build = Record::new(&BUILD, Vec::from_iter(build.iter().copied().map(Value::from)));
    Record::new(helm.choose(&CAPABILITIES_3, &CAPABILITIES_4), [version.into(), served.into(), build.into()])
        .into()
}

/// What `.Capabilities.APIVersions` has once this object is installed, if it is a CustomResourceDefinition.
pub fn api_versions_of(crd: &Object) -> Vec<String> {
    let spec = &crd.value()["spec"];
    let served =
        items(&spec["versions"]).iter().filter(|version| crd.id().is_crd() && version["served"] == true);
    let served = served.map(|version| format!("{}/{}", text(&spec["group"]), text(&version["name"])));
    served.flat_map(|version| [format!("{version}/{}", text(&spec["names"]["kind"])), version]).collect()
}

/// A version with `:3` or `:4` is known only to that Helm.
fn built_in(helm: Major) -> impl Iterator<Item = String> {
    let groups = BUILT_IN.split(", ").filter_map(|entry| entry.split_once(' '));
    let versions =
        groups.flat_map(|(group, versions)| versions.split(' ').map(move |version| (group, version)));
    let known =
        versions.map(move |(group, it)| format!("{group}/{}", it.trim_end_matches(helm.choose(":3", ":4"))));
    std::iter::once("v1".to_owned()).chain(known.filter(|version| !version.contains(':')))
}
