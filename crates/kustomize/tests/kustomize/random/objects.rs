//! Objects of many kinds, with few names, so that they refer to one another.

use serde_json::{Value, json};

use super::{Dice, with};

pub(super) const NAMES: &str = "app db web default";
pub(super) const NAMESPACES: &str = "default one two";
pub(super) const IMAGES: &str = "nginx nginx-x redis reg.test:5000/team/app";
/// Marks a string that is written without quotes, whatever YAML makes of it.
pub(super) const BARE: &str = "BARE_";

const TYPES: &str = "apps/v1/Deployment apps/v1/Deployment apps/v1/Deployment apps/v1/StatefulSet apps/v1/DaemonSet \
    apps/v1/ReplicaSet extensions/v1beta1/Deployment batch/v1/Job batch/v1/CronJob v1/Pod v1/PodTemplate \
    v1/ReplicationController v1/Service v1/Service v1/ConfigMap v1/ConfigMap v1/Secret v1/Secret v1/ServiceAccount \
    v1/ServiceAccount v1/Namespace v1/PersistentVolume v1/PersistentVolumeClaim rbac.authorization.k8s.io/v1/Role \
    rbac.authorization.k8s.io/v1/ClusterRole rbac.authorization.k8s.io/v1/RoleBinding \
    rbac.authorization.k8s.io/v1/ClusterRoleBinding networking.k8s.io/v1/Ingress networking.k8s.io/v1/IngressClass \
    networking.k8s.io/v1/NetworkPolicy policy/v1/PodDisruptionBudget autoscaling/v2/HorizontalPodAutoscaler \
    storage.k8s.io/v1/StorageClass scheduling.k8s.io/v1/PriorityClass apiregistration.k8s.io/v1/APIService \
    apiextensions.k8s.io/v1/CustomResourceDefinition admissionregistration.k8s.io/v1/ValidatingWebhookConfiguration \
    admissionregistration.k8s.io/v1/MutatingWebhookConfiguration admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy \
    admissionregistration.k8s.io/v1/ValidatingAdmissionPolicyBinding serving.knative.dev/v1/Service \
    example.com/v1/Widget example.com/v1/Widget";

