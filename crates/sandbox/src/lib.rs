//! A throwaway Kubernetes control plane on loopback.
//!
//! A [`Sandbox`] is a real etcd, kube-apiserver and kube-controller-manager, with a [simulated
//! node](node). It needs neither Docker nor root, and leaves nothing behind, even if the program that
//! started it is killed.
//!
//! ```no_run
//! # async fn example() -> Result<(), moorline_sandbox::Error> {
//! use moorline_sandbox::{Options, Sandbox};
//!
//! let sandbox = Sandbox::start(Options::default()).await?;
//! let client = sandbox.client();
//! let for_kubectl = sandbox.kubeconfig();
//! # Ok(())
//! # }
//! ```
//!
//! [`testing`] is the rig for tests, [`detached`] a sandbox that outlives its starter, and [`programs`]
//! fetches kubectl, kustomize and Helm.

mod access;
mod background;
mod control_plane;
pub mod detached;
mod error;
mod family;
pub mod node;
mod options;
mod pki;
pub mod programs;
mod sandbox;
pub mod testing;

pub use access::Access;
pub use error::Error;
pub use options::Options;
pub use programs::{KubeVersion, Progress};
pub use sandbox::Sandbox;
