//! The exit codes, on which scripts depend.

use std::process::ExitCode;

use moorline_engine::ErrorKind;

/// How a command ended. Of several, the greatest is the one to report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Exit {
    Success,
    /// `diff` found changes, or `status` found something that is not ready.
    Unsettled,
    /// Bad usage or input. Nothing was written.
    Usage,
    /// A guard refused, or the question was declined.
    Refused,
    /// The run as a whole could not go on.
    Aborted,
    /// An object was rejected, failed, or was not ready or gone in time.
    Objects,
    /// The exit code of a program that the user had moorline run.
    Program(u8),
    Signal(u8),
}

impl Exit {
    pub(crate) fn code(self) -> u8 {
        match self {
            Self::Success => 0,
            Self::Unsettled => 1,
            Self::Usage => 2,
            Self::Refused => 3,
            Self::Aborted => 4,
            Self::Objects => 5,
            Self::Program(code) => code,
            Self::Signal(number) => number.saturating_add(128),
        }
    }
}

impl From<ErrorKind> for Exit {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::Input => Self::Usage,
            ErrorKind::Refused => Self::Refused,
            ErrorKind::Objects => Self::Objects,
            _ => Self::Aborted,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        exit.code().into()
    }
}
