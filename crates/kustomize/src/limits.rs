//! Bounds on what a small input can grow into. Each has a row in `docs/limits.md`.

/// Bytes of one file, or of one value that replacements or vars build.
pub(crate) const BYTES: usize = 64 << 20;
/// Levels of maps and lists in a document, and steps in a field path.
pub(crate) const DEPTH: usize = 200;
/// Values that aliases add to one file, or that copies add to one object.
pub(crate) const COPIED_VALUES: usize = 1_000_000;
/// Kustomizations inside one another.
pub(crate) const LAYERS: usize = 64;
/// Kustomizations that one build visits, counting each use of a shared base.
pub(crate) const KUSTOMIZATIONS: usize = 20_000;
/// Objects that one build reads, counting each use of a shared base.
pub(crate) const OBJECTS: usize = 500_000;
