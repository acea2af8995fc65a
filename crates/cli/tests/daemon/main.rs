//! `moorline sync` as a real process, with real git repositories and a real API server.

#![cfg(test)]

mod browser;
mod compatibility;
mod gitops;
mod history;
mod identity;
mod limits;
mod notifications;
mod orders;
mod project;
#[path = "../../../fetch/tests/fixtures/registry.rs"]
mod registry;
mod replicas;
mod restarts;
mod rig;
mod safety;
mod scheduling;
mod sign_in;
mod sources;
mod ssh;
mod targets;
mod truth;
mod waybills;
mod web;
