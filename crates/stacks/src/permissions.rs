//! Holds children to the definition's `permissions.rules` and `permissionScope`.
//!
//! Crossplane gave each stack a service account with these rights. One controller serves all stacks here,
//! so it makes the checks that the API server would have made, before anything is written.

use k8s_openapi::api::rbac::v1::PolicyRule;
use moorline_manifest::{Meta, Object, Problem};
use serde::Deserialize;

use crate::{Definition, definition::Scope, types::Types};

const RBAC: &str = "rbac.authorization.k8s.io";
/// What it takes to keep a child in line and to remove it.
const NEEDED_VERBS: [&str; 4] = ["get", "create", "patch", "delete"];

/// Every reason to refuse the children of `claim`. They must have their namespaces already.
pub(crate) fn check(
    definition: &Definition,
    claim: &Object,
    children: &[Object],
    types: &Types,
) -> Vec<Problem> {
    let rules = Rules(&definition.rules);
    let faults = children.iter().filter_map(|child| {
        let kind = types.of(child);
        let fault = out_of_scope(definition.scope, claim, child, kind.namespaced)
            .or_else(|| rules.missing(&NEEDED_VERBS, &child.id().group, &kind.plural, child.name()))
            .or_else(|| rules.escalation(child, &kind.plural, children))?;
        Some(Problem::new(child.origin().clone(), format!("{} {fault}", child.id())))
    });
    faults.collect()
}

fn out_of_scope(scope: Scope, claim: &Object, child: &Object, namespaced: bool) -> Option<String> {
    (scope == Scope::Namespaced && !(namespaced && child.namespace() == claim.namespace())).then(|| {
        format!(
            "is outside the namespace {}, and the stack's permissionScope is Namespaced",
            claim.namespace()
        )
    })
}

struct Rules<'a>(&'a [PolicyRule]);

impl Rules<'_> {
    /// An empty `name` asks for every object.
    fn allow(&self, verb: &str, group: &str, resource: &str, name: &str) -> bool {
        let covers =
            |listed: &[String], wanted: &str| listed.iter().any(|item| item == "*" || item == wanted);
        self.0.iter().any(|rule| {
            let names = listed(&rule.resource_names);
            covers(&rule.verbs, verb)
                && covers(listed(&rule.api_groups), group)
                && covers(listed(&rule.resources), resource)
                && (names.is_empty() || !name.is_empty() && names.iter().any(|listed| listed == name))
        })
    }

    fn missing(&self, verbs: &[&str], group: &str, resource: &str, name: &str) -> Option<String> {
        let missing: Vec<_> =
            verbs.iter().copied().filter(|verb| !self.allow(verb, group, resource, name)).collect();
        (!missing.is_empty()).then(|| {
            format!(
                "is not covered by the stack's permissions.rules; the missing rule is \
                 {{apiGroups: [{group:?}], resources: [{resource}], verbs: [{}]}}",
                missing.join(", ")
            )
        })
    }

    /// Kubernetes lets nobody grant rights that they lack, unless they may `escalate` or `bind`.
    fn escalation(&self, child: &Object, plural: &str, children: &[Object]) -> Option<String> {
        match child.id().type_parts() {
            (RBAC, "Role" | "ClusterRole") if !self.hold_all_of(child) => {
                let missing = self.missing(&["escalate"], RBAC, plural, child.name())?;
                Some(format!("grants rights that the stack lacks, which {missing}"))
            }
            (RBAC, "RoleBinding" | "ClusterRoleBinding") => {
                let text = |key| child.value()["roleRef"][key].as_str().unwrap_or_default();
                let (kind, name) = (text("kind"), text("name"));
                let namespace = if kind == "Role" { child.namespace() } else { "" };
                let role = moorline_manifest::ObjectId::new(RBAC, kind, namespace, name);
                if children.iter().any(|other| *other.id() == role && self.hold_all_of(other)) {
                    return None;
                }
                let missing = self.missing(&["bind"], RBAC, &format!("{}s", kind.to_lowercase()), name)?;
                Some(format!("binds {role}, which {missing}"))
            }
            _ => None,
        }
    }

    fn hold_all_of(&self, role: &Object) -> bool {
        let granted = Option::<Vec<PolicyRule>>::deserialize(&role.value()["rules"]);
        role.value()["aggregationRule"].is_null()
            && granted.is_ok_and(|granted| granted.iter().flatten().all(|rule| self.hold(rule)))
    }

    fn hold(&self, rule: &PolicyRule) -> bool {
        let every_name = [String::new()];
        let names =
            Some(listed(&rule.resource_names)).filter(|names| !names.is_empty()).unwrap_or(&every_name);
        let holds = |verb: &str, group: &str| {
            let resources = listed(&rule.resources);
            resources.iter().all(|resource| names.iter().all(|name| self.allow(verb, group, resource, name)))
        };
        listed(&rule.non_resource_urls).is_empty()
            && rule.verbs.iter().all(|verb| listed(&rule.api_groups).iter().all(|group| holds(verb, group)))
    }
}

