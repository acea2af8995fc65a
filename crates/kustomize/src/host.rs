//! What a build needs from the program around it.

use std::path::{Path, PathBuf};

use moorline_manifest::Document;

use crate::{Chart, Repository};

/// Decides what a build may read, and gets remote bases for it. By default it may read any local file,
/// and nothing remote. An error is a reason, in words for the user.
pub trait Host {
    /// The directory, free of symbolic links, that no local base or file may lead out of. Origins
    /// start from it.
    fn root(&self) -> Option<&Path> {
        None
    }

    /// Sees the content of each file before it is used, and may refuse it.
    fn inspect(&self, _content: &[u8]) -> Result<(), String> {
        Ok(())
    }

    /// Is asked between the steps of a build, and may end it. Nothing else bounds its time.
    fn proceed(&self) -> Result<(), String> {
        Ok(())
    }

    /// A directory that holds the repository's files, and stays as it is while the builder lives.
    fn checkout(&self, _repository: &Repository) -> Result<PathBuf, String> {
        Err("remote bases are switched off".into())
    }

    /// What `helm template` makes of an entry of `helmCharts`. Nothing if the host renders no charts.
    fn inflate(&self, _chart: &Chart) -> Option<Result<Vec<Document>, String>> {
        None
    }
}

/// The host that does nothing.
pub(crate) struct Local;

impl Host for Local {}
