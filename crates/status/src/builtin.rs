//! The kinds that every cluster has.

use moorline_manifest::{GroupKind, Meta};

use crate::{Readiness, pod, view::View, workload};

/// Listed in full, since CRDs live under `k8s.io` too: the Gateway API and volume snapshots, for two.
const GROUPS: [&str; 23] = [
    "",
    "admissionregistration.k8s.io",
    "apiextensions.k8s.io",
    "apiregistration.k8s.io",
    "apps",
    "authentication.k8s.io",
    "authorization.k8s.io",
    "autoscaling",
    "batch",
    "certificates.k8s.io",
    "coordination.k8s.io",
    "discovery.k8s.io",
    "events.k8s.io",
    "flowcontrol.apiserver.k8s.io",
    "internal.apiserver.k8s.io",
    "networking.k8s.io",
    "node.k8s.io",
    "policy",
    "rbac.authorization.k8s.io",
    "resource.k8s.io",
    "scheduling.k8s.io",
    "storage.k8s.io",
    "storagemigration.k8s.io",
];

/// Whether Kubernetes itself defines the kind, so that there is no CRD to look for.
pub(crate) fn is_builtin(kind: &GroupKind) -> bool {
    GROUPS.contains(&kind.group.as_str())
}

/// Whether a control plane and a node alone take the kind to ready, with no operator or other server.
pub fn has_builtin_controller(kind: &GroupKind) -> bool {
    rule(kind).is_some() && !matches!(kind.kind.as_str(), "APIService" | "Node")
}

/// The rule of a built-in kind. One that has none is ready as soon as it exists.
pub(crate) fn rule(kind: &GroupKind) -> Option<fn(View<'_>) -> Readiness> {
    Some(match kind.parts() {
        ("apps", "Deployment") => workload::deployment,
        ("apps", "StatefulSet") => workload::stateful_set,
        ("apps", "DaemonSet") => workload::daemon_set,
        ("apps", "ReplicaSet") | ("", "ReplicationController") => workload::replica_set,
        ("batch", "Job") => workload::job,
        ("", "Pod") => pod::pod,
        ("", "PersistentVolumeClaim") => claim,
        ("", "Node") => |view| Readiness::unless(view.awaits("Ready")),
        ("apiregistration.k8s.io", "APIService") => |view| Readiness::unless(view.awaits("Available")),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => definition,
        _ => return None,
    })
}

fn claim(view: View<'_>) -> Readiness {
    match view.phase() {
        "Bound" => Readiness::Ready,
        "Lost" => Readiness::Failed("its volume is lost".into()),
        _ => Readiness::Pending("not bound to a volume yet".into()),
    }
}

/// The StorageClass of a claim that is not bound, and for which no Pod has been given a node.
pub(crate) fn class_of_unused_claim(view: View<'_>) -> Option<&str> {
    let unused = view.object["kind"] == "PersistentVolumeClaim"
        && view.object["apiVersion"] == "v1"
        && view.phase() == "Pending"
        && view.spec["volumeName"].as_str().is_none_or(str::is_empty)
        && view.object.annotation("volume.kubernetes.io/selected-node").is_none();
    view.spec["storageClassName"].as_str().filter(|class| unused && !class.is_empty())
}

fn definition(view: View<'_>) -> Readiness {
    let refused = view
        .when_false("NamesAccepted")
        .or_else(|| view.when_false("Established").filter(|condition| condition.reason() != "Installing"));
    match refused {
        Some(condition) => Readiness::Failed(condition.describe()),
        None => Readiness::unless(view.awaits("Established")),
    }
}
