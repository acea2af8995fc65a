//! What a run would change, in which order, and what guards against it.
//!
//! Everything here is a pure function of manifests, an inventory and what was read from a cluster.
//! `moorline-engine` does the reading and the writing.

pub mod annotations;
mod app;
mod change;
mod conceal;
pub mod crd;
mod desired;
mod diff;
mod digest;
pub mod fields;
#[cfg(test)]
mod fixtures;
pub mod guard;
#[cfg(test)]
mod histories;
mod hook;
pub mod kinds;
mod live;
mod member;
pub mod order;
mod owner;
mod problem;
mod redact;
mod release;
pub mod schema;
mod siblings;

pub use app::{APP_LABEL, App, InvalidApp};
pub use change::{Action, Need};
pub use conceal::Concealer;
pub use desired::{Desired, GENERATED_FIELDS, MADE_FROM, digest_of};
pub use diff::{Diff, FieldChange};
pub use digest::Digest;
pub use hook::{HOOK_RUN, Hook, Phase};
pub use live::{Live, Metadata, OwnerReference};
pub use member::{Member, Members};
pub use owner::{Owner, Tool};
pub use problem::Problem;
pub use redact::Redactor;
pub use release::Release;
pub use siblings::Siblings;
