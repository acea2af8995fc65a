//! What a caller can ask of a [`Cluster`](crate::Cluster). Start at `course` and `reconcile` to follow a run from top to bottom.

mod confirm;
mod course;
mod drift;
mod history;
mod leftovers;
mod migrate;
mod pause;
mod preview;
mod reconcile;
mod run;
mod soak;
mod status;
mod survey;

pub use drift::{Drift, Drifted};
pub use migrate::Migration;
pub use run::{Run, Stopper};
pub use soak::Soak;
pub use survey::{Found, Survey};
