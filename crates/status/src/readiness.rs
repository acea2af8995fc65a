//! The verdict on one object.

use std::fmt;

use serde::Serialize;

/// How far an object has come.
///
/// The four cases are all there are, so callers may match on them exhaustively.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "state", content = "reason", rename_all = "lowercase")]
pub enum Readiness {
    /// It does what it was asked to.
    Ready,
    /// The server has it, and nothing will tell whether it works.
    Accepted,
    /// It may yet become ready; this is what it waits for.
    Pending(String),
    /// It will not become ready without a change; this is why.
    Failed(String),
}

impl Readiness {
    /// Whether a wait for the object has succeeded: it is ready or accepted.
    pub fn is_done(&self) -> bool {
        matches!(self, Self::Ready | Self::Accepted)
    }

    /// Whether the object may yet become ready.
    pub fn is_pending(&self) -> bool {
        matches!(self, Self::Pending(_))
    }

    /// Whether the object has failed.
    pub fn is_failed(&self) -> bool {
        matches!(self, Self::Failed(_))
    }

    /// Why the object is pending or has failed.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Ready | Self::Accepted => None,
            Self::Pending(why) | Self::Failed(why) => Some(why),
        }
    }

    /// Ready, unless something is still awaited.
    pub(crate) fn unless(awaited: Option<String>) -> Self {
        awaited.map_or(Self::Ready, Self::Pending)
    }
}

impl fmt::Display for Readiness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ready => f.write_str("ready"),
            Self::Accepted => f.write_str("accepted"),
            Self::Pending(why) => write!(f, "pending: {why}"),
            Self::Failed(why) => write!(f, "failed: {why}"),
        }
    }
}
