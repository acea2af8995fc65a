//! Crossplane template stacks, without Crossplane.
//!
//! A stack is a CRD and a directory of templates. Each object of that CRD, a *claim*, is rendered into
//! *children*, which `moorline-engine` applies, awaits and prunes as one app.
//!
//! A [`Package`] is a stack as it is published, and an [`Installation`] puts it in a cluster. A [`Stack`]
//! renders claims, and the [`Controller`] does so for every claim of every installed stack.
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! use std::path::Path;
//!
//! use moorline_stacks::{Package, Stack, Templates};
//!
//! let root = Path::new("examples/stack");
//! let package = Package::read(root)?;
//! let templates = Templates::from_directory(package.definition(), root)?;
//! let stack = Stack::new(package.definition().clone(), &templates)?;
//! for claim in package.read_claims(&root.join("claim.yaml"), "default")? {
//!     let children = stack.children(&claim, &Default::default()).await?;
//!     children.objects.iter().for_each(|child| println!("{}", child.id()));
//! }
//! # Ok(())
//! # }
//! ```

mod controller;
mod definition;
#[cfg(test)]
mod fixtures;
mod install;
mod package;
mod patchers;
mod permissions;
mod source;
mod stack;
mod types;

pub use controller::{Controller, ControllerError, Settings};
pub use definition::Definition;
pub use install::{InstallError, Installation};
pub use package::Package;
pub use source::{Images, SourceError, Templates};
pub use stack::{Children, RenderError, Stack};

/// The SHA-256 of some bytes, in hexadecimal.
fn sha256(bytes: impl AsRef<[u8]>) -> String {
    data_encoding::HEXLOWER.encode(ring::digest::digest(&ring::digest::SHA256, bytes.as_ref()).as_ref())
}
