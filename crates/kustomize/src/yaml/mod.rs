//! YAML as kustomize holds it.
//!
//! Kustomize edits the text of scalars, and decides their type only when it prints. So a JSON value
//! is too little: a number patched over a quoted string comes out as a string.

mod json;
mod link;
mod node;
mod parse;
mod scalar;

pub(crate) use link::Link;
pub(crate) use node::{Data, Entry, Node, Spot, Style, pointer_keys};
pub(crate) use parse::{documents, settings};
pub(crate) use scalar::{Tag, needs_quotes};
