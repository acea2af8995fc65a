//! A project file as a target, and the apps that leave it.

use std::{path::PathBuf, sync::Arc};

use moorline_project::{DEFAULT_INVENTORY_NAMESPACE, Error, KubeconfigSecret, Project, Spec};
use serde::{Deserialize, Serialize};

use super::{Kind, Target};
use crate::source::Snapshot;

/// The name of a project's target. No directory or app can have it.
pub(crate) const PROJECT: &str = "/project";

/// Where an app keeps its inventory. It is stored, under the keys that a project file has for it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Home {
    #[serde(rename = "inventoryNamespace")]
    pub(crate) namespace: String,
    /// The way to its cluster, if that is not the daemon's.
    #[serde(rename = "kubeconfigSecret", skip_serializing_if = "Option::is_none")]
    pub(crate) cluster: Option<KubeconfigSecret>,
}

pub(super) fn target(snapshot: &Snapshot, path: PathBuf) -> Result<Target, Error> {
    let project = Project::load_untrusted(snapshot.root(), &path)?;
    let home = |spec: &Spec| Home {
        namespace: spec.inventory_namespace.as_deref().unwrap_or(DEFAULT_INVENTORY_NAMESPACE).to_owned(),
        cluster: spec.kubeconfig_secret.clone(),
    };
    let (apps, homes) = project.apps().map(|(name, spec)| (Arc::from(name), home(spec))).unzip();
    Ok(Target { name: PROJECT.into(), path, kind: Kind::Project(apps, homes) })
}

impl Target {
    /// A target for each app of this project that a later version of it lacks.
    pub(crate) fn dropped_by(&self, later: &Self) -> Vec<Self> {
        let Kind::Project(apps, homes) = &self.kind else { return Vec::new() };
        let dropped = apps.iter().zip(homes).filter(|(app, _)| !later.apps().contains(app));
        dropped
            .map(|(app, home)| Self {
                name: Arc::clone(app),
                path: self.path.clone(),
                kind: Kind::Dropped(home.clone()),
            })
            .collect()
    }
}
