//! The five changes that Crossplane made to every rendered child.

use moorline_manifest::{Meta, Object};
use moorline_plan::{guard::keep_mark, kinds};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use serde_json::{Value, json};

const REMOVE_DEFAULTING: &str = "templatestacks.crossplane.io/remove-defaulting-annotations";
const IS_DEFAULT_CLASS: &str = "resourceclass.crossplane.io/is-default-class";
const MAX_LABEL_VALUE: usize = 63;

/// The domains of labels by which tools claim objects. On a child, they would have that tool prune it.
const OWNERSHIP_DOMAINS: [&str; 12] = [
    "moorline.dev",
    "argoproj.io",
    "fluxcd.io",
    "k14s.io",
    "helm.sh",
    "applyset.kubernetes.io",
    "cli-utils.sigs.k8s.io",
    "config.k8s.io",
    "configsync.gke.io",
    "objectset.rio.cattle.io",
    "tanka.dev",
    "kro.run",
];
/// The domains of labels that grant rights: on a ClusterRole by aggregation, on a Namespace to its Pods.
/// Whoever may write a claim must not get to set them.
const PRIVILEGE_DOMAINS: [&str; 2] = ["rbac.authorization.k8s.io", "pod-security.kubernetes.io"];
/// Argo CD long tracked by the first.
const OWNERSHIP_LABELS: [&str; 4] =
    ["app.kubernetes.io/instance", "app.kubernetes.io/managed-by", "heritage", "olm.owner"];

/// The namespace of a claim's children that name none.
pub(crate) fn default_namespace(claim: &Object) -> &str {
    if claim.namespace().is_empty() { "default" } else { claim.namespace() }
}

pub(crate) fn patch(child: &mut Object, namespaced: bool, claim: &Object) {
    if !namespaced {
        child.set_namespace("");
    } else if child.namespace().is_empty() {
        child.set_namespace(default_namespace(claim));
    }
    if gets_owner(child, claim) {
        set_owner(child, claim);
    }
    if claim.annotation(REMOVE_DEFAULTING) == Some("true") {
        child.edit(|value| {
            value.pointer_mut("/metadata/annotations")?.as_object_mut()?.remove(IS_DEFAULT_CLASS)
        });
    }
    let labels = claim.metadata()["labels"].as_object().into_iter().flatten();
    for (key, value) in labels.filter(|(key, _)| is_copied(key)) {
        child.set_label(key, value.as_str().unwrap_or_default());
    }
    let id = claim.id();
    for (part, value) in [
        ("group", id.group.as_str()),
        ("version", claim.version()),
        ("kind", &id.kind),
        ("namespace", &id.namespace),
        ("name", &id.name),
    ] {
        child.set_label(&format!("core.crossplane.io/parent-{part}"), &label_value(value));
    }
}

