//! Which of Kubernetes' own kinds have no namespace, for when there is no cluster to ask.

use crate::ObjectId;

const CLUSTER_WIDE: [(&str, &[&str]); 14] = [
    ("", &["ComponentStatus", "Namespace", "Node", "PersistentVolume"]),
    (
        "admissionregistration.k8s.io",
        &[
            "MutatingAdmissionPolicy",
            "MutatingAdmissionPolicyBinding",
            "MutatingWebhookConfiguration",
            "ValidatingAdmissionPolicy",
            "ValidatingAdmissionPolicyBinding",
            "ValidatingWebhookConfiguration",
        ],
    ),
    ("apiextensions.k8s.io", &["CustomResourceDefinition"]),
    ("apiregistration.k8s.io", &["APIService"]),
    ("certificates.k8s.io", &["CertificateSigningRequest", "ClusterTrustBundle"]),
    ("flowcontrol.apiserver.k8s.io", &["FlowSchema", "PriorityLevelConfiguration"]),
    ("networking.k8s.io", &["IPAddress", "IngressClass", "ServiceCIDR"]),
    ("node.k8s.io", &["RuntimeClass"]),
    ("policy", &["PodSecurityPolicy"]),
    ("rbac.authorization.k8s.io", &["ClusterRole", "ClusterRoleBinding"]),
    ("resource.k8s.io", &["DeviceClass", "DeviceTaintRule", "ResourcePoolStatusRequest", "ResourceSlice"]),
    ("scheduling.k8s.io", &["PriorityClass"]),
    (
        "storage.k8s.io",
        &["CSIDriver", "CSINode", "StorageClass", "VolumeAttachment", "VolumeAttributesClass"],
    ),
    ("storagemigration.k8s.io", &["StorageVersionMigration"]),
];
const ONLY_NAMESPACED: [&str; 6] =
    ["apps", "autoscaling", "batch", "coordination.k8s.io", "discovery.k8s.io", "extensions"];

/// Whether the object's kind is known to have no namespace.
pub fn is_cluster_wide(id: &ObjectId) -> bool {
    CLUSTER_WIDE.iter().any(|(group, kinds)| id.group == *group && kinds.contains(&id.kind.as_str()))
}

/// Whether [`is_cluster_wide`] is the whole truth about the object's kind.
pub fn is_known(id: &ObjectId) -> bool {
    CLUSTER_WIDE.iter().map(|(group, _)| group).chain(&ONLY_NAMESPACED).any(|group| id.group == *group)
}
