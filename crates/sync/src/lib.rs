//! A daemon that keeps a cluster in step with a git repository.
