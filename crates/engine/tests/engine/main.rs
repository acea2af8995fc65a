//! The engine against a real API server.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "helpers of tests may panic too")]

mod apply;
mod census;
mod connect;
mod crds;
mod drift;
mod faults;
mod fields;
mod gitops;
mod guards;
mod history;
mod hooks;
mod layers;
mod marks;
mod moving_in;
mod past_jobs;
mod preview;
mod prune;
mod races;
mod readiness;
mod replace;
mod restores;
mod support;
mod tenants;
mod validation;
mod vigils;
mod waves;
