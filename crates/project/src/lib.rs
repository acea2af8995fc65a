//! Several apps as one change.
