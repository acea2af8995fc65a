//! The rights that a stack adds to the controller's, which has few of its own.

use k8s_openapi::api::rbac::v1::PolicyRule;
use moorline_manifest::{Meta, Object};
use serde_json::{Value, json};

use crate::{Definition, types::Type};

/// The label that the controller's ClusterRole in `deploy/stacks` aggregates.
const AGGREGATED: &str = "moorline.dev/aggregate-to-stacks";

pub(super) fn cluster_role(object: &Object, definition: &Definition, claims_crd: Option<&Object>) -> Value {
    let kind = &definition.claim_type.kind;
    let plural = claims_crd.and_then(|crd| crd.value()["spec"]["names"]["plural"].as_str());
    let plural = plural.map_or_else(|| Type::guess(kind).plural, str::to_owned);
    let of_claims = |part, verbs: &[&str]| json!({"apiGroups": [kind.group], "resources": [format!("{plural}{part}")], "verbs": verbs});
    let mut rules = vec![
        of_claims("", &["get", "list", "watch", "patch"]),
        of_claims("/status", &["patch"]),
        // Some clusters ask for this before they accept `blockOwnerDeletion`.
        of_claims("/finalizers", &["update"]),
    ];
    let config_maps = definition.source.stored.as_ref().map_or(&[][..], |stored| &stored.config_maps);
    for (resource, names) in [("configmaps", config_maps), ("secrets", &definition.source.pull_secrets)] {
        if !names.is_empty() {
            rules.push(
                json!({"apiGroups": [""], "resources": [resource], "resourceNames": names, "verbs": ["get"]}),
            );
        }
    }
    rules.extend(definition.rules.iter().map(|rule| json!(watchable(rule.clone()))));
    json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": {"name": format!("moorline-stack:{}:{}", object.namespace(), object.name()), "labels": {AGGREGATED: "true"}},
        "rules": rules,
    })
}

/// Crossplane never watched children, so a stack's rules need not allow it.
fn watchable(mut rule: PolicyRule) -> PolicyRule {
    if rule.resources.is_some() && rule.verbs.iter().any(|verb| verb == "create") {
        rule.verbs.extend(["list", "watch"].map(str::to_owned));
        rule.verbs.sort();
        rule.verbs.dedup();
    }
    rule
}
