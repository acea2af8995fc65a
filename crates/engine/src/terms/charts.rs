//! What the charts of an input go on from, and what a run has to know of how they were rendered.

use std::fmt;

use moorline_manifest::Object;
use moorline_plan::{Digest, Members, Release};
use serde_json::Value;

use crate::{Error, Import};

/// Which write of which inventory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Version {
    pub(crate) uid: Option<String>,
    pub(crate) revision: u64,
}

impl Version {
    pub(crate) fn precedes(&self, other: &Self) -> bool {
        self.uid == other.uid && self.revision < other.revision
    }
}

/// What there was of an app before a render.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Past {
    /// How its charts were last rendered. Release 0.1.0 neither writes this nor keeps it.
    pub release: Option<Release>,
    /// Whether an install has gone through, by moorline or by the tool whose record is imported.
    pub is_installed: bool,
    /// Whether a rollback has put other objects in the place of those of [`release`](Self::release).
    pub is_rolled_back: bool,
    /// The Helm release that is imported, if the app has no state of its own yet.
    pub helm: Option<HelmRelease>,
    pub(crate) members: Members,
    pub(crate) hooks: Option<Digest>,
    pub(crate) version: Version,
}

impl Past {
    /// Whether the app's own inventory lists anything.
    pub fn has_members(&self) -> bool {
        !self.members.is_empty()
    }
}

/// A release as Helm has stored it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HelmRelease {
    /// The import that names it.
    pub import: Import,
    /// Its name.
    pub name: String,
    /// The namespace of its record.
    pub namespace: String,
    /// Its last revision.
    pub revision: u32,
    /// Whether that revision succeeded.
    pub is_deployed: bool,
    /// Its manifest, which has neither hooks nor `crds/`.
    pub objects: Vec<Object>,
}

/// How the charts of an input were rendered. The default is for an input without any.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Charts {
    /// The state to record.
    pub release: Option<Release>,
    /// Whether that is a new revision, for which hooks run. Without it they run when a manifest has changed.
    pub is_new: Option<bool>,
    /// Each as `NAME-VERSION`.
    pub versions: Vec<String>,
    /// What the charts have to say to their user after a change.
    pub notes: String,
    /// The `data` of the Secrets that they have read, and in the same form all that was decrypted. No event shows these values, wherever they are now.
    pub secrets: Vec<Value>,
    based_on: Option<Result<Version, Error>>,
}

impl Charts {
    /// For a render that went on from `past`. Its run ends with [`Error::Outdated`] if another gets in between.
    pub fn after(past: &Past) -> Self {
        Self { based_on: Some(Ok(past.version.clone())), ..Self::default() }
    }

    /// For a rollback, which leaves the release as it is. What is secret in `self` stays so.
    pub(crate) fn keeping(&self, release: Option<Release>, version: Version) -> Self {
        Self { release, secrets: self.secrets.clone(), based_on: Some(Ok(version)), ..Self::default() }
    }

    /// For a render whose past could not be read. Its run ends with `error`.
    pub fn unfounded(error: Error) -> Self {
        Self { based_on: Some(Err(error)), ..Self::default() }
    }

    /// The same render for later runs. That is right only while all that it has read from the cluster stays.
    #[must_use]
    pub fn repeated(&self) -> Self {
        Self { is_new: self.is_new.map(|_| false), notes: String::new(), based_on: None, ..self.clone() }
    }

    /// Fails unless the render can be used with this `version` of the inventory. A preview can use any.
    pub(crate) fn check(&self, version: Option<&Version>) -> Result<(), Error> {
        match self.based_on.clone().transpose()?.as_ref().zip(version) {
            Some((then, now)) if then != now => Err(Error::Outdated),
            _ => Ok(()),
        }
    }
}

/// Leaves out the notes and the Secrets.
impl fmt::Debug for Charts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Charts")
            .field("release", &self.release)
            .field("is_new", &self.is_new)
            .finish_non_exhaustive()
    }
}
