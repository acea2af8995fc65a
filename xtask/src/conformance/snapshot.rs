//! What a cluster holds, without all that would differ between two clusters that were told the same.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry;
use kube::api::{Api, DynamicObject, ListParams};
use kube::discovery::{Discovery, verbs};
use moorline_manifest::pointer_token;
use moorline_sandbox::Access;
use serde_json::{Value, json};

/// A chart has none of these, and only one of the tools makes the release's Namespace with a label.
const OTHER_KINDS: [&str; 3] = ["ComponentStatus", "Event", "Namespace"];
/// The marks of either tool, and of controllers.
const MARKS: [&str; 8] = [
    "moorline.dev/",
    "meta.helm.sh/",
    "app.kubernetes.io/managed-by",
    "deployment.kubernetes.io/",
    "deprecated.daemonset.",
    "pv.kubernetes.io/",
    "volume.",
    "batch.kubernetes.io/controller-uid",
];
/// Fields that a server fills in by chance.
const ALLOTTED: [&str; 6] =
    ["clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort", "volumeName", "controller-uid"];

/// Objects by their kind and name.
#[derive(Default)]
pub(super) struct Snapshot(BTreeMap<String, Value>);

impl Snapshot {
    pub(super) async fn take(cluster: &Access) -> Result<Self> {
        let (client, mut objects) = (cluster.client(), BTreeMap::new());
        let discovery = Discovery::new(client.clone()).run_aggregated().await?;
        for (resource, capabilities) in discovery.groups().flat_map(|group| group.resources_by_stability()) {
            if !capabilities.supports_operation(verbs::LIST) || OTHER_KINDS.contains(&&*resource.kind) {
                continue;
            }
            let api = Api::<DynamicObject>::all_with(client.clone(), &resource);
            for object in api.list(&ListParams::default()).await?.into_iter().filter(is_from_a_chart) {
                let mut value = json!(object);
                let metadata = value["metadata"].take();
                value["metadata"] =
                    json!({"labels": metadata["labels"], "annotations": metadata["annotations"]});
                value["status"].take();
                tidy(&mut value);
                objects.insert(name(&resource.kind, &metadata), value);
            }
        }
        Ok(Self(objects))
    }

    /// Where the two differ, other than in the values of fields that are `made_up`.
    pub(super) fn differences(&self, other: &Self, made_up: &BTreeSet<String>) -> Vec<String> {
        let mut found = Vec::new();
        for name in BTreeSet::from_iter(self.0.keys().chain(other.0.keys())) {
            let [one, other] = [self, other].map(|snapshot| snapshot.0.get(name).unwrap_or(&Value::Null));
            compare(one, other, format!("{name} "), made_up, &mut found);
        }
        found
    }

    /// The objects of one kind whose data is not what it was `before`.
    pub(super) fn reconfigured<'a>(
        &'a self,
        before: &'a Self,
        kind: &'a str,
    ) -> impl Iterator<Item = &'a str> {
        self.changed(before, "/data").filter_map(move |name| name.strip_prefix(kind)?.strip_prefix(' '))
    }

    /// The workloads that have replaced their Pods since `before`.
    pub(super) fn restarted<'a>(&'a self, before: &'a Self) -> BTreeSet<&'a str> {
        self.changed(before, "/spec/template").filter(|name| !name.starts_with("Job ")).collect()
    }

    /// Whether the Pods of a workload refer to something of this name.
    pub(super) fn refers_to(&self, workload: &str, name: &str) -> bool {
        let pods = self.0.get(workload).and_then(|object| object.pointer("/spec/template/spec"));
        pods.is_some_and(|pods| pods.to_string().contains(&format!("\"{name}\"")))
    }

    fn changed<'a>(&'a self, before: &'a Self, pointer: &'a str) -> impl Iterator<Item = &'a str> {
        let is_changed = move |name: &&String| {
            let [then, now] =
                [before, self].map(|it| it.0.get(*name).and_then(|object| object.pointer(pointer)));
            then.is_some() && then != now
        };
        self.0.keys().filter(is_changed).map(String::as_str)
    }
}

/// The fields in which two renders differ, as [`Snapshot::differences`] names them.
pub(super) fn made_up(one: &[Value], other: &[Value]) -> BTreeSet<String> {
    let mut found = Vec::new();
    for (one, other) in one.iter().zip(other) {
        let name = name(one["kind"].as_str().unwrap_or_default(), &one["metadata"]);
        compare(one, other, format!("{name} "), &BTreeSet::new(), &mut found);
    }
    found.into_iter().map(|field| field.replace(" /stringData/", " /data/")).collect()
}

fn name(kind: &str, metadata: &Value) -> String {
    format!("{kind} {}", metadata["name"].as_str().unwrap_or_default())
}

fn is_from_a_chart(DynamicObject { metadata, data, .. }: &DynamicObject) -> bool {
    let by_tool = |entry: &ManagedFieldsEntry| {
        entry.manager.as_ref().is_some_and(|name| name.starts_with("helm") || name.starts_with("moorline"))
    };
    let is_record =
        ["helm.sh/release.v1", "moorline.dev/history.v1"].iter().any(|kind| data["type"] == *kind)
            || metadata.namespace.as_deref() == Some("moorline");
    metadata.managed_fields.iter().flatten().any(by_tool)
        && metadata.deletion_timestamp.is_none()
        && !is_record
}

fn tidy(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(tidy),
        Value::Object(fields) => fields.retain(|key, field| {
            tidy(field);
            let is_blank = field.is_null() || field.as_object().is_some_and(serde_json::Map::is_empty);
            !is_blank && !ALLOTTED.contains(&key.as_str()) && !MARKS.iter().any(|mark| key.starts_with(mark))
        }),
        _ => {}
    }
}

fn compare(one: &Value, other: &Value, place: String, made_up: &BTreeSet<String>, found: &mut Vec<String>) {
    match (one, other) {
        _ if one == other || made_up.contains(&place) && !one.is_null() && !other.is_null() => {}
        (Value::Object(ones), Value::Object(others)) => {
            for key in BTreeSet::from_iter(ones.keys().chain(others.keys())) {
                compare(&one[key], &other[key], format!("{place}/{}", pointer_token(key)), made_up, found);
            }
        }
        (Value::Array(ones), Value::Array(others)) if ones.len() == others.len() => {
            for (index, (one, other)) in ones.iter().zip(others).enumerate() {
                compare(one, other, format!("{place}/{index}"), made_up, found);
            }
        }
        _ => found.push(place),
    }
}
