//! Crossplane template stacks, without Crossplane.
//!
//! A stack is a CRD and a directory of templates. Each object of that CRD, a *claim*, is rendered into
//! *children*, which `moorline-engine` applies, awaits and prunes as one app.
//!
//! A [`Package`] is a stack as it is published, and an [`Installation`] puts it in a cluster. A [`Stack`]
//! renders claims, and the [`Controller`] does so for every claim of every installed stack.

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

/// An error with its causes, each said once.
fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string);
    causes.fold(
        error.to_string(),
        |said, cause| if said.contains(&cause) { said } else { format!("{said}: {cause}") },
    )
}

/// The SHA-256 of some bytes, in hexadecimal.
fn sha256(bytes: impl AsRef<[u8]>) -> String {
    data_encoding::HEXLOWER.encode(ring::digest::digest(&ring::digest::SHA256, bytes.as_ref()).as_ref())
}
