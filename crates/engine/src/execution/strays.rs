//! Tracking again what a run made while its intent was lost.
//!
//! When etcd is restored, the inventory goes back to a time before the run. A write that arrives after that
//! makes an object which nothing records, and which no later run would prune.

use std::time::Duration;

use moorline_plan::{APP_LABEL, App, Live, Member};

use crate::{
    Error,
    cluster::{
        Scope,
        api::Detail,
        read::{Sought, read},
    },
    planning::RunPlan,
    record::inventory::Inventory,
    terms::{Doing, charts::Version},
};

/// Long enough to outlast the lock of a run that the restore has brought back.
const TIME: Duration = Duration::from_secs(60);

/// For a run that has found its intent gone, which it recorded in `version`: makes members of the objects that
/// it sent and the inventory lacks, and gives the error with which the run ends.
pub(crate) async fn track(scope: Scope<'_>, plan: &RunPlan, version: &Version) -> Error {
    let session = scope.session.extended(TIME);
    match has_gone_back(Scope { session: &session, ..scope }, plan, version).await {
        Ok(true) => Error::Restored,
        Ok(false) => Error::Superseded,
        Err(error) => {
            session.warn(format!("cannot make sure that all that this run made is tracked: {error}"));
            Error::Superseded
        }
    }
}

async fn has_gone_back(scope: Scope<'_>, plan: &RunPlan, version: &Version) -> Result<bool, Error> {
    let Scope { session, app, options } = scope;
    let mut inventory = Inventory::load(session, app).await?;
    let is_older = inventory.version().precedes(version);
    let sent = plan.to_write().into_iter().map(|index| Sought {
        id: plan.items[index].id(),
        resource: &plan.items[index].of_type.resource,
        is_member: true,
    });
    let mut strays: Vec<_> = sent.filter(|sought| !inventory.members.contains_key(sought.id)).collect();
    // After a restore, a write may still be on its way. Otherwise a later run may have pruned them by right.
    if !is_older {
        let reads = read(scope, &strays, Detail::Metadata).await.doing("read the app's objects")?;
        strays.retain(|stray| matches!(reads.get(stray.id), Some(Ok(Some(live))) if is_the_apps(app, live)));
    }
    if strays.is_empty() {
        if !inventory.exists() {
            session.warn(
                "the inventory is gone: the app was deleted, or the cluster was restored from a backup",
            );
        }
        return Ok(is_older);
    }
    if !inventory.exists() {
        inventory.state.namespace.clone_from(&options.namespace);
    }
    let add = |stored: &mut Inventory| {
        for stray in &strays {
            stored.members.entry(stray.id.clone()).or_default();
        }
        true
    };
    inventory.amend(session, add).await.map(|_| true)
}

fn is_the_apps(app: &App, live: &Live) -> bool {
    live.label(APP_LABEL) == Some(app.label()) && Member::default().is(app, live) && !live.is_terminating()
}
