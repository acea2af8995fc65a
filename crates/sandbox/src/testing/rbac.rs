use std::time::Instant;

use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding, PolicyRule, RoleBinding, Subject};
use kube::Client;
use kube::api::{Api, PostParams};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::PATIENCE;
use super::namespace::{named, unique};
use crate::sandbox::POLL_INTERVAL;

/// Rights for a user or ServiceAccount. By default they hold in the test's namespace only.
#[derive(Clone, Debug)]
#[must_use]
pub struct Grant {
    rule: PolicyRule,
    scope: Scope,
}

#[derive(Clone, Debug)]
enum Scope {
    Own,
    Namespace(String),
    Cluster,
}

impl Grant {
    /// Every verb on every resource.
    pub fn all() -> Self {
        Self::new(&["*"], &["*"], &["*"])
    }

    /// One RBAC rule, such as `Grant::new(&["get", "list"], &["", "apps"], &["configmaps", "deployments"])`.
    pub fn new(verbs: &[&str], groups: &[&str], resources: &[&str]) -> Self {
        let owned = |words: &[&str]| words.iter().map(ToString::to_string).collect();
        let rule = PolicyRule {
            verbs: owned(verbs),
            api_groups: Some(owned(groups)),
            resources: Some(owned(resources)),
            ..PolicyRule::default()
        };
        Self { rule, scope: Scope::Own }
    }

    /// The same rights in another namespace instead.
    pub fn in_namespace(self, name: &str) -> Self {
        Self { scope: Scope::Namespace(name.to_owned()), ..self }
    }

    /// The same rights in the whole cluster.
    pub fn cluster_wide(self) -> Self {
        Self { scope: Scope::Cluster, ..self }
    }

    pub(super) async fn bind(&self, admin: Client, subject: &Subject, own: &str) -> kube::Result<()> {
        let (name, params) = (unique("test-grant"), PostParams::default());
        let role = ClusterRole {
            metadata: named(&name),
            rules: Some(vec![self.rule.clone()]),
            ..Default::default()
        };
        Api::all(admin.clone()).create(&params, &role).await?;
        let binding = json!({
            "metadata": {"name": name},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name},
            "subjects": [subject],
        });
        match self.namespace(own) {
            Some(namespace) => Api::<RoleBinding>::namespaced(admin, namespace)
                .create(&params, &typed(binding)?)
                .await
                .map(drop),
            None => Api::<ClusterRoleBinding>::all(admin).create(&params, &typed(binding)?).await.map(drop),
        }
    }

    /// The server authorizes from a cache, which learns of a binding a moment after it is stored.
    pub(super) async fn wait_until_held(&self, holder: Client, own: &str) {
        let first = |words: &Option<Vec<String>>| words.iter().flatten().next().cloned();
        let attributes = ResourceAttributes {
            namespace: self.namespace(own).map(str::to_owned),
            verb: self.rule.verbs.first().cloned(),
            group: first(&self.rule.api_groups),
            resource: first(&self.rule.resources),
            ..ResourceAttributes::default()
        };
        let spec =
            SelfSubjectAccessReviewSpec { resource_attributes: Some(attributes), ..Default::default() };
        let review = SelfSubjectAccessReview { spec, ..Default::default() };
        let reviews = Api::all(holder);
        let deadline = Instant::now() + PATIENCE;
        while !reviews
            .create(&PostParams::default(), &review)
            .await
            .is_ok_and(|r| r.status.is_some_and(|s| s.allowed))
        {
            assert!(Instant::now() < deadline, "{self:?} never took effect");
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    fn namespace<'a>(&'a self, own: &'a str) -> Option<&'a str> {
        match &self.scope {
            Scope::Own => Some(own),
            Scope::Namespace(name) => Some(name),
            Scope::Cluster => None,
        }
    }
}

fn typed<T: DeserializeOwned>(value: Value) -> kube::Result<T> {
    serde_json::from_value(value).map_err(kube::Error::SerdeError)
}
