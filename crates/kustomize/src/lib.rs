//! Kustomize in process.
