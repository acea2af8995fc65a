//! The real Helm, in both versions, is the judge of these tests.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod archives;
mod charts;
mod errors;
mod functions;
mod generated;
mod judge;
mod limits;
mod values;
