//! Whom a run acts as. An identity that cannot be had fails the run: there is no falling back.

use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use moorline_engine::Cluster;

use crate::{Identity, daemon::Shared, request::in_time, status::Problem, syntax::is_name};

const TOKEN_TYPE: &str = "kubernetes.io/service-account-token";

impl Identity {
    /// The cluster as this identity sees it. Any but the daemon's own starts with empty caches, so that
    /// nothing read for one team serves another, and a revoked token is not remembered.
    pub(crate) async fn cluster(&self, shared: &Shared, namespace: &str) -> Result<Cluster, Problem> {
        let client = match self {
            Self::Daemon => return Ok(shared.cluster.clone()),
            Self::ServiceAccount(name) => shared.connection.as_service_account(namespace, name),
            Self::Delegate(name) => {
                let secret = read_secret(shared, namespace, name).await?;
                let token = token(&secret).map_err(|fault| {
                    Problem::new(format!("the delegate Secret {namespace}/{name} {fault}"))
                })?;
                shared.connection.with_token(token, namespace).await
            }
        };
        Ok(shared.cluster.as_identity(client.map_err(Problem::new)?))
    }

    /// For the page; `None` for the daemon itself.
    pub(crate) fn describe(&self) -> Option<String> {
        match self {
            Self::Daemon => None,
            Self::ServiceAccount(name) => Some(format!("ServiceAccount {name}")),
            Self::Delegate(name) => Some(format!("the token in Secret {name}")),
        }
    }
}

/// Reads a Secret as the daemon.
pub(crate) async fn read_secret(shared: &Shared, namespace: &str, name: &str) -> Result<Secret, Problem> {
    if !is_name(namespace) || !is_name(name) {
        return Err(Problem::new(format!(
            "{:?} cannot be the name of a Secret",
            format!("{namespace}/{name}")
        )));
    }
    let secret = in_time(Api::namespaced(shared.connection.client(), namespace).get(name)).await;
    secret.map_err(|error| Problem::new(format!("cannot read Secret {namespace}/{name}: {error}")))
}

fn token(secret: &Secret) -> Result<&str, String> {
    if secret.type_.as_deref() != Some(TOKEN_TYPE) {
        return Err(format!("is not of type {TOKEN_TYPE}"));
    }
    let token = secret.data.as_ref().and_then(|data| std::str::from_utf8(&data.get("token")?.0).ok());
    token.map(str::trim).filter(|token| !token.is_empty()).ok_or_else(|| "holds no token yet".to_owned())
}
