//! Whether a run makes a revision, and what it has to store.

use futures::future::OptionFuture;
use moorline_plan::{Action, guard::Fate};

use super::{Input, Item, RunPlan, rollback::Restoring};
use crate::{
    Ancestry, ApiError, Ending, Error, Validation,
    cluster::Scope,
    record::{
        history::{Edition, Header, Opened, Rejection, Shelf, Storage, Trail},
        import,
        inventory::Inventory,
    },
    terms::Doing,
};

/// What an apply does to its app's history.
#[derive(Default)]
pub(crate) struct Revising {
    /// As the run's intent states it. An app that has never had a revision has none.
    pub(crate) trail: Option<Trail>,
    pub(crate) edition: Option<Edition>,
    /// The current revision of the trail is this run's.
    pub(crate) is_new: bool,
}

/// What is read for a run that may have a revision to store.
struct Findings {
    /// How many revisions to keep.
    limit: usize,
    /// Nothing if history is off.
    shelf: Option<Result<Shelf, ApiError>>,
    header: Header,
}

impl Revising {
    /// `writes` is whether the plan has anything to write. It fails only with the run as a whole, or if a rollback is
    /// to follow a failure and could not.
    pub(crate) async fn plan(
        scope: Scope<'_>,
        plan: &RunPlan,
        input: &Input,
        inventory: &Inventory,
        writes: bool,
    ) -> Result<Self, Error> {
        let (options, mut trail) = (scope.options, inventory.state.history.clone());
        if options.rollback_on_failure && options.history == 0 {
            return Err(Error::Usage("a rollback on failure needs history, which is off".to_owned()));
        }
        let storage = trail.as_ref().and_then(Trail::current).map(|current| current.storage);
        let is_pending = storage == Some(Storage::Pending);
        if let Some(restoring) = &input.restoring {
            return match restoring.is_new || is_pending {
                true => Self::of_rollback(scope, plan, input, restoring, trail).await,
                false => Ok(Self { trail, ..Self::default() }),
            };
        }
        // A daemon forgets it in any case, or it would pass over the rejected input if that came again.
        if writes || options.obeys_rollback {
            trail.iter_mut().for_each(|trail| trail.rejection = None);
        }
        let is_changed = match &trail {
            Some(trail) => trail.input != Some(input.digest()),
            None => options.history > 0 && plan.changes_manifests(scope),
        };
        match is_changed || is_pending || storage.is_some() && plan.sends_secret() {
            true => Self::of_source(scope, plan, input, trail, is_changed).await,
            false => Ok(Self { trail, ..Self::default() }),
        }
    }

    /// Without `is_changed`, only the stored revision tells whether a Secret has a new value or has just drifted.
    async fn of_source(
        scope: Scope<'_>,
        plan: &RunPlan,
        input: &Input,
        trail: Option<Trail>,
        is_changed: bool,
    ) -> Result<Self, Error> {
        let mut found = Findings::read(scope, plan, input, scope.options.history).await;
        let mut trail = trail.unwrap_or_else(|| found.trail());
        let (current, mut base) = (trail.current().copied(), None);
        if let Some(Ok(shelf)) = &found.shelf
            && let Some(last) = trail.revisions.iter().rfind(|entry| shelf.has(entry.revision))
        {
            base = shelf.open(scope.session, last.revision).await.ok();
        }
        let of_current = base.as_ref().filter(|base| Some(base.revision) == current.map(|it| it.revision));
        let is_pending = current.is_some_and(|current| current.storage == Storage::Pending);
        let is_new = match of_current {
            _ if is_changed => true,
            Some(stored) => stored.has_other_values(input.manifests()),
            // A run that was cut off before it stored its revision has written no Secret either.
            None => !is_pending && plan.has_new_secret_value(scope),
        };
        if !(is_new || is_pending || of_current.is_some_and(Opened::has_lost_a_companion)) {
            return Ok(Self { trail: Some(trail), ..Self::default() });
        }
        match of_current {
            _ if is_new => trail.rejection = None,
            Some(stored) => found.header = stored.header.clone(),
            None => {}
        }
        match base.as_ref().filter(|_| is_new) {
            Some(base) => plan.follow(scope, base, &trail, &mut found.header),
            // No rollback leads to before a first revision.
            None if current.is_none() => found.header.adopted.clear(),
            None => {}
        }
        let (revision, shelf, header) = found.enter(scope, &mut trail, is_new).await?;
        let (manifests, concealer) = (Vec::from_iter(input.manifests()), scope.session.concealer());
        let edition = shelf.map(|shelf| {
            Edition::new(shelf, (&trail, revision), header, &manifests, &concealer, base.as_ref())
        });
        if let Some(edition) = edition.as_ref().filter(|_| scope.options.rollback_on_failure) {
            // The inventory's namespace may have yet to be made, and the server checks rights first.
            edition
                .write(scope.session, true)
                .await
                .or_else(|error| if error.is_not_found() { Ok(()) } else { refuse(error) })?;
        }
        Ok(Self { trail: Some(trail), edition, is_new })
    }

