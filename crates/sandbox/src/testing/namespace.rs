use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::authentication::v1::TokenRequest;
use k8s_openapi::api::core::v1::{self as core, ServiceAccount};
use k8s_openapi::api::rbac::v1::Subject;
use kube::api::{Api, ObjectMeta, PostParams};
use kube::config::AuthInfo;

use super::rbac::Grant;
use crate::Sandbox;
use crate::access::{Access, Route, bearer};

/// A namespace for one test. It dereferences to an administrator's [`Access`] that defaults to it.
///
/// It is not deleted on drop, since the whole sandbox goes with the test binary.
#[derive(Clone, Debug)]
pub struct Namespace<'a> {
    sandbox: &'a Sandbox,
    name: String,
    admin: Access,
}

impl<'a> Namespace<'a> {
    /// Creates a namespace named `prefix` and a number, and waits until it accepts Pods.
    pub async fn new(sandbox: &'a Sandbox, prefix: &str) -> Self {
        let name = unique(prefix);
        let namespace = core::Namespace { metadata: named(&name), ..Default::default() };
        Api::all(sandbox.client()).create(&PostParams::default(), &namespace).await.expect("a new namespace");
        sandbox.wait_for_namespace(&name).await.expect("the namespace's default account");
        let admin = Route { namespace: name.clone(), ..sandbox.route() }.open().expect("a kubeconfig");
        Self { sandbox, name, admin }
    }

    /// The name, which no other test in this process has. It suits cluster-wide objects and apps too.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Access as the user `NAMESPACE-NAME`, with these rights and no others. They hold on return.
    pub async fn user(&self, name: &str, grants: &[Grant]) -> Access {
        let name = format!("{}-{name}", self.name);
        let issued = self.route().authority.user(&name).expect("a client certificate");
        let user = AuthInfo {
            client_certificate_data: Some(BASE64_STANDARD.encode(issued.cert.pem())),
            client_key_data: Some(BASE64_STANDARD.encode(issued.signing_key.serialize_pem()).into()),
            ..AuthInfo::default()
        };
        self.admit(user, Subject { kind: "User".to_owned(), name, ..Subject::default() }, grants).await
    }

    /// Access as a new ServiceAccount in this namespace, with these rights. They hold on return.
    pub async fn service_account(&self, name: &str, grants: &[Grant]) -> Access {
        let accounts = Api::<ServiceAccount>::default_namespaced(self.client());
        let params = PostParams::default();
        let account = ServiceAccount { metadata: named(name), ..Default::default() };
        accounts.create(&params, &account).await.expect("a new ServiceAccount");
        let reply =
            accounts.create_token_request(name, &params, &TokenRequest::default()).await.expect("a token");
        let token = serde_json::json!(reply.status)["token"].as_str().expect("a token").to_owned();
        let subject = Subject {
            kind: "ServiceAccount".to_owned(),
            name: name.to_owned(),
            namespace: Some(self.name.clone()),
            ..Subject::default()
        };
        self.admit(bearer(token), subject, grants).await
    }

    async fn admit(&self, user: AuthInfo, subject: Subject, grants: &[Grant]) -> Access {
        let access = Route { user, ..self.route() }.open().expect("a kubeconfig");
        for grant in grants {
            grant.bind(self.sandbox.client(), &subject, &self.name).await.expect("a role and its binding");
            grant.wait_until_held(access.client(), &self.name).await;
        }
        access
    }
}

impl Deref for Namespace<'_> {
    type Target = Access;

    fn deref(&self) -> &Access {
        &self.admin
    }
}

pub(super) fn unique(prefix: &str) -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    format!("{prefix}-{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

pub(super) fn named(name: &str) -> ObjectMeta {
    ObjectMeta { name: Some(name.to_owned()), ..ObjectMeta::default() }
}
