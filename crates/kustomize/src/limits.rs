//! Bounds on what a small input can grow into. Each has a row in `docs/limits.md`.

use crate::{
    error::{Error, Result},
    yaml::Spot,
};

/// Bytes of one file, of what its aliases stand for, and of what copies build in one object.
pub(crate) const BYTES: usize = 64 << 20;
/// Levels of maps and lists in a document, and steps in a field path.
pub(crate) const DEPTH: usize = 200;
/// Roughly the bytes of memory that the objects of one build take.
pub(crate) const WEIGHT: usize = 1 << 30;
/// Kustomizations inside one another.
pub(crate) const LAYERS: usize = 64;
/// Kustomizations that one build visits, counting each use of a shared base.
pub(crate) const KUSTOMIZATIONS: usize = 20_000;

pub(crate) fn check_weight(weight: usize, at: &Spot) -> Result<()> {
    if weight > WEIGHT {
        return Err(Error::invalid(
            at,
            format!("the objects grow past the limit of {} MiB of memory", WEIGHT >> 20),
        ));
    }
    Ok(())
}
