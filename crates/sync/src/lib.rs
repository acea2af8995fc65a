//! A daemon that keeps a cluster in step with a git repository.
//!
//! Make [`Settings`], [bind](Daemon::bind) a [`Daemon`] and [run](Daemon::run) it.
//!
//! A commit travels one way: `source` turns it into a snapshot, `layout` divides that into targets,
//! `schedule` picks those whose inputs changed, and `run` hands each to the engine. What they learn goes
//! into `store`, from which `web` serves the page and the metrics.

mod daemon;
mod error;
mod heal;
mod identity;
mod layout;
mod leftovers;
mod metrics;
mod replicas;
mod run;
mod schedule;
mod settings;
mod source;
mod ssh;
mod status;
mod store;
mod waybill;
mod web;

pub use daemon::Daemon;
pub use error::Error;
pub use layout::{InvalidKind, parse_bool, parse_kind};
pub use settings::{Identity, Layout, Replicas, Settings, Source, Ssh, Web};
