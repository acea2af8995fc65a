//! Following objects as they change.
//!
//! Reading and watching are kept apart. Each [`Follower`] lists the few objects that it cares about, and
//! then listens to a watch that all runs on the cluster share. A watch keeps no objects, so it costs what
//! changes and not what exists. A [`Vigil`] only tells that something has changed, and needs no list of its own.

mod follower;
mod hub;
mod places;
mod register;
mod vigil;
mod wire;

use std::sync::Arc;

pub(crate) use follower::{Follower, Query};
use serde_json::Value;
pub use vigil::{Sight, Vigil};
pub(crate) use wire::last_state;

/// News of the objects that are followed. Each has its `apiVersion` and `kind`.
#[derive(Clone)]
pub(crate) enum Update {
    /// All that there are. It comes first, and again whenever changes may have been missed.
    Listed(Vec<Arc<Value>>),
    Changed(Arc<Value>),
    /// The object as it last was.
    Deleted(Arc<Value>),
}

/// Whether a `resourceVersion` may be later than another. An extension server's need not be numbers.
fn may_be_later(version: &str, other: &str) -> bool {
    match (version.parse::<u64>(), other.parse::<u64>()) {
        (Ok(version), Ok(other)) => version > other,
        _ => version != other,
    }
}
