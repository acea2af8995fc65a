//! Whether a Kubernetes object is ready, and if not, why.
//!
//! [`Rules::judge`] looks at one live object. What it cannot tell from the object alone, it is told:
//! [`Rules::learn`] takes the object's CRD or StorageClass, and [`Parts`] finds the Pod or Machine that
//! holds a rollout up. Nothing here does I/O or reads a clock.

mod builtin;
mod custom;
mod expression;
mod machine;
mod parts;
mod pod;
mod readiness;
mod rule;
mod rules;
mod signal;
mod view;
mod workload;

pub use builtin::{has_builtin_controller, is_builtin};
pub use parts::{Parts, Trouble};
pub use readiness::Readiness;
pub use rule::{FAILED_WHEN, InvalidRule, READY_WHEN, Rule};
pub use rules::Rules;
