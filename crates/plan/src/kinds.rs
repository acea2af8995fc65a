//! What built-in kinds are for.

use moorline_manifest::{ObjectId, field::items};
use serde_json::Value;

pub(crate) const RBAC: &str = "rbac.authorization.k8s.io";

/// The JSON pointer of the Pod template's parent, for kinds that run Pods.
fn pod_pointer(id: &ObjectId) -> Option<&'static str> {
    match id.type_parts() {
        ("", "Pod") => Some(""),
        ("", "ReplicationController")
        | ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
        | ("batch", "Job") => Some("/spec/template"),
        ("batch", "CronJob") => Some("/spec/jobTemplate/spec/template"),
        _ => None,
    }
}

/// The Pod, or the template of the Pods, that `object` runs.
pub(crate) fn pod_of<'a>(id: &ObjectId, object: &'a Value) -> Option<&'a Value> {
    object.pointer(pod_pointer(id)?)
}

pub(crate) fn is_workload(id: &ObjectId) -> bool {
    pod_pointer(id).is_some()
}

pub(crate) fn is_binding(id: &ObjectId) -> bool {
    matches!(id.type_parts(), (RBAC, "RoleBinding" | "ClusterRoleBinding"))
}

/// Whether the API server calls out to a Service because of this object.
pub(crate) fn extends_api_server(id: &ObjectId) -> bool {
    matches!(
        id.type_parts(),
        ("apiregistration.k8s.io", "APIService")
            | (
                "admissionregistration.k8s.io",
                "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration"
            )
    )
}

/// Whether the object runs to an end, and is run again only by being made again.
pub fn runs_once(id: &ObjectId) -> bool {
    matches!(id.type_parts(), ("batch", "Job") | ("", "Pod"))
}

/// Whether the object is one run of a well-known workflow engine.
pub fn is_workflow(id: &ObjectId) -> bool {
    matches!(id.type_parts(), ("argoproj.io", "Workflow") | ("tekton.dev", "PipelineRun" | "TaskRun"))
}

/// Whether the kind is known to own claims, or is an operator's and so may.
pub fn may_own_data(id: &ObjectId) -> bool {
    id.kind == "StatefulSet" || !is_built_in(id) && !is_workflow(id)
}

/// Whether Pods may be reading the object.
pub fn is_pod_config(id: &ObjectId) -> bool {
    matches!(id.type_parts(), ("", "ConfigMap" | "Secret"))
}

/// Whether deleting the object can delete what is on a volume.
pub fn holds_data(id: &ObjectId) -> bool {
    matches!(id.type_parts(), ("", "PersistentVolumeClaim" | "PersistentVolume"))
}

/// Whether deleting the object deletes all objects in it or of it.
pub fn holds_objects(id: &ObjectId) -> bool {
    id.is_namespace() || id.is_crd()
}

/// Whether the kind comes with Kubernetes, so that no operator looks after it.
pub(crate) fn is_built_in(id: &ObjectId) -> bool {
    const GROUPS: [&str; 14] = [
        "admissionregistration",
        "apiextensions",
        "apiregistration",
        "certificates",
        "coordination",
        "discovery",
        "events",
        "flowcontrol.apiserver",
        "networking",
        "node",
        "rbac.authorization",
        "resource",
        "scheduling",
        "storage",
    ];
    !id.group.contains('.') || id.group.strip_suffix(".k8s.io").is_some_and(|group| GROUPS.contains(&group))
}

/// The ConfigMaps and Secrets that the `spec` of a Pod in `namespace` refers to.
pub fn config_of_pod(namespace: &str, spec: &Value) -> Vec<ObjectId> {
    let mut found = Vec::new();
    collect_config(spec, &mut |kind, name| found.push(ObjectId::new("", kind, namespace, name)));
    found
}

/// Goes by the names of fields, so that every volume driver's `secretRef` is found without a list of them.
fn collect_config(value: &Value, found: &mut impl FnMut(&str, &str)) {
    items(value).iter().for_each(|item| collect_config(item, found));
    for (key, field) in value.as_object().into_iter().flatten() {
        let (kind, holders): (_, Vec<_>) = match key.as_str() {
            "configMap" | "configMapRef" | "configMapKeyRef" => ("ConfigMap", vec![&field["name"]]),
            "secret" => ("Secret", vec![&field["name"], &field["secretName"]]),
            "secretRef" | "secretKeyRef" | "nodePublishSecretRef" => ("Secret", vec![&field["name"]]),
            "secretName" => ("Secret", vec![field]),
            "imagePullSecrets" => ("Secret", items(field).iter().map(|item| &item["name"]).collect()),
            _ => {
                collect_config(field, found);
                continue;
            }
        };
        holders.into_iter().filter_map(Value::as_str).for_each(|name| found(kind, name));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_way_to_refer_to_config_is_found() {
        let spec = json!({
            "containers": [{
                "env": [{"valueFrom": {"configMapKeyRef": {"name": "c1"}}}, {"valueFrom": {"secretKeyRef": {"name": "s1"}}}],
                "envFrom": [{"configMapRef": {"name": "c2"}}],
            }],
            "imagePullSecrets": [{"name": "s2"}],
            "initContainers": [{"envFrom": [{"secretRef": {"name": "s3"}}]}],
            "volumes": [
                {"name": "v", "configMap": {"name": "c3"}},
                {"secret": {"secretName": "s4"}},
                {"projected": {"sources": [{"configMap": {"name": "c4"}}, {"secret": {"name": "s5"}}]}},
                {"csi": {"nodePublishSecretRef": {"name": "s6"}}},
                {"azureFile": {"secretName": "s7"}},
            ],
        });
        let mut found = config_of_pod("n", &spec);
        found.sort();
        let names: Vec<_> = found.iter().map(|id| id.name.as_str()).collect();
        assert_eq!(names, ["c1", "c2", "c3", "c4", "s1", "s2", "s3", "s4", "s5", "s6", "s7"]);
    }
}
