//! A chart's files, from a directory or an archive.

use std::{io::Read, path::Path};

use moorline_helm::{Files, Ignore};

use super::{Failure, legacy};
use crate::{context::Context, walk};

/// More than its rules can take.
const MAX_IGNORE_BYTES: u64 = 2 << 20;

pub(super) fn files(context: &Context, path: &Path) -> Result<Files, Failure> {
    let mut files = match path.is_dir() {
        true => of_directory(context, path)?,
        false => Files::unpack(context.origin(path), context.open(path)?)?,
    };
    legacy::repair(&mut files);
    Ok(files)
}

fn of_directory(context: &Context, directory: &Path) -> Result<Files, Failure> {
    let rules = directory.join(Ignore::FILE_NAME);
    let mut bytes = Vec::new();
    if walk::exists(&rules) {
        context
            .open(&rules)?
            .take(MAX_IGNORE_BYTES)
            .read_to_end(&mut bytes)
            .map_err(|it| context.unreadable(&rules, &it))?;
    }
    // To Helm it is bytes, so a comment may be in any encoding.
    let ignore = Ignore::parse(&String::from_utf8_lossy(&bytes), &context.origin(&rules))?;
    let within = |path: &Path| path.strip_prefix(directory).unwrap_or(path).to_string_lossy().into_owned();

    let mut files = Files::new(context.origin(directory));
    for path in walk::files_except(context, directory, |path, is_directory| {
        ignore.ignores(&within(path), is_directory)
    })? {
        // Ciphertext would be taken for values, or copied into an object.
        if path.ends_with("values.yaml") {
            context.inspect(&path)?;
        }
        // The walk has checked each link.
        let file = std::fs::File::open(&path).map_err(|error| context.unreadable(&path, &error))?;
        files.add(&within(&path), file)?;
    }
    Ok(files)
}
