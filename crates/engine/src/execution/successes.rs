//! Recording that Jobs have succeeded, also in a run that is out of time, stopped or superseded.
//!
//! A Job with a time to live vanishes, and the next run would start it again unless the inventory says that it ran.

use std::sync::Arc;

use moorline_manifest::Object;
use moorline_status::Readiness;
use tokio::sync::mpsc;

use super::{
    keeper::RECORDING_TIME,
    stage::Stage,
    wait::{self, Target},
};
use crate::{
    cluster::{Scope, Session},
    planning::Item,
    record::inventory::Inventory,
};

/// Whether the manifest is of a Job that is cleared away after it ends.
pub(super) fn is_fleeting(manifest: &Object) -> bool {
    manifest.id().type_parts() == ("batch", "Job")
        && !manifest.value()["spec"]["ttlSecondsAfterFinished"].is_null()
}

/// Records each Job that is `seen` to succeed, and gives the inventory as it was last written.
pub(super) async fn record(
    session: &Session,
    planned: &Inventory,
    mut seen: mpsc::UnboundedReceiver<Target>,
) -> Option<Inventory> {
    let (mut recorded, mut jobs) = (None, Vec::new());
    while seen.recv_many(&mut jobs, usize::MAX).await > 0 {
        if let Some(amended) =
            Box::pin(store(session, recorded.take().unwrap_or_else(|| planned.clone()), &jobs)).await
        {
            recorded = Some(amended);
            jobs.clear();
        }
    }
    recorded
}

/// Records the success of `jobs`, whichever run's plan the inventory states. Gives it as it then is.
pub(super) async fn store(session: &Session, inventory: Inventory, jobs: &[Target]) -> Option<Inventory> {
    if jobs.is_empty() {
        return None;
    }
    let amended = inventory.amend(&session.urgent(RECORDING_TIME), |stored| mark(jobs, stored)).await;
    let warn = |error| {
        for job in jobs {
            session.warn(format!("{} may run again, since its success was not recorded: {error}", job.id));
        }
    };
    amended.map_err(warn).ok()
}

/// Gives whether any of it is news.
pub(super) fn mark(jobs: &[Target], inventory: &mut Inventory) -> bool {
    let mut is_news = false;
    for job in jobs {
        let member =
            inventory.members.get_mut(&job.id).filter(|member| member.uid.as_deref() == Some(job.live.uid()));
        is_news |= member.is_some_and(|member| !std::mem::replace(&mut member.succeeded, true));
    }
    is_news
}

/// For a run that ends before its wait: notes each such Job that it wrote, and that has succeeded by now.
pub(super) async fn note_so_far(Stage { scope, plan, outcome, .. }: Stage<'_>) {
    let jobs: Vec<_> = {
        let outcome = outcome.lock();
        let job = |(&index, reply)| {
            let item: &Item = &plan.items[index];
            let (id, resource) = (item.id().clone(), Arc::clone(&item.of_type.resource));
            let is_open = is_fleeting(item.desired.object()) && !outcome.has_succeeded(&id);
            is_open.then(|| Target { id, resource, live: Arc::clone(reply) })
        };
        outcome.replies.0.iter().filter_map(job).collect()
    };
    if jobs.is_empty() {
        return;
    }
    let session = scope.session.urgent(RECORDING_TIME);
    let observed = wait::look(Scope { session: &session, ..scope }, &jobs, &[]).await.unwrap_or_default();
    let ready = jobs.into_iter().zip(observed).filter(|(_, job)| job.readiness == Readiness::Ready);
    outcome.lock().succeeded.extend(ready.map(|(job, _)| job));
}
