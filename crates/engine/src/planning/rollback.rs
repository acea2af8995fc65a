//! An earlier revision as the input of a run.

use std::collections::HashSet;

use moorline_manifest::{
    Object, ObjectId, Origin,
    hook::{is_deferred, is_for_rollback, is_hook},
};
use moorline_plan::{Action, Concealer, Desired, kinds};

use super::{Draft, Input};
use crate::{
    Ending, Error, Options, Reach, Rollback, Validation,
    cluster::Scope,
    record::{
        history::{Opened, Rejection, Shelf, Storage, Trail},
        inventory::Inventory,
    },
    terms::Doing,
};

/// The revision that an input is.
pub(super) struct Restoring {
    pub(super) opened: Opened,
    /// The app is not at this revision already, nor on its way back to it.
    pub(super) is_new: bool,
}

/// All that a rollback has in place of a render.
pub(crate) struct Restoration {
    objects: Vec<Object>,
    staying: HashSet<ObjectId>,
    restoring: Restoring,
}

/// The rollback that has rejected just this input, if there was one.
pub(crate) async fn rejection_of(
    scope: Scope<'_>,
    input: &Input,
    inventory: &Inventory,
) -> Result<Option<Rejection>, Error> {
    let rejection = inventory.state.rejection().filter(|rejection| rejection.input == Some(input.digest()));
    let Some(&rejection) = rejection.filter(|it| it.rejected != it.restored) else { return Ok(None) };
    let shelf = Shelf::list(scope.session, scope.app).await.doing("list the app's revisions")?;
    match shelf.open(scope.session, rejection.rejected).await {
        Ok(rejected) if rejected.has_other_values(input.manifests()) => Ok(None),
        Ok(rejected) if !rejected.has_lost_a_companion() => Ok(Some(rejection)),
        Ok(_) | Err(Error::History { .. }) => {
            scope.session.warn(format!(
                "a part of revision {} is gone, so a new value of a Secret alone does not end the rollback; any other change does",
                rejection.rejected
            ));
            Ok(Some(rejection))
        }
        Err(error) => Err(error),
    }
}

impl Restoration {
    /// Reads a revision, and fails unless all of it is there. Also gives the options for its run.
    pub(crate) async fn read(
        scope: Scope<'_>,
        inventory: &Inventory,
        wanted: Rollback,
    ) -> Result<(Self, Options), Error> {
        let Scope { session, app, options } = scope;
        inventory.check_exists(options.expected_namespace.as_deref())?;
        let shelf = Shelf::list(session, app).await.doing("list the app's revisions")?;
        let trail = inventory.state.history.clone().unwrap_or_else(|| Trail::new(shelf.entries()));
        let (revision, is_new) = choose(scope, &trail, wanted)?;
        let opened = shelf.open(session, revision).await?;

        let mut options = options.clone();
        options.charts = options.charts.keeping(inventory.state.release.clone(), inventory.version());
        let mut objects = Vec::new();
        for stored in opened.manifests()? {
            let whole = stored.whole.transpose()?;
            options
                .charts
                .secrets
                .extend(whole.iter().map(|whole| Concealer::taken_out(whole, &stored.shown)));
            let object =
                Object::new(whole.unwrap_or(stored.shown), Origin::new(format!("revision {revision}")));
            objects.push(object.map_err(|fault| Error::History {
                app: app.clone(),
                revision,
                fault: fault.to_string(),
            })?);
        }
        let header = &opened.header;
        // A plan that was saved of an input says nothing of its undoing.
        options.saved_plan.take_if(|_| options.rollback.is_none());
        (options.rollback, options.imports) = (Some(Rollback::To(revision)), Vec::new());
        (options.left_out, options.sources) = (header.left_out.clone(), header.ancestry.sources.clone());
        options.validation = if header.is_lenient { Validation::Warn } else { options.validation };
        // The reach of a confined run goes by its namespace, which no stored text may choose.
        if options.reach == Reach::Anywhere {
            options.namespace.clone_from(&header.namespace);
        }

        let mut staying = HashSet::from_iter(header.unpruned.iter().cloned());
        for later in
            trail.revisions.iter().filter(|entry| entry.revision > revision && shelf.has(entry.revision))
        {
            let headers = match shelf.headers(session, &[later.revision]).await {
                // It may be just the damaged one that is to be left.
                Err(Error::History { .. }) => Vec::new(),
                headers => headers?,
            };
            for header in headers {
                // What the app did not make is given back, and not deleted.
                options.left_out.extend(header.adopted);
                staying.extend(header.unpruned.into_iter().filter(|_| Some(later) == trail.current()));
            }
        }
        let has_run = trail
            .entry(revision)
            .is_some_and(|entry| matches!(entry.result, Ending::Ready | Ending::Applied));
        let mut restoration = Self { objects, staying, restoring: Restoring { opened, is_new } };
        restoration.leave_out(scope, inventory, has_run);
        Ok((restoration, options))
    }

