//! Building a kustomization.

mod builtin;
mod program;
mod references;
mod remote;

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    sync::Arc,
};

pub use moorline_kustomize::FILE_NAMES;
use moorline_kustomize::{Builder, ErrorKind, without_credentials};
use moorline_manifest::{Findings, Object, Origin, Problem};

pub(crate) use self::remote::Checkouts;
use crate::{context::Context, walk::exists};

const WAY: &str = "MOORLINE_KUSTOMIZE";

/// The kustomization of a directory, if it has one.
pub(crate) fn file_in(directory: &Path) -> Option<PathBuf> {
    FILE_NAMES.iter().map(|name| directory.join(name)).find(|file| exists(file))
}

/// The files of kustomizations, read and parsed once for all renders that share a clone of this.
/// Share it only while those files cannot change, as within one run or one commit.
#[derive(Clone, Default)]
pub struct Bases(Arc<Builder>);

impl Bases {
    fn builder(&self) -> &Builder {
        &self.0
    }
}

/// Who builds.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    /// The built-in builder, and the program for what that does not know.
    Either,
    Builtin,
    Program,
}

impl Way {
    fn chosen(context: &Context) -> Result<Self, Problem> {
        let value = context.options.env.get(OsStr::new(WAY)).cloned().or_else(|| std::env::var_os(WAY));
        match &*value.unwrap_or_default().to_string_lossy() {
            "" => Ok(Self::Either),
            "builtin" => Ok(Self::Builtin),
            "program" => Ok(Self::Program),
            other => Err(Problem::new(
                Origin::new(WAY),
                format_args!("has to be builtin or program, not {other:?}"),
            )),
        }
    }
}

pub(crate) async fn build(context: &Arc<Context>, directory: &Path) -> Findings<Object> {
    let by_program = async || program::build(context, directory).await.unwrap_or_else(Findings::from);
    let (way, error) = match Way::chosen(context) {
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
    let mut found = by_program().await;
    if found.errors.is_empty() {
        let notice =
            format!("{}, so the kustomize program built {}", reason.message, context.origin(directory));
        found.notices.insert(0, Problem::new(reason.origin, notice));
    } else {
        found.errors.insert(0, reason);
    }
    found
}
