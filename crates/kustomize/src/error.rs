//! Why a build stopped.

use moorline_manifest::Origin;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// A build that gave no objects. The message never holds a value of an object.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{origin}: {message}")]
pub struct Error {
    kind: ErrorKind,
    origin: Origin,
    message: String,
}

/// What a caller can do about an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input is wrong, and has to be corrected.
    Invalid,
    /// The build is past a limit of size, or its [`Host`](crate::Host) has ended it.
    Limit,
    /// A file is not YAML to this parser. That of the `kustomize` program may be more lenient.
    Syntax,
    /// Only the `kustomize` program knows what this input builds to.
    Unsupported,
    /// A remote base could not be fetched. Another try may succeed.
    Fetch,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, at: impl Into<Origin>, message: impl Into<String>) -> Self {
        Self { kind, origin: at.into(), message: message.into() }
    }

    pub(crate) fn invalid(at: impl Into<Origin>, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, at, message)
    }

    pub(crate) fn limit(at: impl Into<Origin>, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Limit, at, message)
    }

    pub(crate) fn syntax(at: impl Into<Origin>, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Syntax, at, message)
    }

    /// `feature` is a noun phrase, such as "the field helmCharts".
    pub(crate) fn unsupported(at: impl Into<Origin>, feature: impl std::fmt::Display) -> Self {
        Self::new(ErrorKind::Unsupported, at, format!("{feature} is not built in"))
    }

    /// For input that the program reads more leniently than we do, so that it has the last word.
    /// It has no limits, so it is never given what passed ours.
    pub(crate) fn deferred(self) -> Self {
        if self.kind == ErrorKind::Limit { self } else { Self { kind: ErrorKind::Unsupported, ..self } }
    }

    /// What a caller can do about it.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The file and line at fault.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// What is wrong, without the origin.
    pub fn message(&self) -> &str {
        &self.message
    }
}