    async fn of_rollback(
        scope: Scope<'_>,
        plan: &RunPlan,
        input: &Input,
        restoring: &Restoring,
        trail: Option<Trail>,
    ) -> Result<Self, Error> {
        let limit = trail.as_ref().map(|trail| trail.limit).filter(|limit| *limit > 0);
        let found = Findings::read(scope, plan, input, limit.unwrap_or(scope.options.history)).await;
        let (mut trail, is_new) = (trail.unwrap_or_else(|| found.trail()), restoring.is_new);
        if is_new {
            trail.rejection = Some(trail.rejecting(restoring));
        }
        let (revision, shelf, header) = found.enter(scope, &mut trail, is_new).await?;
        // What is put back may be the current revision, whose own lines must not be overwritten.
        let shelf = shelf.filter(|_| revision != restoring.opened.revision);
        let edition = shelf.map(|shelf| Edition::repeating(shelf, revision, header, &restoring.opened));
        Ok(Self { trail: Some(trail), edition, is_new })
    }

    /// Adds the trail to a run's intent. A run with nothing else to write gets one for this.
    pub(crate) fn state(&self, intent: Option<Inventory>, stored: &Inventory) -> Option<Inventory> {
        let has_news = self.edition.is_some() || self.trail != stored.state.history;
        let mut intent = intent.or_else(|| has_news.then(|| stored.clone()))?;
        intent.state.history.clone_from(&self.trail);
        Some(intent)
    }
}

impl Findings {
    async fn read(scope: Scope<'_>, plan: &RunPlan, input: &Input, limit: usize) -> Self {
        let Scope { session, app, options } = scope;
        let shelf = OptionFuture::from((limit > 0).then(|| Shelf::list(session, app)));
        let (shelf, signature, commit) =
            tokio::join!(shelf, session.sign(&options.provenance), options.provenance.commit());
        Self { limit, shelf, header: Header { signature, ..plan.header(scope, input, commit) } }
    }

    /// For an inventory that has none.
    fn trail(&self) -> Trail {
        Trail::new(self.shelf.iter().flatten().flat_map(Shelf::entries).collect())
    }

    /// Notes in `trail` that its current revision, or a new one, is about to be stored. Gives its number.
    async fn enter(
        self,
        scope: Scope<'_>,
        trail: &mut Trail,
        is_new: bool,
    ) -> Result<(u32, Option<Shelf>, Header), Error> {
        let shelf = match self.shelf.transpose() {
            Ok(shelf) => shelf,
            Err(error) if scope.options.rollback_on_failure => refuse(error).map(|()| None)?,
            Err(error) => unrecorded(scope, error).map(|()| None)?,
        };
        let storage = if shelf.is_some() { Storage::Pending } else { Storage::Nowhere };
        let mut revision = trail.current().map_or(0, |current| current.revision);
        if is_new {
            revision =
                revision.max(import::last_revision(scope).await?.unwrap_or_default()).saturating_add(1);
            trail.revisions.retain(|entry| shelf.as_ref().is_none_or(|shelf| shelf.has(entry.revision)));
            trail.limit = self.limit;
            trail.push(revision, self.header.input, storage);
        }
        trail.amend(revision, |entry| entry.storage = storage);
        Ok((revision, shelf, self.header))
    }
}

