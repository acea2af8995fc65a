//! The order in which objects are applied, and the order in which they are pruned.

mod depends_on;
mod graph;
mod implicit;
mod stages;

pub use depends_on::{DEPENDS_ON, dependency};
pub use graph::{Edge, Graph};
pub use implicit::defined_kind;
pub use stages::prune_stages;
