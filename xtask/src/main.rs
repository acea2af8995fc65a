//! Benchmarks, conformance runs and packaging.

fn main() {}