/// The end of a run that is to roll back on failure, and could not.
fn refuse(error: ApiError) -> Result<(), Error> {
    Err(error).doing("keep the history that a rollback on failure needs")
}

/// Warns that the run records no revision. An error that would end any request ends the run.
pub(crate) fn unrecorded(scope: Scope<'_>, error: ApiError) -> Result<(), Error> {
    if error.ends_run() {
        return Err(error).doing("record the revision");
    }
    scope.session.warn(format!("this change is not recorded in the app's history: {error}"));
    Ok(())
}

impl Trail {
    fn rejecting(&self, restoring: &Restoring) -> Rejection {
        let (rejected, restored) =
            (self.current().map_or(0, |current| current.revision), restoring.opened.revision);
        Rejection {
            restored,
            ..self.rejection.unwrap_or(Rejection { rejected, input: self.input, restored })
        }
    }
}

impl RunPlan {
    /// For an app with no revision to compare with. What only repairs drift changes none.
    fn changes_manifests(&self, scope: Scope<'_>) -> bool {
        let is_changed = |item: &Item| match self.members.get(item.id()) {
            Some(member) => !member.hook && member.digest != Some(item.desired.digest()),
            None => !item.is_left_out(),
        };
        self.items.iter().any(is_changed)
            || self.departures.iter().any(|departure| departure.fate != Fate::Hold)
            || self.has_new_secret_value(scope)
    }

    fn sends_secret(&self) -> bool {
        self.keeping.secret.is_some()
            || self.to_write().into_iter().any(|index| self.items[index].id().is_secret())
    }

    fn has_new_secret_value(&self, scope: Scope<'_>) -> bool {
        let is_new = |item: &Item| {
            item.live.as_ref().is_some_and(|live| item.desired.has_new_secret_value(scope.app, live))
        };
        self.hooks.has_new_secret || self.items.iter().any(|item| item.is_sent && is_new(item))
    }

    /// Settles what a new revision means for the one before it.
    fn follow(&self, scope: Scope<'_>, base: &Opened, trail: &Trail, header: &mut Header) {
        // Revisions that fail can push each other out, while the last ready one stays.
        if trail.entry(base.revision).is_some_and(|entry| entry.result != Ending::Ready) {
            header.adopted.extend(base.header.adopted.iter().cloned());
        }
        for namespace in self.doomed().filter(|id| id.is_namespace() && base.has_companion_in(&id.name)) {
            let revision = base.revision;
            scope.session.warn(format!(
                "no rollback to revision {revision} can follow, since its secret values go with {namespace}"
            ));
        }
    }

    /// It is yet to be signed.
    fn header(&self, scope: Scope<'_>, input: &Input, commit: Option<(String, bool)>) -> Header {
        let options = scope.options;
        let leaving = self.departures.iter().map(|departure| &departure.id);
        let unpruned = leaving.filter(|id| !options.prune || !options.prunable.admits(id)).cloned();
        let adopted = self.items.iter().filter(|item| item.need.action == Action::Adopt && !item.is_hook());
        let adopted = adopted.map(|item| item.id().clone()).collect();
        if let Some(Restoring { opened, .. }) = &input.restoring {
            let staying = input
                .staying
                .iter()
                .flatten()
                .filter(|id| self.members.contains_key(id) && self.find(id).is_none());
            let unpruned = unpruned.chain(staying.cloned()).collect();
            return Header { restores: Some(opened.revision), unpruned, adopted, ..opened.header.clone() };
        }
        let (commit, dirty) = commit.unzip();
        let (charts, sources) = (options.charts.versions.clone(), options.sources.clone());
        Header {
            ancestry: Ancestry { commit, dirty: dirty.unwrap_or_default(), charts, sources },
            input: Some(input.digest()),
            namespace: options.namespace.clone(),
            is_lenient: options.validation == Validation::Warn,
            left_out: options.left_out.clone(),
            unpruned: unpruned.collect(),
            adopted,
            ..Header::default()
        }
    }
}
