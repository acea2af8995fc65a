//! The end of a run whose objects are ready and whose hooks have run: the prune.

use moorline_manifest::ObjectId;
use moorline_plan::guard::Fate;

use super::{Execution, prune::prune};
use crate::{
    Error, Event, Failure,
    cluster::Scope,
    planning::{Examiner, Purpose},
    record::{
        history::{Shelf, Storage},
        inventory::Inventory,
    },
    terms::Doing,
};

impl Execution<'_> {
    /// Prunes, under the lock again, unless a later run has taken over the job.
    #[tracing::instrument(name = "conclude", level = "debug", skip_all)]
    pub(super) async fn conclude(&mut self) -> Result<(), Error> {
        let (session, plan) = (self.scope.session, self.plan);
        let (held, leaving): (Vec<_>, Vec<_>) =
            plan.departures.iter().partition(|departure| departure.fate == Fate::Hold);
        held.iter().for_each(|departure| session.emit(Event::Removed(departure.removal())));
        let ends_app = plan.purpose == Purpose::Delete && plan.staying.is_none();
        if !leaving.is_empty() || ends_app && self.keeper.inventory.exists() && held.is_empty() {
            let mut locked = self.keeper.lock(self.scope).await?;
            let (fenced, stored, mut left) =
                (self.keeper.fenced(session), locked.inventory.clone(), Vec::new());
            let outcome = locked
                .during(self.prune(Scope { session: &fenced, ..self.scope }, &stored, &mut left))
                .await?;
            left.iter().for_each(|id| drop(locked.inventory.members.remove(id)));
            self.keeper.inventory = match ends_app && locked.inventory.members.is_empty() {
                true => {
                    let cleared = locked
                        .during(clear_history(Scope { session: &fenced, ..self.scope }, &stored))
                        .await?;
                    match cleared {
                        Ok(()) => locked.remove().await?,
                        Err(error) => return locked.release().await.and(Err(error)),
                    }
                }
                false => outcome.and(locked.release().await)?,
            };
        }
        if plan.purpose == Purpose::Delete { self.check_remaining() } else { Ok(()) }
    }

    async fn prune(
        &self,
        scope: Scope<'_>,
        stored: &Inventory,
        left: &mut Vec<ObjectId>,
    ) -> Result<(), Error> {
        if self.plan.purpose == Purpose::Delete && stored.members.values().any(|member| member.uid.is_none())
        {
            stored.until_settled(scope.session).await?;
        }
        let replies = self.outcome.lock().replies.clone();
        let input = self.plan.items.iter().enumerate();
        let input = input
            .map(|(index, item)| (item.id(), replies.0.get(&index).map(AsRef::as_ref).or(item.existing())));
        let mut examiner = Examiner::new(scope, &stored.members, &self.plan.left_out, input);
        examiner.unsettled = stored.is_unsettled();
        prune(examiner, &self.plan.departures, left).await
    }

    fn check_remaining(&self) -> Result<(), Error> {
        let session = self.scope.session;
        let failure = |id: &ObjectId| {
            let message = session
                .reason_for(id)
                .map_or_else(|| "remains".to_owned(), |reason| format!("remains, since {reason}"));
            session.fail(Failure::new(id, message))
        };
        let is_meant_to_go =
            |id: &&ObjectId| self.plan.staying.as_ref().is_none_or(|staying| !staying.contains(id));
        let failures: Vec<_> =
            self.keeper.inventory.members.keys().filter(is_meant_to_go).map(failure).collect();
        if failures.is_empty() { Ok(()) } else { Err(Error::Failed(failures)) }
    }
}

/// It goes before the inventory, so that a deletion which is cut off can be repeated.
async fn clear_history(
    Scope { session, app, options }: Scope<'_>,
    inventory: &Inventory,
) -> Result<(), Error> {
    let mut entries = inventory.state.history.iter().flat_map(|trail| &trail.revisions);
    let has_any = entries.any(|entry| entry.storage != Storage::Nowhere);
    // Release 0.1.0 drops the trail, and leaves the revisions.
    if !has_any && options.history == 0 {
        return Ok(());
    }
    match async { Shelf::list(session, app).await?.clear(session).await }.await {
        Err(error) if error.is_forbidden() => {
            if has_any {
                session.warn(format!("the app's history stays: {error}"));
            }
            Ok(())
        }
        cleared => cleared.doing("delete the app's history"),
    }
}
