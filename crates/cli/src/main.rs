//! Make a Kubernetes cluster match a set of manifests: render, plan, apply, wait, prune.

fn main() {}
