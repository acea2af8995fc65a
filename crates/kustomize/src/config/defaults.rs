//! The fields that kustomize 5.8 knows, with its gaps: a field that it misses must be missed here too.

use std::sync::Arc;

use super::{Config, FieldSpec, FieldSpecs, Reference};
use crate::id::Types;

const RBAC: &str = "rbac.authorization.k8s.io";
const ADMISSION: &str = "admissionregistration.k8s.io";

/// Reads `Kind`, `group//Kind`, `/version/Kind` or `group/version/Kind`.
fn types(text: &str) -> Types {
    let mut parts = text.rsplitn(3, '/').map(str::to_owned);
    let mut next = || parts.next().unwrap_or_default();
    Types { kind: next(), version: next(), group: next() }
}

#[derive(Default)]
struct Table(FieldSpecs);

impl Table {
    /// Adds each of the `paths` for each of the `kinds`. Both are separated by spaces.
    fn add(mut self, kinds: &str, paths: &str, create: bool) -> Self {
        for kind in kinds.split(' ') {
            self.0.extend(paths.split(' ').map(|path| Arc::new(FieldSpec::new(types(kind), path, create))));
        }
        self
    }

    fn existing(self, kinds: &str, paths: &str) -> Self {
        self.add(kinds, paths, false)
    }

    fn created(self, kinds: &str, paths: &str) -> Self {
        self.add(kinds, paths, true)
    }

    /// Adds `paths` of the pod spec, wherever each of the `kinds` keeps that.
    fn in_pods(self, kinds: &str, paths: &[&str]) -> Self {
        kinds.split(' ').fold(self, |table, kind| {
            let pod = match kind.rsplit('/').next() {
                Some("Pod") => "spec",
                Some("PodTemplate") => "template/spec",
                Some("CronJob") => "spec/jobTemplate/spec/template/spec",
                _ => "spec/template/spec",
            };
            paths.iter().fold(table, |table, path| table.existing(kind, &format!("{pod}/{path}")))
        })
    }

    fn in_containers(self, kinds: &str, paths: &[&str]) -> Self {
        paths.iter().fold(self, |table, path| {
            table.in_pods(kinds, &[&format!("containers/{path}"), &format!("initContainers/{path}")])
        })
    }
}

fn table() -> Table {
    Table::default()
}

pub(super) fn config() -> Config {
    Config {
        prefix: table().existing("", "metadata/name").0,
        suffix: table().existing("", "metadata/name").0,
        namespace: table()
            .created("Namespace", "metadata/name")
            .created("apiregistration.k8s.io//APIService", "spec/service/namespace")
            .existing(
                "apiextensions.k8s.io//CustomResourceDefinition",
                "spec/conversion/webhook/clientConfig/service/namespace",
            )
            .0,
        labels: Vec::new(),
        common_labels: selectors(metadata("labels", "apps//StatefulSet")).0,
        template_labels: metadata("labels", "apps//StatefulSet").0,
        annotations: metadata("annotations", "StatefulSet").0,
        vars: vars().0,
        images: ["spec", "spec/template/spec"]
            .iter()
            .fold(table(), |table, pod| {
                let paths = ["containers[]/image", "initContainers[]/image", "volumes[]/image/reference"];
                table.created("", &paths.map(|path| format!("{pod}/{path}")).join(" "))
            })
            .0,
        replicas: table()
            .created("Deployment ReplicationController ReplicaSet StatefulSet", "spec/replicas")
            .0,
        references: references(),
    }
}

/// The labels or annotations of an object and of its templates.
fn metadata(field: &str, stateful_set: &str) -> Table {
    let workloads =
        format!("/v1/ReplicationController Deployment ReplicaSet DaemonSet batch//Job {stateful_set}");
    let table = table()
        .created("", &format!("metadata/{field}"))
        .created(&workloads, &format!("spec/template/metadata/{field}"))
        .created("batch//CronJob", &format!("spec/jobTemplate/metadata/{field}"))
        .created("batch//CronJob", &format!("spec/jobTemplate/spec/template/metadata/{field}"));
    match field {
        "labels" => table.created(stateful_set, "spec/volumeClaimTemplates[]/metadata/labels"),
        _ => table,
    }
}

fn selectors(table: Table) -> Table {
    let spread = ["podAffinity", "podAntiAffinity"].iter().fold(table, |table, affinity| {
        let terms = [
            "preferredDuringSchedulingIgnoredDuringExecution/podAffinityTerm",
            "requiredDuringSchedulingIgnoredDuringExecution",
        ];
        terms.iter().fold(table, |table, term| {
            let path = format!("affinity/{affinity}/{term}/labelSelector/matchLabels");
            table.in_pods("apps//Deployment apps//StatefulSet", &[&path])
        })
    });
    spread
        .in_pods(
            "apps//Deployment apps//StatefulSet",
            &["topologySpreadConstraints/labelSelector/matchLabels"],
        )
        .created("/v1/Service /v1/ReplicationController", "spec/selector")
        .created("Deployment ReplicaSet DaemonSet apps//StatefulSet", "spec/selector/matchLabels")
        .existing("batch//Job policy//PodDisruptionBudget", "spec/selector/matchLabels")
        .existing("batch//CronJob", "spec/jobTemplate/spec/selector/matchLabels")
        .existing("networking.k8s.io//NetworkPolicy", "spec/podSelector/matchLabels")
        .existing("networking.k8s.io//NetworkPolicy", "spec/ingress/from/podSelector/matchLabels")
        .existing("networking.k8s.io//NetworkPolicy", "spec/egress/to/podSelector/matchLabels")
}

