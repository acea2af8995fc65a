//! An app's revisions. `docs/history.md` describes the format, and released versions stay readable.
//!
//! The inventory has their [`Trail`]. Each revision is a Secret with the manifests that are new in it, and refers to
//! earlier ones for the rest. What is secret is only in companions, which are in their objects' namespaces.

mod bundle;
mod edition;
mod pack;
mod shelf;
#[cfg(test)]
mod tests;
mod trail;

pub(crate) use edition::Edition;
pub(crate) use pack::Header;
pub(crate) use shelf::{Opened, Shelf};
pub(crate) use trail::{Entry, Rejection, Storage, Trail};
