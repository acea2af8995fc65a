//! Whether kustomize or Helm runs in process or as a program.

use std::{ffi::OsStr, path::Path};

use moorline_manifest::{Findings, Object, Origin, Problem};

use crate::context::Context;

/// Who builds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Way {
    /// What is built in, and the program for what that does not know.
    Either,
    Builtin,
    Program,
}

impl Way {
    /// As the environment `variable` has it.
    pub(crate) fn chosen(context: &Context, variable: &str) -> Result<Self, Problem> {
        let value =
            context.options.env.get(OsStr::new(variable)).cloned().or_else(|| std::env::var_os(variable));
        match &*value.unwrap_or_default().to_string_lossy() {
            "" => Ok(Self::Either),
            "builtin" => Ok(Self::Builtin),
            "program" => Ok(Self::Program),
            other => Err(Problem::new(
                Origin::new(variable),
                format_args!("has to be builtin or program, not {other:?}"),
            )),
        }
    }
}

/// What a program has made of `source`, headed by the reason why it was asked.
pub(crate) fn fallen_back(
    context: &Context,
    program: &str,
    source: &Path,
    reason: Problem,
    mut found: Findings<Object>,
) -> Findings<Object> {
    if found.errors.is_empty() {
        let notice = format!("{}, so the {program} program built {}", reason.message, context.origin(source));
        found.notices.insert(0, Problem::new(reason.origin, notice));
    } else {
        found.errors.insert(0, reason);
    }
    found
}
