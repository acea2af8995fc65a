//! Whether a Kubernetes object is ready, and if not, why.
