//! What a caller can ask of a [`Cluster`](crate::Cluster). Start at `reconcile` to follow a run from top to bottom.

mod drift;
mod leftovers;
mod migrate;
mod preview;
mod reconcile;
mod run;
mod status;
mod survey;

pub use drift::{Drift, Drifted};
pub use migrate::Migration;
pub use run::{Run, Stopper};
pub use survey::{Found, Survey};
