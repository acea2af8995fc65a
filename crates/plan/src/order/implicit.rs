//! What an object needs before it, by the nature of its kind.

use std::collections::HashMap;

use moorline_manifest::{
    GroupKind, Meta, ObjectId,
    field::{items, text},
};
use serde_json::Value;

use crate::{
    Desired,
    kinds::{self, RBAC},
};

/// The kind that a CustomResourceDefinition defines.
pub fn defined_kind(crd: &Value) -> GroupKind {
    GroupKind::new(text(&crd["spec"]["group"]), text(&crd["spec"]["names"]["kind"]))
}

/// The input, indexed by what objects look each other up by.
pub(super) struct Needs<'a> {
    input: &'a [Desired],
    by_id: HashMap<&'a ObjectId, usize>,
    crds: HashMap<GroupKind, usize>,
    /// The bindings that give each ServiceAccount its rights.
    bindings: HashMap<ObjectId, Vec<usize>>,
    /// What shapes or admits the Pods of each namespace.
    pod_policies: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Needs<'a> {
    pub(super) fn new(input: &'a [Desired]) -> Self {
        let mut needs = Self {
            input,
            by_id: HashMap::new(),
            crds: HashMap::new(),
            bindings: HashMap::new(),
            pod_policies: HashMap::new(),
        };
        for (index, desired) in input.iter().enumerate() {
            let (id, object) = (desired.id(), desired.object().value());
            needs.by_id.insert(id, index);
            if id.is_crd() {
                needs.crds.insert(defined_kind(object), index);
            } else if kinds::is_binding(id) {
                for subject in
                    items(&object["subjects"]).iter().filter(|subject| subject["kind"] == "ServiceAccount")
                {
                    let namespace = subject["namespace"].as_str().unwrap_or(&id.namespace);
                    let account = ObjectId::new("", "ServiceAccount", namespace, text(&subject["name"]));
                    needs.bindings.entry(account).or_default().push(index);
                }
            } else if matches!(id.type_parts(), ("", "LimitRange" | "ResourceQuota")) {
                needs.pod_policies.entry(&id.namespace).or_default().push(index);
            }
        }
        needs
    }

    pub(super) fn index_of(&self, id: &ObjectId) -> Option<usize> {
        self.by_id.get(id).copied()
    }

    /// The CRD that has to be established before `desired` is sent.
    pub(super) fn crd_of(&self, desired: &Desired) -> Option<usize> {
        self.crds.get(&desired.id().group_kind()).copied()
    }

    /// The objects that the server has to have accepted before `desired` is sent.
    pub(super) fn accepted_before(&self, desired: &Desired) -> Vec<usize> {
        let (id, object) = (desired.id(), desired.object().value());
        let mut named = vec![ObjectId::new("", "Namespace", "", &id.namespace)];
        let mut found = Vec::new();
        if let Some(pod) = kinds::pod_of(id, object) {
            let account =
                pod["spec"]["serviceAccountName"].as_str().or(pod["spec"]["serviceAccount"].as_str());
            let account = ObjectId::new("", "ServiceAccount", &id.namespace, account.unwrap_or("default"));
            found.extend(self.bindings.get(&account).into_iter().flatten());
            found.extend(self.pod_policies.get(id.namespace.as_str()).into_iter().flatten());
            named.push(account);
            named.extend(named_by_pod(&id.namespace, &pod["spec"]));
        } else if kinds::extends_api_server(id) {
            let webhooks =
                items(&object["webhooks"]).iter().map(|webhook| &webhook["clientConfig"]["service"]);
            found.extend(
                webhooks.chain([&object["spec"]["service"]]).flat_map(|service| self.backend(service)),
            );
        } else {
            named.extend(named_by_other(id, object));
        }
        found.extend(named.iter().filter_map(|id| self.index_of(id)));
        found
    }

    /// The Service that a reference names, and the workloads that it selects.
    fn backend(&self, reference: &Value) -> Vec<usize> {
        let id = ObjectId::new("", "Service", text(&reference["namespace"]), text(&reference["name"]));
        let Some((index, service)) =
            self.index_of(&id).and_then(|index| Some((index, self.input.get(index)?)))
        else {
            return Vec::new();
        };
        let selector = service.object().value()["spec"]["selector"].as_object();
        let selected = |workload: &Desired| {
            let pod = kinds::pod_of(workload.id(), workload.object().value());
            workload.id().namespace == id.namespace
                && pod.zip(selector).is_some_and(|(pod, selector)| {
                    selector.iter().all(|(key, value)| pod.label(key) == value.as_str())
                })
        };
        let workloads = self.input.iter().enumerate().filter(|(_, workload)| selected(workload));
        workloads.map(|(index, _)| index).chain([index]).collect()
    }
}

fn named_by_pod(namespace: &str, spec: &Value) -> Vec<ObjectId> {
    let claims = items(&spec["volumes"])
        .iter()
        .filter_map(|volume| volume["persistentVolumeClaim"]["claimName"].as_str());
    let mut named = kinds::config_of_pod(namespace, spec);
    named.extend(claims.map(|name| ObjectId::new("", "PersistentVolumeClaim", namespace, name)));
    named.extend(
        spec["priorityClassName"]
            .as_str()
            .map(|name| ObjectId::new("scheduling.k8s.io", "PriorityClass", "", name)),
    );
    named.extend(
        spec["runtimeClassName"].as_str().map(|name| ObjectId::new("node.k8s.io", "RuntimeClass", "", name)),
    );
    named
}

fn named_by_other(id: &ObjectId, object: &Value) -> Option<ObjectId> {
    if kinds::is_binding(id) {
        // Only someone who may escalate can bind a role that does not exist yet.
        let kind = text(&object["roleRef"]["kind"]);
        let namespace = if kind == "Role" { &id.namespace } else { "" };
        return Some(ObjectId::new(RBAC, kind, namespace, text(&object["roleRef"]["name"])));
    }
    // The token controller deletes the Secret of an account that does not exist.
    let account = object.annotation("kubernetes.io/service-account.name").filter(|_| id.is_secret())?;
    Some(ObjectId::new("", "ServiceAccount", &id.namespace, account))
}
