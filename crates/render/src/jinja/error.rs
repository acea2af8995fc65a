//! Errors that name a file, a line and a variable, and never a value.

use std::error::Error as _;

use minijinja::{Error, ErrorKind};

use super::{MAX_FILE_BYTES, MAX_OUTPUT_BYTES};

/// An error for the engine to place at the expression being evaluated.
pub(super) fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.into())
}

pub(super) fn output_limit() -> String {
    format!("the result is larger than the limit of {} MiB; make it smaller", MAX_OUTPUT_BYTES >> 20)
}

pub(super) fn file_limit(what: &str) -> String {
    format!("{what} is larger than the limit of {} MiB; make it smaller", MAX_FILE_BYTES >> 20)
}

/// The error itself, without the engine's wrappers for includes and blocks.
pub(super) fn innermost(error: &Error) -> &Error {
    let inner = std::iter::successors(Some(error), |&error| error.source()?.downcast_ref::<Error>());
    inner.filter(|error| error.line().is_some()).last().unwrap_or(error)
}

pub(super) fn describe(error: &Error) -> String {
    match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => {
            "the template exceeds the limit on work; look for a runaway loop".to_owned()
        }
        (ErrorKind::UndefinedError, None) => "a value is undefined".to_owned(),
        (ErrorKind::SyntaxError, Some(detail)) => format!("syntax error: {detail}"),
        // These are the engine's only messages that quote operands.
        (_, Some(detail)) if detail.starts_with("unable to calculate") => {
            "division by zero, or overflow".to_owned()
        }
        (_, Some(detail)) if detail.starts_with("cannot round") => "cannot round this value".to_owned(),
        (_, Some(detail)) if detail.contains("format spec") || detail.contains("0x110000") => {
            "the format string does not fit its arguments".to_owned()
        }
        (_, Some(detail)) => detail.to_owned(),
        (kind, None) => kind.to_string(),
    }
}
