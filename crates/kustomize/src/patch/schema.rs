//! The lists that a strategic merge patch merges item by item.
//!
//! Kustomize knows them for the kinds of Kubernetes 1.21. In any other kind, every list is replaced.

use crate::yaml::Node;

/// The fields of a map, or of the items of a list, that lead to merged lists.
pub(super) type Schema = &'static [Field];

#[derive(Clone, Copy)]
pub(super) struct Field {
    name: &'static str,
    /// If this is a merged list, the fields that identify an item. Plain values have none.
    pub(super) keys: Option<&'static [&'static str]>,
    pub(super) inside: Schema,
}

impl Field {
    /// An item of a merged list.
    pub(super) fn item(inside: Schema) -> Self {
        map("", inside)
    }
}

pub(super) fn field(schema: Schema, name: &str) -> Field {
    schema.iter().find(|field| field.name == name).copied().unwrap_or(map("", &[]))
}

const fn map(name: &'static str, inside: Schema) -> Field {
    Field { name, keys: None, inside }
}

const fn list(name: &'static str, keys: &'static [&'static str], inside: Schema) -> Field {
    Field { name, keys: Some(keys), inside }
}

const NAME: &[&str] = &["name"];
const METADATA: Field =
    map("metadata", &[list("finalizers", &[], &[]), list("ownerReferences", &["uid"], &[])]);
const CONDITIONS: Field = list("conditions", &["type"], &[]);
const STATUS: Field = map("status", &[CONDITIONS]);
const ENV: Field = list("env", NAME, &[]);
const MOUNTS: Field = list("volumeMounts", &["mountPath"], &[]);
const DEVICES: Field = list("volumeDevices", &["devicePath"], &[]);
const CONTAINER: Schema = &[ENV, MOUNTS, DEVICES, list("ports", &["containerPort", "protocol"], &[])];
const POD_SPEC: Field = map(
    "spec",
    &[
        list("containers", NAME, CONTAINER),
        list("initContainers", NAME, CONTAINER),
        list("ephemeralContainers", NAME, &[ENV, MOUNTS, DEVICES]),
        list("hostAliases", &["ip"], &[]),
        list("imagePullSecrets", NAME, &[]),
        list("topologySpreadConstraints", &["topologyKey", "whenUnsatisfiable"], &[]),
        list("volumes", NAME, &[map("ephemeral", &[map("volumeClaimTemplate", &[METADATA])])]),
    ],
);
const TEMPLATE: Field = map("template", &[METADATA, POD_SPEC]);
const WORKLOAD_SPEC: Field = map("spec", &[TEMPLATE]);

const PLAIN: Schema = &[METADATA];
const WITH_STATUS: Schema = &[METADATA, STATUS];
const WORKLOAD: Schema = &[METADATA, WORKLOAD_SPEC, STATUS];
const POD: Schema = &[METADATA, POD_SPEC, map("status", &[CONDITIONS, list("podIPs", &["ip"], &[])])];
const POD_TEMPLATE: Schema = &[METADATA, TEMPLATE];
const CRON_JOB: Schema = &[METADATA, map("spec", &[map("jobTemplate", &[METADATA, WORKLOAD_SPEC])])];
const SERVICE: Schema = &[METADATA, map("spec", &[list("ports", &["port", "protocol"], &[])]), STATUS];
const ACCOUNT: Schema = &[METADATA, list("secrets", NAME, &[])];
const WEBHOOKS: Schema = &[METADATA, list("webhooks", NAME, &[])];
const CSI_NODE: Schema = &[METADATA, map("spec", &[list("drivers", NAME, &[])])];
const NODE: Schema = &[
    METADATA,
    map("spec", &[list("podCIDRs", &[], &[])]),
    map("status", &[CONDITIONS, list("addresses", &["type"], &[])]),
];

/// The schema of a map that names its own type, be it an object or a part of one.
pub(super) fn of(node: &Node) -> Option<Schema> {
    let (api_version, kind) = (node.get("apiVersion")?.text(), node.get("kind")?.text());
    let stable_or_beta =
        api_version.strip_suffix(".k8s.io/v1").or_else(|| api_version.strip_suffix(".k8s.io/v1beta1"));
    Some(match (stable_or_beta.unwrap_or(api_version), kind) {
        ("apps/v1", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
        | ("batch/v1", "Job")
        | ("v1", "ReplicationController") => WORKLOAD,
        ("batch/v1" | "batch/v1beta1", "CronJob") => CRON_JOB,
        ("v1", "Pod") => POD,
        ("v1", "PodTemplate") => POD_TEMPLATE,
        ("v1", "Service") => SERVICE,
        ("v1", "ServiceAccount") => ACCOUNT,
        ("v1", "Node") => NODE,
        ("storage", "CSINode") => CSI_NODE,
        ("admissionregistration", "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration") => {
            WEBHOOKS
        }
        ("v1", "Namespace" | "PersistentVolumeClaim")
        | ("policy/v1" | "policy/v1beta1", "PodDisruptionBudget")
        | ("apiregistration", "APIService") => WITH_STATUS,
        (
            "v1",
            "ConfigMap" | "Secret" | "Endpoints" | "Event" | "LimitRange" | "PersistentVolume"
            | "ResourceQuota",
        )
        | ("apps/v1", "ControllerRevision")
        | ("autoscaling/v1" | "autoscaling/v2beta1" | "autoscaling/v2beta2", "HorizontalPodAutoscaler")
        | ("extensions/v1beta1", "Ingress")
        | ("policy/v1beta1", "PodSecurityPolicy")
        | ("apiextensions", "CustomResourceDefinition")
        | ("certificates", "CertificateSigningRequest")
        | ("coordination", "Lease")
        | ("discovery", "EndpointSlice")
        | ("events", "Event")
        | ("networking", "Ingress" | "IngressClass")
        | ("node", "RuntimeClass")
        | ("rbac.authorization", "Role" | "RoleBinding" | "ClusterRole" | "ClusterRoleBinding")
        | ("scheduling", "PriorityClass")
        | ("storage", "CSIDriver" | "StorageClass" | "VolumeAttachment") => PLAIN,
        ("networking", "NetworkPolicy") if api_version.ends_with("/v1") => PLAIN,
        ("flowcontrol.apiserver", "FlowSchema" | "PriorityLevelConfiguration")
        | ("storage", "CSIStorageCapacity")
            if api_version.ends_with("/v1beta1") =>
        {
            PLAIN
        }
        _ => return None,
    })
}
