//! The builder, by itself and beside the real `kustomize` program.

#![allow(clippy::unwrap_used, clippy::panic, clippy::print_stderr, reason = "helpers of tests")]

mod cases;
mod limits;
mod origins;
mod random;
mod saved;
mod tree;
