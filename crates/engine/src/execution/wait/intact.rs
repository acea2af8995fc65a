//! Checking that what a run applied is still there, and still as it was applied.
//!
//! Readiness is of this run's change: an object that someone else has put back is ready for the wrong reason.

use moorline_manifest::ObjectId;
use moorline_plan::{Live, Member, fields::Overwrite, guard::Spared};
use serde_json::Value;

use super::Target;
use crate::{
    ApiError, Failure,
    cluster::{
        Scope,
        api::Detail,
        read::{Sought, read},
    },
    planning::{RunPlan, autoscalers},
};

pub(super) const DELETED: &str = "someone else deleted it";
pub(super) const MADE_ANEW: &str = "someone else deleted it and made it anew";
const WENT_BACK: &str = "it went back to an earlier state, as when etcd is restored";
const ANOTHER_WRITER: &str = "another writer";

/// Whether an object has failed by what someone else did to it, which is no fault of its manifest.
pub(crate) fn is_interference(failure: &Failure) -> bool {
    let why = failure.message.strip_prefix("failed: ").unwrap_or_default();
    [DELETED, WENT_BACK, ANOTHER_WRITER].iter().any(|start| why.starts_with(start))
}

/// Gives each target that has gone or was undone since it was written, with the reason.
pub(crate) async fn casualties<'t>(
    scope: Scope<'_>,
    plan: &RunPlan,
    targets: &[&'t Target],
) -> Result<Vec<(&'t ObjectId, String)>, ApiError> {
    let sought =
        targets.iter().map(|target| Sought { id: &target.id, resource: &target.resource, is_member: true });
    let mut reads = read(scope, &sought.collect::<Vec<_>>(), Detail::Metadata).await?;
    let mut casualties = Vec::new();
    for target in targets {
        let written = &target.live;
        let why = match reads.remove(&target.id).unwrap_or(Ok(None)) {
            Ok(Some(now)) if now.uid() != written.uid() => Some(MADE_ANEW.to_owned()),
            Ok(Some(now)) if now.is_terminating() => Some(DELETED.to_owned()),
            Ok(Some(now)) if is_older(&now, written) => Some(WENT_BACK.to_owned()),
            Ok(Some(now)) if now.fingerprint(scope.app) == written.fingerprint(scope.app) => None,
            Ok(Some(_)) => undoing(scope, plan, target, false).await?,
            Err(error) if !error.is_not_found() => Some(format!("it can no longer be read: {error}")),
            _ => Some(DELETED.to_owned()),
        };
        casualties.extend(why.map(|why| (&target.id, why)));
    }
    Ok(casualties)
}

/// Says who has undone what was applied, if anyone has. See [`Overwrite::all`] for `had_replicas`.
pub(super) async fn undoing(
    scope: Scope<'_>,
    plan: &RunPlan,
    target: &Target,
    had_replicas: bool,
) -> Result<Option<String>, ApiError> {
    let Some(desired) = plan.find(&target.id) else {
        return Ok(None);
    };
    let member = Member::applied(scope.app, desired, &target.live);
    // Flux's marks say that others may change it.
    if Spared::of(scope.app, desired, Some(&member), Some(&target.live)).is_some() {
        return Ok(None);
    }
    let Some(now) = scope.session.find::<Value>(&target.resource.get(&target.id)).await? else {
        return Ok(Some(DELETED.to_owned()));
    };
    for overwrite in Overwrite::all(scope.app, desired, &target.live, &now, had_replicas) {
        let writer = overwrite.manager.as_ref().map_or_else(String::new, |manager| format!(", {manager},"));
        let field = overwrite.field.trim_start_matches('.');
        match now["spec"]["replicas"].as_i64().filter(|_| overwrite.is_replicas()) {
            Some(count) if is_autoscaled(scope, plan, &target.id, count).await? => {}
            Some(0) if overwrite.manager.is_none() => {
                let how = "as `kubectl scale` does; the server does not record who scales to 0";
                return Ok(Some(format!("{ANOTHER_WRITER} scaled it to 0 during the run, {how}")));
            }
            Some(count) => {
                return Ok(Some(format!("{ANOTHER_WRITER}{writer} scaled it to {count} during the run")));
            }
            None => {
                return Ok(Some(format!(
                    "{ANOTHER_WRITER}{writer} changed {field} during the run; if that field is theirs to set, \
                     list it in the annotation moorline.dev/ignore-fields"
                )));
            }
        }
    }
    Ok(None)
}

/// Whether an autoscaler may have set this count. Only some go down to zero.
async fn is_autoscaled(
    scope: Scope<'_>,
    plan: &RunPlan,
    id: &ObjectId,
    count: i64,
) -> Result<bool, ApiError> {
    let may_set_it = |autoscaler: &Value| count > 0 || autoscalers::reaches_zero(autoscaler);
    if autoscalers::in_input(&plan.items, id).any(may_set_it) {
        return Ok(true);
    }
    match autoscalers::in_cluster(scope.session, id).await {
        Err(error) if error.ends_run() => Err(error),
        all => Ok(all.is_ok_and(|all| all.iter().any(may_set_it))),
    }
}

fn is_older(now: &Live, written: &Live) -> bool {
    let version = |live: &Live| live.metadata.resource_version.parse::<u64>().ok();
    version(now).zip(version(written)).is_some_and(|(now, written)| now < written)
}
