//! What a caller can decide about a sandbox.

use serde::{Deserialize, Serialize};

use crate::programs::Store;
use crate::{KubeVersion, Progress};

/// What a sandbox runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[must_use]
pub struct Options {
    pub(crate) version: KubeVersion,
    pub(crate) controllers: bool,
    pub(crate) webhooks: bool,
    pub(crate) store: Store,
}

impl Default for Options {
    fn default() -> Self {
        Self { version: KubeVersion::default(), controllers: true, webhooks: false, store: Store::from_env() }
    }
}

impl Options {
    /// Chooses the Kubernetes version.
    pub fn version(self, version: KubeVersion) -> Self {
        Self { version, ..self }
    }

    /// Whether the controller manager and the simulated node run. They do by default.
    ///
    /// Without them nothing changes by itself: no workload becomes ready, and no Namespace goes away.
    pub fn controllers(self, controllers: bool) -> Self {
        Self { controllers, ..self }
    }

    /// Whether the API server calls admission webhooks. By default it does not, since no Pod really runs.
    pub fn webhooks(self, webhooks: bool) -> Self {
        Self { webhooks, ..self }
    }

    /// Where the programs come from, in place of [`Store::from_env`].
    pub fn store(self, store: Store) -> Self {
        Self { store, ..self }
    }

    /// Reports downloads, which happen on the first start only.
    pub fn on_progress(self, report: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { store: self.store.on_progress(report), ..self }
    }
}
