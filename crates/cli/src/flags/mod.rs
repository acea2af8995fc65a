//! The flags that several commands share.

mod apps;
mod connection;
mod input;
mod log;
mod run;

use std::time::Duration;

pub(crate) use apps::{AppFlags, Apps};
pub(crate) use connection::ConnectionFlags;
pub(crate) use input::InputFlags;
pub(crate) use log::LogFlags;
pub(crate) use run::{ChangeFlags, DryRunFlag, GuardFlags, ReadinessFlags, RunFlags};

/// Reads a duration such as `90s` or `1h30m`.
pub(crate) fn duration(text: &str) -> Result<Duration, moorline_project::Error> {
    moorline_project::parse_duration(text)
}

/// Splits `KEY=VALUE`. It is no parser for clap, whose error would quote what may be a secret.
fn assignment(flag: &str, text: &str) -> Result<(String, String), crate::error::Error> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.to_owned(), value.to_owned())),
        _ => {
            Err(crate::error::Error::usage(format!("a value of {flag} lacks its `=`, or the name before it"))
                .help(format!("write it as {flag} NAME=VALUE")))
        }
    }
}
