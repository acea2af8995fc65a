//! The ways into a sandbox: kubeconfigs and clients.

use std::fmt;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::config::AuthInfo;
use serde_json::json;

use crate::error::{During, Error};
use crate::pki::Authority;

/// The name of the context, and of the cluster, in every kubeconfig of a sandbox.
const CONTEXT: &str = "sandbox";

/// A way into a sandbox: an address, an identity and a default namespace, as a kubeconfig and as a client.
#[derive(Clone)]
pub struct Access {
    kubeconfig: PathBuf,
    config: kube::Config,
    route: Route,
}

#[derive(Clone)]
pub(crate) struct Route {
    pub(crate) dir: PathBuf,
    pub(crate) authority: Arc<Authority>,
    pub(crate) address: SocketAddr,
    pub(crate) user: AuthInfo,
    pub(crate) namespace: String,
}

impl Route {
    /// Writes the kubeconfig, which lasts as long as the sandbox.
    pub(crate) fn open(self) -> Result<Access, Error> {
        let server = format!("https://{}", self.address);
        let authority = self.authority.certificate();
        let document = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": CONTEXT,
            "clusters": [{"name": CONTEXT, "cluster": {
                "server": server,
                "certificate-authority-data": BASE64_STANDARD.encode(authority.pem()),
            }}],
            "users": [{"name": CONTEXT, "user": self.user}],
            "contexts": [{"name": CONTEXT, "context": {
                "cluster": CONTEXT, "user": CONTEXT, "namespace": self.namespace,
            }}],
        });
        let write = || -> std::io::Result<PathBuf> {
            let file = tempfile::Builder::new().prefix("kubeconfig-").tempfile_in(&self.dir)?;
            serde_json::to_writer_pretty(&file, &document)?;
            Ok(file.keep()?.1)
        };
        let kubeconfig = write().at("write a kubeconfig in", &self.dir)?;

        let mut config =
            kube::Config::new(server.parse().map_err(std::io::Error::other).during("form a URL")?);
        config.root_cert = Some(vec![authority.der().to_vec()]);
        config.auth_info = self.user.clone();
        config.default_namespace.clone_from(&self.namespace);
        config.disable_compression = true;
        Ok(Access { kubeconfig, config, route: self })
    }
}

impl Access {
    /// A kubeconfig with one context, `sandbox`. It holds its credentials, so it may be copied.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// A new client. It lives on the current Tokio runtime, so do not carry it to another.
    ///
    /// # Panics
    /// Outside a Tokio runtime.
    #[expect(clippy::expect_used, reason = "the configuration is our own, and names no file or plugin")]
    pub fn client(&self) -> kube::Client {
        kube::Client::try_from(self.config()).expect("a sandbox's configuration is valid")
    }

    /// The client's configuration, for building another kind of client.
    pub fn config(&self) -> kube::Config {
        self.config.clone()
    }

    /// The loopback address that the kubeconfig points to.
    pub fn address(&self) -> SocketAddr {
        self.route.address
    }

    pub(crate) fn route(&self) -> Route {
        self.route.clone()
    }
}

impl fmt::Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Access").field("kubeconfig", &self.kubeconfig).finish_non_exhaustive()
    }
}

pub(crate) fn bearer(token: String) -> AuthInfo {
    AuthInfo { token: Some(token.into()), ..AuthInfo::default() }
}
