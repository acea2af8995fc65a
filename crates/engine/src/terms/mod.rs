//! What a caller gives a run and gets from it. Nothing here does I/O.

pub(crate) mod api_error;
pub(crate) mod charts;
pub(crate) mod error;
pub(crate) mod event;
pub(crate) mod history;
pub(crate) mod import;
pub(crate) mod options;
mod reason;
pub(crate) mod report;
pub(crate) mod saved_plan;
pub(crate) mod seen;

pub(crate) use error::Doing;
pub(crate) use reason::{Reason, Transience};
