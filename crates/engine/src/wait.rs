//! Waiting until objects are ready, or gone.

use std::sync::Arc;

use moorline_manifest::ObjectId;
use moorline_plan::Live;
use moorline_status::Readiness;
use serde_json::Value;

use crate::{ApiError, discovery::Resource, run::Scope};

/// An object to wait for.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub(crate) id: ObjectId,
    pub(crate) resource: Arc<Resource>,
    /// Its metadata, from the reply to our write or else from the plan's read. No older state counts,
    /// and a watch from this `resourceVersion` shows how a Job ended that has vanished since.
    pub(crate) live: Arc<Live>,
}

/// How a target stood when the wait ended.
#[derive(Clone, Debug)]
pub(crate) struct Observed {
    pub(crate) readiness: Readiness,
    /// It is a Job that ran to success, and not one that is only suspended.
    pub(crate) succeeded: bool,
}

/// Waits until every target is ready or accepted, one has failed, or the time is up.
///
/// Gives one observation for each target, in order; running out of time is no error, and leaves some
/// pending. Emits `Event::Readiness` for each target once, and again when it changes. `crds` are the
/// input's CustomResourceDefinitions. A run may have several such waits under way, each for one target.
pub(crate) async fn until_ready(
    scope: Scope<'_>,
    targets: &[Target],
    crds: &[&Value],
) -> Result<Vec<Observed>, ApiError> {
    look(scope, targets, crds).await
}

/// As [`until_ready`], but looks only once.
pub(crate) async fn look(
    _scope: Scope<'_>,
    _targets: &[Target],
    _crds: &[&Value],
) -> Result<Vec<Observed>, ApiError> {
    Err(ApiError::Client("readiness is not built in".to_owned()))
}

/// Waits until each target's UID is gone, or the time is up. Not every target carries the app's label.
///
/// Gives, for each target in order, nothing if it is gone and else what holds it, such as its finalizers.
pub(crate) async fn until_gone(
    _scope: Scope<'_>,
    _targets: &[Target],
) -> Result<Vec<Option<String>>, ApiError> {
    Err(ApiError::Client("waiting for deletions is not built in".to_owned()))
}