fn vars() -> Table {
    table()
        .in_containers(
            "CronJob DaemonSet Deployment Job Pod ReplicaSet StatefulSet",
            &["args", "command", "env/value", "volumeMounts/mountPath"],
        )
        .in_pods("DaemonSet Deployment Job Pod ReplicaSet", &["volumes/nfs/server"])
        .existing("CronJob", "spec/jobTemplate/spec/template/volumes/nfs/server")
        .existing("Deployment", "spec/template/metadata/annotations")
        .existing("Ingress", "spec/rules/host spec/tls/hosts spec/tls/secretName")
        .existing("Service", "spec/ports/port spec/ports/targetPort")
        .existing("StatefulSet", "spec/volumeClaimTemplates/spec/nfs/server")
        .existing("PersistentVolume", "spec/nfs/server")
        .existing("", "metadata/labels metadata/annotations")
}

/// The kinds in which ConfigMaps and Secrets are followed, and those in which the other references are.
const CONFIGURED: &str = "/v1/Pod PodTemplate Deployment ReplicaSet DaemonSet StatefulSet Job CronJob";
const SCHEDULED: &str = "Pod StatefulSet Deployment ReplicationController CronJob Job DaemonSet";

fn references() -> Vec<Reference> {
    let scaled = || table().existing("HorizontalPodAutoscaler", "spec/scaleTargetRef/name");
    let role_binding = format!("{RBAC}//RoleBinding");
    let bindings = format!("{role_binding} {RBAC}//ClusterRoleBinding");
    let policy_binding = format!("{ADMISSION}//ValidatingAdmissionPolicyBinding");
    let tables = [
        ("Deployment", scaled()),
        ("ReplicationController", scaled()),
        ("ReplicaSet", scaled()),
        ("StatefulSet", scaled()),
        ("/v1/ConfigMap", config_map_references()),
        ("/v1/Secret", secret_references()),
        ("/v1/Service", service_references()),
        (&format!("{RBAC}//Role"), table().existing(&role_binding, "roleRef/name")),
        (&format!("{RBAC}//ClusterRole"), table().existing(&bindings, "roleRef/name")),
        (
            "/v1/ServiceAccount",
            table().existing(&bindings, "subjects").in_pods(SCHEDULED, &["serviceAccountName"]),
        ),
        (
            "/v1/PersistentVolumeClaim",
            table().in_pods(SCHEDULED, &["volumes/persistentVolumeClaim/claimName"]),
        ),
        (
            "/v1/PersistentVolume",
            table()
                .existing("PersistentVolumeClaim", "spec/volumeName")
                .existing("ClusterRole", "rules/resourceNames"),
        ),
        (
            "storage.k8s.io/v1/StorageClass",
            table()
                .existing("PersistentVolume PersistentVolumeClaim", "spec/storageClassName")
                .existing("StatefulSet", "spec/volumeClaimTemplates/spec/storageClassName"),
        ),
        ("scheduling.k8s.io/v1/PriorityClass", table().in_pods(SCHEDULED, &["priorityClassName"])),
        // No object has this group, so kustomize never follows an Ingress to its class.
        ("networking.k8s.io/v1/v1/IngressClass", table().existing("Ingress", "spec/ingressClassName")),
        (
            &format!("{ADMISSION}//ValidatingAdmissionPolicy"),
            table().existing(&policy_binding, "spec/policyName"),
        ),
    ];
    tables.into_iter().map(|(target, Table(fields))| Reference { target: types(target), fields }).collect()
}

fn config_map_references() -> Table {
    table()
        .in_pods(CONFIGURED, &["volumes/configMap/name", "volumes/projected/sources/configMap/name"])
        .in_containers(CONFIGURED, &["env/valueFrom/configMapKeyRef/name", "envFrom/configMapRef/name"])
        .existing("Node", "spec/configSource/configMap")
        .existing("Role ClusterRole", "rules/resourceNames")
        .existing("Ingress", r"metadata/annotations/nginx.ingress.kubernetes.io\/fastcgi-params-configmap")
}

fn secret_references() -> Table {
    table()
        .in_pods(CONFIGURED, &["volumes/secret/secretName", "volumes/projected/sources/secret/name"])
        .in_pods(CONFIGURED, &["imagePullSecrets/name"])
        .in_containers(CONFIGURED, &["env/valueFrom/secretKeyRef/name", "envFrom/secretRef/name"])
        .existing("Ingress", r"spec/tls/secretName metadata/annotations/ingress.kubernetes.io\/auth-secret")
        .existing("Ingress", r"metadata/annotations/nginx.ingress.kubernetes.io\/auth-secret")
        .existing("Ingress", r"metadata/annotations/nginx.ingress.kubernetes.io\/auth-tls-secret")
        // Followed twice, which shows when one Secret gets the former name of another.
        .existing("Ingress", "spec/tls/secretName")
        .existing("ServiceAccount", "imagePullSecrets/name")
        .existing("StorageClass", "parameters/secretName parameters/adminSecretName")
        .existing("StorageClass", "parameters/userSecretName parameters/secretRef")
        .existing("Role ClusterRole", "rules/resourceNames")
        .in_pods("serving.knative.dev/v1/Service", &["containers/env/valueFrom/secretKeyRef/name"])
        .existing("PersistentVolume", "spec/azureFile/secretName")
}

fn service_references() -> Table {
    let webhooks =
        format!("{ADMISSION}//ValidatingWebhookConfiguration {ADMISSION}//MutatingWebhookConfiguration");
    table()
        .existing("apps//StatefulSet", "spec/serviceName")
        .existing("Ingress", "spec/rules/http/paths/backend/serviceName spec/backend/serviceName")
        .existing("Ingress", "spec/rules/http/paths/backend/service/name spec/defaultBackend/service/name")
        .existing("apiregistration.k8s.io//APIService", "spec/service/name")
        .existing(&webhooks, "webhooks/clientConfig/service")
}
