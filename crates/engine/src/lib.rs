//! Apply, await and prune a set of Kubernetes objects.
