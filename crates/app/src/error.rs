//! Why a change, or one app of it, cannot be run.

use std::sync::Arc;

use moorline_engine::{ApiError, connect};
use moorline_manifest::Problems;

use crate::KubeconfigSecret;

/// Why a change, or one app of it, cannot be run.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The project file or the manifests cannot be used.
    #[error(transparent)]
    Input(#[from] Problems),
    /// The caller named something that does not exist or cannot be used.
    #[error("{0}")]
    Usage(String),
    /// The kubeconfig gives no way to a cluster.
    #[error(transparent)]
    Connect(Arc<connect::Error>),
    /// A cluster did not say what a chart may use.
    #[error("cannot ask the cluster for its version and its types: {0}")]
    Capabilities(ApiError),
    /// The Secret that should lead to an app's cluster does not.
    #[error("cannot use the kubeconfig in Secret {secret}: {fault}")]
    Secret {
        /// The Secret.
        secret: KubeconfigSecret,
        /// What is wrong with it.
        fault: String,
    },
    /// The caller stopped the change before any run began.
    #[error("stopped before anything was written")]
    Stopped,
    /// A cluster did not give an object that a chart depends on.
    #[error(transparent)]
    Read(Box<moorline_engine::Error>),
}

impl From<moorline_render::Error> for Error {
    fn from(error: moorline_render::Error) -> Self {
        match &error {
            moorline_render::Error::Input { problems, .. } => Self::Input(problems.clone()),
            moorline_render::Error::Cluster(cause) if let Some(cause) = cause.downcast_ref::<ApiError>() => {
                Self::Capabilities(cause.clone())
            }
            moorline_render::Error::Read(cause)
                if let Some(cause) = cause.downcast_ref::<moorline_engine::Error>() =>
            {
                Self::Read(cause.clone().into())
            }
            _ => Self::Usage(error.to_string()),
        }
    }
}