impl Dice {
    pub(super) fn text(&self) -> &'static str {
        let texts = [
            "plain",
            "a:b/c",
            "two words",
            "1",
            "true",
            "yes",
            "",
            "one\ntwo\n",
            "<é&>",
            "$(VAR)",
            "x$(VAR)$$(B)",
            "1.50",
        ];
        texts[self.below(texts.len())]
    }

    pub(super) fn scalar(&self) -> Value {
        match self.below(8) {
            0 => self.below(3).into(),
            1 => self.chance(50).into(),
            2 => {
                format!("{BARE}{}", self.word("yes off 0644 0x1F 1.0 1e3 2001-02-03 1_000 12345678 ~ null "))
                    .into()
            }
            _ => self.text().into(),
        }
    }

    pub(super) fn pairs(&self) -> Value {
        let key = || self.word("app tier app.kubernetes.io/name").to_owned();
        Value::Object((0..=self.below(2)).map(|_| (key(), self.word("a b 1 true").into())).collect())
    }

    fn name(&self) -> &'static str {
        self.word(NAMES)
    }

    fn named(&self) -> Value {
        json!({"name": self.name()})
    }

    fn placed(&self) -> Value {
        with(self.named(), self.thinned(30, json!({"namespace": self.word(NAMESPACES)})))
    }

    fn selector(&self) -> Value {
        self.thinned(15, json!({"matchLabels": self.pairs()}))
    }

    pub(super) fn object(&self) -> Value {
        let (api_version, kind) = self.word(TYPES).rsplit_once('/').unwrap();
        let metadata = json!({
            "namespace": self.word(NAMESPACES), "labels": self.pairs(), "annotations": {"note": self.scalar()},
            "finalizers": self.several(2, || self.word("a b c").into()),
        });
        let mut metadata = with(self.thinned(55, metadata), self.named());
        if self.chance(2) {
            metadata["annotations"] = json!({"config.kubernetes.io/local-config": self.word("true false")});
        }
        with(
            json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}),
            self.body(api_version, kind),
        )
    }

    fn body(&self, api_version: &str, kind: &str) -> Value {
        let spec = |fields| json!({"spec": self.thinned(20, fields)});
        let template = || {
            with(json!({"spec": self.pod()}), self.thinned(30, json!({"metadata": {"labels": self.pairs()}})))
        };
        let peers = || json!([{"podSelector": self.selector()}]);
        match kind {
            "Deployment" | "DaemonSet" | "ReplicaSet" | "Job" => {
                spec(json!({"replicas": 1, "selector": self.selector(), "template": template()}))
            }
            "ReplicationController" => spec(json!({"selector": self.pairs(), "template": template()})),
            "StatefulSet" => spec(json!({
                "serviceName": self.name(), "selector": self.selector(), "template": template(),
                "volumeClaimTemplates": [{"metadata": self.named(), "spec": {"storageClassName": self.name()}}],
            })),
            "CronJob" => spec(
                json!({"jobTemplate": spec(json!({"selector": self.selector(), "template": template()}))}),
            ),
            "Pod" => json!({"spec": self.pod()}),
            "PodTemplate" => json!({"template": template()}),
            "Service" if api_version == "v1" => {
                spec(json!({"selector": self.pairs(), "ports": self.ports("port")}))
            }
            "ConfigMap" => self.thinned(10, json!({"data": {"a": self.text(), "b.c": self.text()}})),
            "Secret" => self.thinned(
                30,
                json!({"type": "Opaque", "data": {"a": "YQ=="}, "stringData": {"b": self.text()}}),
            ),
            "ServiceAccount" => json!({"imagePullSecrets": [self.named()], "secrets": [self.named()]}),
            "PersistentVolume" | "PersistentVolumeClaim" => spec(json!({
                "storageClassName": self.name(), "volumeName": self.name(), "nfs": {"server": self.text()},
                "azureFile": {"secretName": self.name()},
            })),
            "Role" | "ClusterRole" => {
                json!({"rules": [{"resourceNames": self.several(2, || self.name().into())}]})
            }
            "RoleBinding" | "ClusterRoleBinding" => json!({
                "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": self.word("Role ClusterRole"), "name": self.name()},
                "subjects": self.several(3, || with(self.placed(), json!({"kind": self.word("ServiceAccount ServiceAccount User")}))),
            }),
            "Ingress" => spec(json!({
                "ingressClassName": self.name(), "defaultBackend": {"service": self.named()},
                "tls": [{"secretName": self.name(), "hosts": [self.text()]}],
                "rules": [{"host": self.text(), "http": {"paths": [{"backend": {"service": self.named()}}]}}],
            })),
            "NetworkPolicy" => spec(
                json!({"podSelector": self.selector(), "ingress": [{"from": peers()}], "egress": [{"to": peers()}]}),
            ),
            "PodDisruptionBudget" => spec(json!({"selector": self.selector()})),
            "HorizontalPodAutoscaler" => spec(
                json!({"scaleTargetRef": {"kind": self.word("Deployment StatefulSet"), "name": self.name()}}),
            ),
            "StorageClass" => json!({"parameters": {"secretName": self.name()}}),
            "APIService" => spec(json!({"service": self.placed()})),
            "CustomResourceDefinition" => {
                spec(json!({"conversion": {"webhook": {"clientConfig": {"service": self.placed()}}}}))
            }
            "ValidatingWebhookConfiguration" | "MutatingWebhookConfiguration" => {
                json!({"webhooks": self.several(2, || with(self.named(), json!({"clientConfig": {"service": self.placed()}})))})
            }
            "ValidatingAdmissionPolicyBinding" => spec(json!({"policyName": self.name()})),
            "Service" | "Widget" => spec(json!({
                "template": template(), "secretRef": self.placed(), "service": self.name(), "selector": self.pairs(),
                "image": self.image(), "size": self.scalar(), "other": self.scalar(), "list": self.several(3, || self.scalar()),
            })),
            _ => json!({}),
        }
    }

    fn pod(&self) -> Value {
        let term = || json!({"labelSelector": self.selector()});
        let volume = || {
            let sources = [
                json!({"configMap": self.named()}),
                json!({"secret": {"secretName": self.name()}}),
                json!({"persistentVolumeClaim": {"claimName": self.name()}}),
                json!({"projected": {"sources": [{"configMap": self.named()}, {"secret": self.named()}]}}),
                json!({"image": {"reference": self.image()}}),
                json!({"nfs": {"server": self.text()}}),
                json!({"emptyDir": {}}),
            ];
            with(self.named(), self.pick(&sources).clone())
        };
        let optional = json!({
            "initContainers": [self.container()], "volumes": self.several(3, volume), "serviceAccountName": self.name(),
            "imagePullSecrets": [self.named()], "priorityClassName": self.name(), "hostname": self.scalar(),
            "tolerations": [{"key": self.name()}],
            "topologySpreadConstraints": [with(term(), json!({"topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}))],
            "affinity": {self.word("podAffinity podAntiAffinity"): {
                "requiredDuringSchedulingIgnoredDuringExecution": [term()],
                "preferredDuringSchedulingIgnoredDuringExecution": [{"podAffinityTerm": term()}],
            }},
        });
        with(self.thinned(60, optional), json!({"containers": self.several(2, || self.container())}))
    }

    fn container(&self) -> Value {
        let variable = || match self.chance(50) {
            true => with(self.named(), json!({"value": self.text()})),
            false => with(
                self.named(),
                json!({"valueFrom": {self.word("configMapKeyRef secretKeyRef"): self.named()}}),
            ),
        };
        let optional = json!({
            "args": self.several(2, || self.text().into()), "env": self.several(3, variable), "ports": self.ports("containerPort"),
            "envFrom": [{self.word("configMapRef secretRef"): self.named()}],
            "volumeMounts": [{"name": self.name(), "mountPath": self.word("/a /b /$(VAR)")}],
        });
        with(self.thinned(50, optional), json!({"name": self.name(), "image": self.image()}))
    }

    fn ports(&self, key: &str) -> Value {
        self.several(3, || {
            let optional = json!({"protocol": self.word("TCP TCP UDP"), "name": self.name()});
            with(self.thinned(50, optional), json!({key: self.pick(&[53, 80, 443, 8080])}))
        })
    }

    fn image(&self) -> String {
        [self.word(IMAGES), self.word(" :1.2 :latest @sha256:abc :1@sha256:abc")].concat()
    }
}
