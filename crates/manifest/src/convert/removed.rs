//! The versions that Kubernetes once served by default, and what took their place.

use std::fmt;

/// The removed version, its kinds, the first minor release without it, and its replacement.
type Row = (&'static str, &'static [&'static str], u32, &'static str);

const WORKLOADS: &[&str] = &["Deployment", "DaemonSet", "ReplicaSet", "StatefulSet", "ControllerRevision"];
const RBAC: &[&str] = &["Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"];
const WEBHOOKS: &[&str] = &["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];
const STORAGE: &[&str] = &["CSIDriver", "CSINode", "StorageClass", "VolumeAttachment"];
const FLOW_CONTROL: &[&str] = &["FlowSchema", "PriorityLevelConfiguration"];
const POD_SECURITY: &str = "Pod Security Admission (the pod-security.kubernetes.io labels of a Namespace)";

const REMOVED: &[Row] = &[
    ("extensions/v1beta1", WORKLOADS, 16, "apps/v1"),
    ("extensions/v1beta1", &["NetworkPolicy"], 16, "networking.k8s.io/v1"),
    ("extensions/v1beta1", &["PodSecurityPolicy"], 16, POD_SECURITY),
    ("apps/v1beta1", WORKLOADS, 16, "apps/v1"),
    ("apps/v1beta2", WORKLOADS, 16, "apps/v1"),
    ("batch/v2alpha1", &["CronJob"], 21, "batch/v1"),
    ("admissionregistration.k8s.io/v1beta1", WEBHOOKS, 22, "admissionregistration.k8s.io/v1"),
    ("apiextensions.k8s.io/v1beta1", &["CustomResourceDefinition"], 22, "apiextensions.k8s.io/v1"),
    ("apiregistration.k8s.io/v1beta1", &["APIService"], 22, "apiregistration.k8s.io/v1"),
    ("certificates.k8s.io/v1beta1", &["CertificateSigningRequest"], 22, "certificates.k8s.io/v1"),
    ("coordination.k8s.io/v1beta1", &["Lease"], 22, "coordination.k8s.io/v1"),
    ("extensions/v1beta1", &["Ingress"], 22, "networking.k8s.io/v1"),
    ("networking.k8s.io/v1beta1", &["Ingress", "IngressClass"], 22, "networking.k8s.io/v1"),
    ("rbac.authorization.k8s.io/v1alpha1", RBAC, 22, "rbac.authorization.k8s.io/v1"),
    ("rbac.authorization.k8s.io/v1beta1", RBAC, 22, "rbac.authorization.k8s.io/v1"),
    ("scheduling.k8s.io/v1alpha1", &["PriorityClass"], 22, "scheduling.k8s.io/v1"),
    ("scheduling.k8s.io/v1beta1", &["PriorityClass"], 22, "scheduling.k8s.io/v1"),
    ("storage.k8s.io/v1beta1", STORAGE, 22, "storage.k8s.io/v1"),
    ("autoscaling/v2beta1", &["HorizontalPodAutoscaler"], 25, "autoscaling/v2"),
    ("batch/v1beta1", &["CronJob"], 25, "batch/v1"),
    ("discovery.k8s.io/v1beta1", &["EndpointSlice"], 25, "discovery.k8s.io/v1"),
    ("events.k8s.io/v1beta1", &["Event"], 25, "events.k8s.io/v1"),
    ("node.k8s.io/v1beta1", &["RuntimeClass"], 25, "node.k8s.io/v1"),
    ("policy/v1beta1", &["PodDisruptionBudget"], 25, "policy/v1"),
    ("policy/v1beta1", &["PodSecurityPolicy"], 25, POD_SECURITY),
    ("autoscaling/v2beta2", &["HorizontalPodAutoscaler"], 26, "autoscaling/v2"),
    ("flowcontrol.apiserver.k8s.io/v1beta1", FLOW_CONTROL, 26, "flowcontrol.apiserver.k8s.io/v1"),
    ("storage.k8s.io/v1beta1", &["CSIStorageCapacity"], 27, "storage.k8s.io/v1"),
    ("flowcontrol.apiserver.k8s.io/v1beta2", FLOW_CONTROL, 29, "flowcontrol.apiserver.k8s.io/v1"),
    ("flowcontrol.apiserver.k8s.io/v1beta3", FLOW_CONTROL, 32, "flowcontrol.apiserver.k8s.io/v1"),
];

/// A built-in kind at a version that current clusters do not serve. Displays as advice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RemovedApi {
    api_version: &'static str,
    kind: &'static str,
    removed_in: u32,
    replacement: &'static str,
}

impl RemovedApi {
    /// What is known of the removal of `kind` from `api_version`, if it was removed.
    pub fn find(api_version: &str, kind: &str) -> Option<Self> {
        let mut rows = REMOVED.iter().filter(|row| row.0 == api_version);
        rows.find_map(|&(api_version, kinds, removed_in, replacement)| {
            let kind = kinds.iter().find(|known| **known == kind)?;
            Some(Self { api_version, kind, removed_in, replacement })
        })
    }

    /// The first minor release of Kubernetes 1 that does not serve it.
    pub(super) fn removed_in(&self) -> u32 {
        self.removed_in
    }
}

impl fmt::Display for RemovedApi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { api_version, kind, removed_in, replacement } = self;
        write!(f, "{api_version} {kind} was removed in Kubernetes 1.{removed_in}; use {replacement}")
    }
}