/// A namespaced owner is valid only within its namespace. And the garbage collector knows no guard, so it
/// gets no hold on what a guard protects.
pub(crate) fn gets_owner(child: &Object, claim: &Object) -> bool {
    let is_valid = claim.namespace().is_empty() || claim.namespace() == child.namespace();
    let is_guarded = kinds::holds_data(child.id())
        || child.value()["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete"
        || kinds::holds_objects(child.id())
        || keep_mark(|key| [child.annotation(key), child.label(key)]).is_some();
    is_valid && !is_guarded && !claim.uid().is_empty()
}

fn set_owner(child: &mut Object, claim: &Object) {
    let mut owners = child.metadata()["ownerReferences"].as_array().cloned().unwrap_or_default();
    owners.retain(|owner| owner["uid"] != claim.uid());
    owners.push(json!({
        "apiVersion": claim.api_version(),
        "kind": claim.id().kind,
        "name": claim.name(),
        "uid": claim.uid(),
        "controller": true,
        "blockOwnerDeletion": true,
    }));
    child.edit(|value| value["metadata"]["ownerReferences"] = Value::Array(owners));
}

fn is_copied(key: &str) -> bool {
    let domain = key.split_once('/').map_or("", |(domain, _)| domain);
    let is_within = |parent: &&str| {
        domain.strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    !OWNERSHIP_LABELS.contains(&key) && !OWNERSHIP_DOMAINS.iter().chain(&PRIVILEGE_DOMAINS).any(is_within)
}

/// Shortens a value as Crossplane does, so that selectors written for it still match.
fn label_value(text: &str) -> String {
    if text.len() <= MAX_LABEL_VALUE {
        return text.to_owned();
    }
    let hash = data_encoding::BASE32.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, text.as_bytes()).as_ref());
    format!("{text:.57}-{:.5}", hash.to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{child, claim};

    fn patched(kind: &str, metadata: &Value, claim_metadata: &Value) -> Value {
        let mut child = child("v1", kind, &json!({"metadata": metadata}));
        patch(&mut child, kind != "Node", &claim(&json!({"metadata": claim_metadata})));
        child.metadata().clone()
    }

    #[test]
    fn owners_are_set_only_where_they_are_valid_and_harmless() {
        let (none, no_namespace) = (json!({}), json!({"namespace": null}));
        for (kind, metadata, claim, namespace, owned) in [
            ("Secret", json!({}), &none, Some("shop"), true),
            ("Secret", json!({"namespace": "other"}), &none, Some("other"), false),
            ("Node", json!({"namespace": "shop"}), &none, None, false),
            ("Node", json!({}), &no_namespace, None, true),
            ("Secret", json!({}), &no_namespace, Some("default"), true),
            ("Secret", json!({}), &json!({"uid": null}), Some("shop"), false),
            (
                "Secret",
                json!({"annotations": {"helm.sh/resource-policy": "keep"}}),
                &none,
                Some("shop"),
                false,
            ),
            ("PersistentVolumeClaim", json!({}), &none, Some("shop"), false),
        ] {
            let found = patched(kind, &metadata, claim);
            assert_eq!(found["namespace"].as_str(), namespace, "{kind} {metadata} {claim}");
            assert_eq!(found["ownerReferences"][0]["uid"] == "u1", owned, "{kind} {metadata} {claim}");
        }
    }

    #[test]
    fn labels_are_copied_but_for_marks_of_ownership_and_privilege() {
        let labels = json!({
            "team": "web", "nothelm.sh/chart": "kept",
            "moorline.dev/app": "x", "app.kubernetes.io/instance": "x", "argocd.argoproj.io/instance": "x",
            "kustomize.toolkit.fluxcd.io/name": "x", "kapp.k14s.io/app": "x", "applyset.kubernetes.io/part-of": "x",
            "app.kubernetes.io/managed-by": "x", "pod-security.kubernetes.io/enforce": "privileged",
            "rbac.authorization.k8s.io/aggregate-to-edit": "true",
        });
        let own = json!({"labels": {"team": "base", "app.kubernetes.io/instance": "own"}});
        let found = patched("Secret", &own, &json!({"labels": labels, "annotations": {"note": "x"}}));
        let expected = json!({
            "team": "web", "nothelm.sh/chart": "kept", "app.kubernetes.io/instance": "own",
            "core.crossplane.io/parent-group": "example.com", "core.crossplane.io/parent-version": "v1",
            "core.crossplane.io/parent-kind": "Site", "core.crossplane.io/parent-namespace": "shop",
            "core.crossplane.io/parent-name": "blog",
        });
        assert_eq!((&found["labels"], &found["annotations"]), (&expected, &Value::Null));
    }

    #[test]
    fn the_default_class_mark_goes_on_request() {
        let marked = json!({"annotations": {IS_DEFAULT_CLASS: "true", "other": "x"}});
        let asks = json!({"annotations": {REMOVE_DEFAULTING: "true"}});
        assert_eq!(patched("Secret", &marked, &asks)["annotations"], json!({"other": "x"}));
        assert_eq!(patched("Secret", &marked, &json!({}))["annotations"], marked["annotations"]);
    }

    #[test]
    fn long_names_are_shortened_as_crossplane_did() {
        assert_eq!(label_value(&"a".repeat(63)), "a".repeat(63));
        assert_eq!(label_value(&"a".repeat(64)), format!("{}-acmlv", "a".repeat(57)));
    }
}
