//! A controller for Crossplane template stacks.
