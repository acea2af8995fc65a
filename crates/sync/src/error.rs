//! Why a daemon does not start. Once it runs, it outlasts every failure and reports it on its page.

use std::{io, net::SocketAddr, path::PathBuf};

/// Why a daemon does not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting cannot be used.
    #[error("{0}")]
    Setting(String),
    /// An address cannot be bound.
    #[error("cannot listen on {address}: {cause}")]
    Listen {
        /// The address.
        address: SocketAddr,
        /// What the system said.
        cause: io::Error,
    },
    /// There is no place for the clone.
    #[error("cannot keep a clone in {}: {cause}; name a writable directory with --work-dir", path.display())]
    WorkDir {
        /// Where the clone was to go.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The sidecar's checkout never appeared.
    #[error("{} is not a directory; is the sidecar that fills it running?", .0.display())]
    NoCheckout(PathBuf),
    /// Something that cannot happen did.
    #[error("the daemon ended unexpectedly, which is a bug in moorline: {0}")]
    Bug(String),
}

/// A failed request in words: the server's own if it answered, and otherwise the root cause.
pub(crate) fn describe(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => {
            let causes = std::iter::successors(Some(other as &dyn std::error::Error), |error| error.source());
            causes.last().map(ToString::to_string).unwrap_or_default()
        }
    }
}

/// The status code with which the server refused a request.
pub(crate) fn code(error: &kube::Error) -> Option<u16> {
    match error {
        kube::Error::Api(status) => Some(status.code),
        _ => None,
    }
}

/// Bounds a request that the daemon makes outside a run of the engine.
pub(crate) async fn in_time<T>(request: impl Future<Output = kube::Result<T>>) -> kube::Result<T> {
    const PATIENCE: std::time::Duration = std::time::Duration::from_secs(30);
    let silence = |_| Err(kube::Error::Service("the API server gave no answer in 30 s".into()));
    tokio::time::timeout(PATIENCE, request).await.unwrap_or_else(silence)
}
