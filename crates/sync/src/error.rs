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
    #[error("cannot listen on {address}: {cause}; choose another address")]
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
