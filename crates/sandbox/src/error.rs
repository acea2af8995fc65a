//! What can go wrong with a sandbox.

use std::io;
use std::path::{Path, PathBuf};

use crate::KubeVersion;

/// Why a sandbox could not be started, used or stopped.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("the sandbox has no Kubernetes {0:?}; choose one of {offered}", offered = KubeVersion::offered())]
    UnknownVersion(String),

    #[error(
        "{program} can be downloaded for Linux on x86-64 with glibc only; put it in a directory, and name \
         that in MOORLINE_SANDBOX_BIN"
    )]
    UnsupportedPlatform { program: &'static str },

    #[error("{} is missing; put it there, or unset MOORLINE_SANDBOX_BIN to have it downloaded", .0.display())]
    MissingProgram(PathBuf),

    #[error("there is no home directory to keep programs in; name a directory in MOORLINE_SANDBOX_CACHE")]
    NoCacheDirectory,

    #[error("there is no home directory to keep the sandbox's state in; name a state directory")]
    NoStateDirectory,

    #[error(
        "cannot download {package}{}; check the network, or name a mirror in MOORLINE_SANDBOX_MIRROR",
        if source.is_timeout() { ": nothing came within the limit of 1 minute" } else { "" }
    )]
    Download { package: &'static str, source: reqwest::Error },

    #[error(
        "the download of {package} does not match its pinned size and SHA-256; try again, or another mirror"
    )]
    Corrupt { package: &'static str },

    #[error("cannot {action}")]
    Io { action: String, source: io::Error },

    #[error("cannot make the sandbox's certificates")]
    Certificate(#[from] rcgen::Error),

    #[error("{program} has exited; its log ends:\n{log}")]
    Exited { program: &'static str, log: String },

    #[error("{program} did not become ready within the limit of 10 minutes; its log ends:\n{log}")]
    NotReady { program: &'static str, log: String },

    #[error("a request to the sandbox failed")]
    Kube(#[from] kube::Error),

    #[error("a sandbox is already running in {}; use it, or take it down first", .0.display())]
    AlreadyRunning(PathBuf),

    #[error("the sandbox in {} does not stop; end its process by hand", .0.display())]
    StillRunning(PathBuf),
}

/// Names the step that an I/O error belongs to.
pub(crate) trait During<T>: Sized {
    fn during(self, action: &str) -> Result<T, Error>;

    fn at(self, verb: &str, path: &Path) -> Result<T, Error> {
        self.during(&format!("{verb} {}", path.display()))
    }
}

impl<T, E: Into<io::Error>> During<T> for Result<T, E> {
    fn during(self, action: &str) -> Result<T, Error> {
        self.map_err(|source| Error::Io { action: action.to_owned(), source: source.into() })
    }
}
