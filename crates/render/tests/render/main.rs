//! Rendering through the public API, with the real kubectl, kustomize and Helm.
#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers of tests")]

mod canary;
mod confined;
mod files;
mod helm;
mod helm_choice;
mod kubectl;
mod kustomize_builtin;
mod kustomize_program;
mod kustomize_remote;
mod limits;
mod process;
mod support;
mod template_limits;