fn listed(list: &Option<Vec<String>>) -> &[String] {
    list.as_deref().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{child, claim, definition};

    fn faults(spec: &Value, children: &[Object]) -> String {
        let problems = check(&definition(spec), &claim(&json!({})), children, &Types::default());
        problems.iter().map(|problem| problem.message.as_str()).collect::<Vec<_>>().join("\n")
    }

    fn rule(group: &str, resource: &str, verbs: &[&str]) -> Value {
        json!({"apiGroups": [group], "resources": [resource], "verbs": verbs})
    }

    fn in_namespace(namespace: &str) -> Value {
        json!({"metadata": {"namespace": namespace}})
    }

    #[test]
    fn the_missing_rule_is_named() {
        let named =
            |name| json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"], "resourceNames": [name]});
        let all = r#"{apiGroups: ["networking.k8s.io"], resources: [ingresses], verbs: [get, create, patch, delete]}"#;
        for (rules, expected) in [
            (json!([rule("*", "*", &["*"])]), ""),
            (json!([rule("*", "ingresses", &["get", "create"]), rule("*", "*", &["patch", "delete"])]), ""),
            (json!([named("child")]), ""),
            (json!([named("other")]), all),
            (json!([]), all),
            (json!([rule("", "ingresses", &["*"])]), all),
            (json!([rule("*", "ingresses/status", &["*"])]), all),
            (json!([rule("*", "*", &["get", "create", "patch"])]), "verbs: [delete]}"),
        ] {
            let ingress = child("networking.k8s.io/v1", "Ingress", &in_namespace("shop"));
            let found = faults(&json!({"permissions": {"rules": rules}}), &[ingress]);
            assert!(found.ends_with(expected) && found.is_empty() == expected.is_empty(), "{rules}: {found}");
        }
    }

    #[test]
    fn a_namespaced_stack_stays_in_its_namespace() {
        for (kind, namespace, confined) in
            [("Secret", "shop", true), ("Secret", "other", false), ("Namespace", "shop", false)]
        {
            let children = [child("v1", kind, &in_namespace(namespace))];
            let spec =
                |scope| json!({"permissionScope": scope, "permissions": {"rules": [rule("*", "*", &["*"])]}});
            assert_eq!(faults(&spec("Namespaced"), &children).is_empty(), confined, "{kind} in {namespace}");
            assert_eq!(faults(&spec("Cluster"), &children), "");
        }
    }

    #[test]
    fn a_stack_grants_only_what_it_holds() {
        let spec = |extra: &[&str]| {
            let verbs = [&NEEDED_VERBS, extra].concat();
            json!({"permissions": {"rules": [rule(RBAC, "*", &verbs), rule("", "pods", &["get"])]}})
        };
        let rbac = |kind, key: &str, value| {
            child(
                "rbac.authorization.k8s.io/v1",
                kind,
                &json!({"metadata": {"namespace": "shop"}, key: value}),
            )
        };
        let role = |resource| rbac("Role", "rules", json!([rule("", resource, &["get"])]));
        let binding = |kind, name| rbac("RoleBinding", "roleRef", json!({"kind": kind, "name": name}));

        assert_eq!(faults(&spec(&[]), &[role("pods"), binding("Role", "child")]), "");
        assert!(faults(&spec(&[]), &[role("secrets")]).ends_with("[roles], verbs: [escalate]}"));
        assert!(faults(&spec(&[]), &[role("*")]).contains("escalate"));
        assert!(
            faults(&spec(&[]), &[binding("ClusterRole", "admin")])
                .ends_with("[clusterroles], verbs: [bind]}")
        );
        assert_eq!(
            faults(&spec(&["escalate", "bind"]), &[role("secrets"), binding("ClusterRole", "admin")]),
            ""
        );
    }
}
