//! Bounds on what a small input can grow into. Each has a row in `docs/limits.md`.

use std::cell::Cell;

use crate::{
    error::{Error, Result},
    yaml::Spot,
};

/// Bytes of one file, of what its aliases stand for, of what copies build in one object, and of what is [`Written`].
pub(crate) const BYTES: usize = 64 << 20;
/// Levels of maps and lists in a document, and steps in a field path.
pub(crate) const DEPTH: usize = 200;
/// Roughly the bytes of memory that the files and objects of one build take.
pub(crate) const WEIGHT: usize = 1 << 30;
/// Kustomizations inside one another.
pub(crate) const LAYERS: usize = 64;
/// Kustomizations that one build visits, counting each use of a shared base.
pub(crate) const KUSTOMIZATIONS: usize = 20_000;

pub(crate) fn check_weight(weight: usize, at: &Spot) -> Result<()> {
    if weight > WEIGHT {
        let message =
            format!("the build grows past the limit of {} MiB of memory; split the app", WEIGHT >> 20);
        return Err(Error::limit(at, message));
    }
    Ok(())
}

pub(crate) fn too_deep(at: &Spot) -> Error {
    Error::limit(at, format!("this is nested past the limit of {DEPTH} levels; flatten it"))
}

/// Counts the text that one step writes. An object is weighed only afterwards, which is too late if the
/// step puts a long text into each of many fields.
#[derive(Default)]
pub(crate) struct Written(Cell<usize>);

impl Written {
    /// Roughly the memory of a field, apart from its text.
    const FIELD: usize = 64;

    /// Counts one field with a text of `bytes`, which the setting `at` asks for.
    pub(crate) fn add(&self, bytes: usize, at: &Spot) -> Result<()> {
        self.0.update(|total| total + Self::FIELD + bytes);
        if self.0.get() > BYTES {
            let message =
                format!("this writes past the limit of {} MiB; use shorter or fewer values", BYTES >> 20);
            return Err(Error::limit(at, message));
        }
        Ok(())
    }
}