    pub(crate) fn revision(&self) -> u32 {
        self.restoring.opened.revision
    }

    /// An older CRD could strand stored objects, and a Job has had its effect.
    fn leave_out(&mut self, scope: Scope<'_>, inventory: &Inventory, has_run: bool) {
        let is_there = |id: &ObjectId| inventory.members.get(id).filter(|member| member.uid.is_some());
        // Without its record, the next apply would run a later revision's Job again.
        let lasting =
            inventory.members.iter().filter(|(id, member)| id.is_crd() || member.succeeded && !member.hook);
        self.staying.extend(lasting.map(|(id, _)| id.clone()));
        let of_rollback: HashSet<_> =
            self.objects.iter().filter(|it| is_for_rollback(*it)).map(|it| it.id().clone()).collect();
        self.objects.retain(|object| {
            let (id, member) = (object.id(), is_there(object.id()));
            if is_hook(object) {
                return is_for_rollback(object) || is_deferred(object) || !of_rollback.contains(id);
            }
            let is_left = match id.type_parts() {
                ("batch", "Job") => {
                    let digest = Desired::new(scope.app, object.clone()).ok().map(|job| job.digest());
                    member.map_or(has_run, |member| member.digest != digest)
                }
                _ => id.is_crd() && member.is_some(),
            };
            if is_left && !id.is_crd() && self.restoring.is_new {
                scope.session.warn(format!("{id} is not run again"));
            }
            self.staying.extend(is_left.then(|| id.clone()));
            !is_left
        });
    }

    /// `scope` has the options that came with it.
    pub(crate) async fn into_input(self, scope: Scope<'_>, foresee: bool) -> Result<Input, Error> {
        let mut input = Input::resolve(scope, self.objects, foresee).await?;
        (input.staying, input.restoring) = (Some(self.staying), Some(self.restoring));
        Ok(input)
    }
}

/// The revision, and whether going there is a new one.
fn choose(scope: Scope<'_>, trail: &Trail, wanted: Rollback) -> Result<(u32, bool), Error> {
    let (app, current) = (scope.app, trail.current());
    let restored = trail.rejection.map(|rejection| rejection.restored);
    // The same command again finishes a rollback, and does not go back to what that has rejected.
    let unfinished = restored
        .filter(|_| current.is_some_and(|it| matches!(it.result, Ending::Unfinished | Ending::Failed)));
    let kept = Vec::from_iter(
        trail.revisions.iter().filter(|it| it.storage != Storage::Nowhere).map(|it| it.revision),
    );
    let revision = match wanted {
        Rollback::Previous => unfinished.or(trail.previous_ready()),
        Rollback::To(revision) => Some(revision).filter(|revision| kept.contains(revision)),
    };
    let revision = revision.ok_or_else(|| {
        let lack = match wanted {
            Rollback::Previous => "earlier revision that was ready".to_owned(),
            Rollback::To(revision) => format!("revision {revision}"),
        };
        let kept =
            Some(Vec::from_iter(kept.iter().map(u32::to_string)).join(", ")).filter(|kept| !kept.is_empty());
        Error::Usage(format!(
            "app {app} has no {lack}; the revisions that it keeps: {}",
            kept.as_deref().unwrap_or("none")
        ))
    })?;
    Ok((revision, restored != Some(revision) && current.is_none_or(|current| current.revision != revision)))
}

impl Draft {
    pub(super) fn warn_of_lost_data(&self, scope: Scope<'_>, input: &Input) {
        let made_anew =
            self.items.iter().filter(|item| input.restoring.is_some() && item.need.action == Action::Create);
        for item in made_anew.filter(|item| kinds::holds_data(item.id()) && !item.is_hook()) {
            scope
                .session
                .warn(format!("{} is made anew, and the data that it had does not come back", item.id()));
        }
    }
}
