//! Waiting, without the lock, until the whole input is ready or a later run takes over.

use std::{sync::Arc, time::Duration};

use moorline_manifest::ObjectId;
use moorline_plan::Action;
use moorline_status::Readiness;
use tokio::time::sleep;

use crate::{
    Error, Event, Failure,
    error::Doing,
    input::Input,
    inventory::Inventory,
    planning::Draft,
    run::Scope,
    session::Session,
    wait::{self, Target},
};

const FIRST_POLL: Duration = Duration::from_secs(1);
const LONGEST_POLL: Duration = Duration::from_secs(5);
/// The time for one look at the inventory, which may come after the run's own has run out.
const LOOK_TIME: Duration = Duration::from_secs(5);

/// Waits for every object but hooks. Adds to `succeeded` the Jobs whose success is to be recorded.
pub(crate) async fn until_ready(
    scope: Scope<'_>,
    input: &Input,
    draft: &Draft,
    inventory: &Inventory,
    has_written: bool,
    succeeded: &mut Vec<ObjectId>,
) -> Result<(), Error> {
    let session = scope.session;
    let (mut objects, mut targets) = (Vec::new(), Vec::new());
    for ((desired, of_type), item) in input
        .desired
        .iter()
        .zip(&input.types)
        .zip(&draft.items)
        .filter(|((desired, _), _)| desired.hook().is_none())
    {
        let id = desired.id().clone();
        match item
            .live
            .as_ref()
            .filter(|_| !inventory.members.get(&id).is_some_and(|member| member.succeeded))
        {
            Some(live) => {
                objects.push(desired.object());
                targets.push(Target { id, resource: Arc::clone(&of_type.resource), live: Arc::clone(live) });
            }
            None => session.emit(Event::Readiness { object: id, readiness: Readiness::Ready }),
        }
    }
    let crds = input.crds();
    let observed = tokio::select! {
        observed = wait::until_ready(scope, &targets, &crds) => observed.doing("wait for the app's objects")?,
        () = until_superseded(session, inventory) => return Err(Error::Superseded),
    };
    if is_superseded(session, inventory).await {
        return Err(Error::Superseded);
    }

    // A run that changed nothing writes only for a Job that is going to vanish.
    let done =
        objects.iter().zip(&observed).filter(|(_, observed)| observed.succeeded).map(|(object, _)| object);
    let done = done.filter(|job| has_written || !job.value()["spec"]["ttlSecondsAfterFinished"].is_null());
    succeeded.extend(done.map(|job| job.id().clone()));

    // What is still pending when another object fails has not had its time.
    let has_failed = |readiness: &Readiness| matches!(readiness, Readiness::Failed(_));
    let was_cut_short = observed.iter().any(|observed| has_failed(&observed.readiness));
    let failures: Vec<_> = (objects.iter().zip(&observed))
        .filter(|(_, observed)| !was_cut_short || has_failed(&observed.readiness))
        .filter_map(|(object, observed)| {
            let mut failure = Failure::of_readiness(object, &observed.readiness)?;
            if has_failed(&observed.readiness) && is_old_job(input, draft, object.id()) {
                failure.message.push_str("; it is from an earlier run: delete it to run it again");
            }
            Some(failure)
        })
        .map(|failure| session.fail(failure))
        .collect();
    if failures.is_empty() { Ok(()) } else { Err(Error::Failed(failures)) }
}

fn is_old_job(input: &Input, draft: &Draft, id: &ObjectId) -> bool {
    let mut items = input.desired.iter().zip(&draft.items);
    id.type_parts() == ("batch", "Job")
        && items.any(|(desired, item)| desired.id() == id && item.need.action == Action::Unchanged)
}

async fn until_superseded(session: &Session, inventory: &Inventory) {
    let mut poll = FIRST_POLL;
    loop {
        sleep(poll).await;
        poll = LONGEST_POLL.min(poll.mul_f32(1.25));
        if is_superseded(session, inventory).await {
            return;
        }
    }
}

/// A look that fails decides nothing: a prune is conditional on the inventory anyway.
async fn is_superseded(session: &Session, inventory: &Inventory) -> bool {
    let stored = inventory.peek(&session.overtime(LOOK_TIME)).await;
    stored.is_ok_and(|stored| {
        stored.map(|(_, state)| state.intent).unwrap_or_default() != inventory.state.intent
    })
}
