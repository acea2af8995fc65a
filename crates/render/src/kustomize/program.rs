//! Building with the `kustomize` program, or with the copy of it inside kubectl.

use std::{path::Path, sync::Arc};

use moorline_manifest::{Findings, Object, Problem, Problems};

use super::{file_in, references, without_credentials};
use crate::{context::Context, pipeline::blocking, program};

const MISSING: &str = "building this needs the kustomize or kubectl program, and neither is on PATH; \
    install one from https://kubectl.docs.kubernetes.io/installation/";

pub(super) async fn build(context: &Arc<Context>, directory: &Path) -> Result<Findings<Object>, Problems> {
    let origin = context.origin(&file_in(directory).unwrap_or_else(|| directory.to_owned()));
    let (shared, top) = (Arc::clone(context), directory.to_owned());
    blocking(move || references::follow(&shared, &top)).await?;

    let (mut command, verb) = [("kustomize", "build"), ("kubectl", "kustomize")]
        .into_iter()
        .find_map(|(name, verb)| Some((program::command(context, name)?, verb)))
        .ok_or_else(|| Problem::new(origin.clone(), MISSING))?;
    // A directory's name is never an argument, where it could pass for a flag or a URL.
    command.current_dir(directory).args([verb, "."]);
    let printed = program::run(context, command, &origin, without_credentials).await?;

    context.decryptor.suspect();
    let reader = context.reader().map_lines(|_| None);
    let mut found = blocking(move || reader.objects(printed.text, &origin)).await;
    found.notices.extend(printed.warnings);
    Ok(found)
}
