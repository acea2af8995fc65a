//! Which input a run takes: the one that it is given, or an earlier revision in its place or after its failure.

use futures::future::BoxFuture;
use moorline_manifest::Object;
use moorline_plan::guard::{Allow, Guard};

use super::{preview, reconcile};
use crate::{
    DryRun, Error, Event, Options, Rollback,
    cluster::Scope,
    planning::{Input, Purpose, Restoration, rejection_of},
    record::inventory::{Inventory, load_when_free},
};

pub(super) async fn run(
    scope: Scope<'_>,
    purpose: Purpose,
    objects: Vec<Object>,
    dry_run: Option<DryRun>,
) -> Result<(), Error> {
    let (options, is_apply) = (scope.options, purpose == Purpose::Apply);
    if let Some(wanted) = options.rollback.filter(|_| is_apply) {
        // Whoever has paused an app at night is likely to roll it back next.
        let options = Box::new(Options {
            allow: [&options.allow[..], &[Allow::all(Guard::Paused)]].concat(),
            ..options.clone()
        });
        let inventory = Box::pin(load(scope, dry_run)).await?;
        return Box::pin(roll_back(Scope { options: &options, ..scope }, inventory, wanted, dry_run)).await;
    }
    if dry_run.is_some() {
        options.charts.check(None)?;
    }
    let (input, inventory) = tokio::try_join!(
        Box::pin(Input::resolve(scope, objects, dry_run.is_some())),
        Box::pin(load(scope, dry_run))
    )?;
    if is_apply
        && options.obeys_rollback
        && let Some(rejection) = Box::pin(rejection_of(scope, &input, &inventory)).await?
    {
        drop(input);
        return Box::pin(roll_back(scope, inventory, Rollback::To(rejection.restored), dry_run)).await;
    }
    let remembered = (!is_apply && inventory.state.gitops)
        .then(|| Box::new(Options { is_gitops: true, ..options.clone() }));
    let scope = Scope { options: remembered.as_deref().unwrap_or(options), ..scope };
    let mut failed_revision = None;
    let outcome = pass(scope, purpose, input, inventory, dry_run, &mut failed_revision).await;
    if let Some(revision) = failed_revision.filter(|_| options.rollback_on_failure)
        && let Err(error) = Box::pin(after_failure(scope, revision)).await
    {
        scope.session.warn(format!("revision {revision} is not rolled back: {error}"));
    }
    outcome
}

/// A preview takes the inventory as it is, locked or not.
async fn load(scope: Scope<'_>, dry_run: Option<DryRun>) -> Result<Inventory, Error> {
    match dry_run {
        Some(_) => Inventory::load(scope.session, scope.app).await,
        None => load_when_free(scope.session, scope.app).await,
    }
}

fn pass<'a>(
    scope: Scope<'a>,
    purpose: Purpose,
    input: Input,
    inventory: Inventory,
    dry_run: Option<DryRun>,
    failed_revision: &'a mut Option<u32>,
) -> BoxFuture<'a, Result<(), Error>> {
    match dry_run {
        Some(dry_run) => Box::pin(preview::run(scope, purpose, input, inventory, dry_run)),
        None => Box::pin(reconcile::run(scope, purpose, input, inventory, failed_revision)),
    }
}

async fn roll_back(
    scope: Scope<'_>,
    inventory: Inventory,
    wanted: Rollback,
    dry_run: Option<DryRun>,
) -> Result<(), Error> {
    let (restoration, mut options) = Box::pin(Restoration::read(scope, &inventory, wanted)).await?;
    options.rollback_on_failure = false;
    options.is_gitops |= inventory.state.gitops;
    let (scope, to) = (Scope { options: &options, ..scope }, restoration.revision());
    scope.session.emit(Event::RollingBack { to });
    let input = Box::pin(restoration.into_input(scope, dry_run.is_some())).await?;
    match pass(scope, Purpose::Apply, input, inventory, dry_run, &mut None).await {
        // The revision was chosen by a history that is no longer the app's.
        Err(Error::Outdated) => Err(Error::Superseded),
        outcome => outcome.map(|()| scope.session.emit(Event::RolledBack { to })),
    }
}

async fn after_failure(scope: Scope<'_>, revision: u32) -> Result<(), Error> {
    // Running out of time is the most common way to fail.
    let session = scope.session.prolonged(scope.options.timeout);
    let mut provenance = scope.options.provenance.clone();
    provenance.note = Some(format!("revision {revision} has failed"));
    // An exception was for the change, and says nothing of what its undoing may delete.
    let allow = scope.options.allow.iter().filter(|allow| allow.guard() == Guard::Paused).cloned().collect();
    let options = Options { provenance, allow, ..scope.options.clone() };
    let scope = Scope { session: &session, options: &options, ..scope };
    let inventory = load(scope, None).await?;
    if inventory.state.standing().revision != Some(revision) {
        return Err(Error::Superseded);
    }
    roll_back(scope, inventory, Rollback::Previous, None).await
}
