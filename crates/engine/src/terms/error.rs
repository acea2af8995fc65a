//! Why a run did not succeed.

use std::fmt::Display;

use moorline_plan::{
    App, Problem,
    guard::{Guard, Refusal},
};

use crate::{ApiError, Failure};

/// Why a run did not succeed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input cannot be applied. Nothing was written.
    #[error("{}", lines(.0))]
    Input(Vec<Problem>),
    /// Something that the caller named does not exist or cannot be used. Nothing was written.
    #[error("{0}")]
    Usage(String),
    /// Guards refused the run.
    #[error("{}", lines(.0))]
    Refused(Vec<Refusal>),
    /// The question was answered with no. Nothing was written.
    #[error("the plan was declined")]
    Declined,
    /// A request on which the whole run depends failed.
    #[error("cannot {doing}: {cause}")]
    Api {
        /// What the request was for.
        doing: String,
        /// How it failed.
        cause: ApiError,
    },
    /// The inventory is not as moorline wrote it, or a later release wrote it.
    #[error("the inventory of app {app} in namespace {} cannot be used: {fault}", app.namespace())]
    Inventory {
        /// Whose inventory.
        app: App,
        /// What is wrong with it, and what to do.
        fault: String,
    },
    /// Another run held the lock for as long as this one could wait.
    #[error("the app is still locked by {holder}; try again when that run has ended")]
    LockBusy {
        /// Who holds it.
        holder: String,
    },
    /// A later run changed the app, and it is for that run to finish the job.
    #[error("a later run of the same app has superseded this one")]
    Superseded,
    /// The inventory went back to an earlier state during the run. What the run made since is tracked.
    #[error("the cluster went back to an earlier state during the run, as when etcd is restored")]
    Restored,
    /// Objects were rejected, failed, or were not ready or gone in time.
    #[error("{}", lines(.0))]
    Failed(Vec<Failure>),
    /// The run was stopped. What it had written is recorded.
    #[error("the run was stopped")]
    Stopped,
    /// The run's task ended without a result, which is a bug.
    #[error("the run ended unexpectedly, which is a bug in moorline: {0}")]
    Crashed(String),
    /// Another run has written the app since its charts were rendered. Nothing was written, and a new render will do.
    #[error("another run has changed the app since its charts were rendered; try again")]
    Outdated,
    /// A revision is not as moorline wrote it, or something that it needs is gone. Nothing was written.
    #[error("revision {revision} of app {app} cannot be used: {fault}")]
    History {
        /// Whose revision.
        app: App,
        /// Its number.
        revision: u32,
        /// What is wrong with it.
        fault: String,
    },
}

/// The kinds of [`Error`] that a caller treats differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Bad usage or input.
    Input,
    /// A guard refused, or the question was declined.
    Refused,
    /// The run as a whole could not go on.
    Aborted,
    /// Some objects failed.
    Objects,
    /// The caller stopped the run.
    Stopped,
}

impl Error {
    /// Which kind of error this is.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Input(_) | Self::Usage(_) => ErrorKind::Input,
            Self::Refused(_) | Self::Declined => ErrorKind::Refused,
            Self::Api { .. }
            | Self::Inventory { .. }
            | Self::LockBusy { .. }
            | Self::Superseded
            | Self::Restored
            | Self::Outdated
            | Self::History { .. }
            | Self::Crashed(_) => ErrorKind::Aborted,
            Self::Failed(_) => ErrorKind::Objects,
            Self::Stopped => ErrorKind::Stopped,
        }
    }

    /// The refusal of a run of an app that is paused, if this is one.
    pub fn pause(&self) -> Option<&Refusal> {
        let Self::Refused(refusals) = self else { return None };
        refusals.iter().find(|refusal| refusal.guard == Guard::Paused)
    }
}

fn lines(items: &[impl Display]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}

/// Says what a failed request was for.
pub(crate) trait Doing<T> {
    /// `what` completes the sentence "cannot ...".
    fn doing(self, what: impl Display) -> Result<T, Error>;
}

impl<T> Doing<T> for Result<T, ApiError> {
    fn doing(self, what: impl Display) -> Result<T, Error> {
        self.map_err(|cause| match cause {
            ApiError::Stopped => Error::Stopped,
            cause => Error::Api { doing: what.to_string(), cause },
        })
    }
}
