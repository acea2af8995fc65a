//! What a run would change, in which order, and what guards against it.

pub mod crd;
pub mod schema;
