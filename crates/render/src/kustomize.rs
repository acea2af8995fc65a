//! Building a kustomization.

mod program;
mod references;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use moorline_manifest::{Findings, Object};

use crate::{context::Context, walk::exists};

pub(crate) const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// The kustomization of a directory, if it has one.
pub(crate) fn file_in(directory: &Path) -> Option<PathBuf> {
    FILE_NAMES.iter().map(|name| directory.join(name)).find(|file| exists(file))
}

pub(crate) async fn build(context: &Arc<Context>, directory: &Path) -> Findings<Object> {
    program::build(context, directory).await.unwrap_or_else(Findings::from)
}
