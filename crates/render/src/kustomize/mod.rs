//! Building a kustomization.

mod builtin;
mod program;
mod references;
mod remote;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

pub use moorline_kustomize::FILE_NAMES;
use moorline_kustomize::{ErrorKind, without_credentials};
use moorline_manifest::{Findings, Object, Problem};

pub(crate) use self::remote::Checkouts;
use crate::{
    context::Context,
    walk::exists,
    way::{self, Way},
};

/// The kustomization of a directory, if it has one.
pub(crate) fn file_in(directory: &Path) -> Option<PathBuf> {
    FILE_NAMES.iter().map(|name| directory.join(name)).find(|file| exists(file))
}

pub(crate) async fn build(context: &Arc<Context>, directory: &Path) -> Findings<Object> {
    let by_program = async || program::build(context, directory).await.unwrap_or_else(Findings::from);
    let (way, error) = match Way::chosen(context, "MOORLINE_KUSTOMIZE") {
        Err(problem) => return problem.into(),
        Ok(Way::Program) => return by_program().await,
        Ok(way) => match builtin::build(context, directory).await {
            Ok(found) => return found,
            Err(error) => (way, error),
        },
    };
    let reason = Problem::new(error.origin().clone(), error.message());
    if way == Way::Builtin || !matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::Syntax) {
        context.record_unknown();
        return reason.into();
    }
    way::fallen_back(context, "kustomize", directory, reason, by_program().await)
}
