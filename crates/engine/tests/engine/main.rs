//! The engine against a real API server.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "helpers of tests may panic too")]

mod apply;
mod connect;
mod crds;
mod drift;
mod moving_in;
mod readiness;
mod support;
mod validation;
