//! What a render gives.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use moorline_manifest::{Object, ObjectId, Pin, Problem, Problems};

use crate::Remarks;

/// The whole input of an app.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rendered {
    /// The objects, in the order of their sources, and by file name within a directory.
    pub objects: Vec<Object>,
    /// What the user should hear of, such as a conversion or a hook that was left out.
    pub notices: Vec<Problem>,
    /// What the sources have but no run is to apply, such as a chart's tests.
    pub left_out: Vec<ObjectId>,
    /// What the charts have to tell.
    pub charts: Remarks,
    /// What each remote source has turned out to be.
    pub pins: Vec<Pin>,
    /// What the result depends on.
    pub inputs: Inputs,
}

/// The files that decide the outcome of a render.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Inputs {
    /// Absolute paths, some of which may not exist. A directory stands for all that is in it.
    pub paths: BTreeSet<PathBuf>,
    /// Whether more may matter, as with a remote base or a Jinja template.
    pub incomplete: bool,
}

/// Why a render gave no objects. It never gives only some.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input cannot be used.
    #[error("{problems}")]
    Input {
        /// Every reason that was found.
        problems: Problems,
        /// What was read on the way.
        inputs: Inputs,
    },
    /// The [`Cluster`](crate::Cluster) gave no answer.
    #[error("cannot learn the cluster's version and APIs: {0}")]
    Cluster(Arc<dyn std::error::Error + Send + Sync>),
    /// It did not give an object that a chart depends on.
    #[error("{0}")]
    Read(Arc<dyn std::error::Error + Send + Sync>),
}
