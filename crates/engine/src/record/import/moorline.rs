//! Another moorline app. Importing it is how an app is renamed.

use moorline_manifest::ObjectId;
use moorline_plan::{
    APP_LABEL, App, Live, Owner,
    guard::{Guard, Refusal},
};

use super::{Record, search::Search};
use crate::{
    Error,
    record::{
        history::{Shelf, Storage, Trail},
        inventory::{Inventory, load_when_free},
    },
    terms::Doing,
};

pub(super) async fn read(search: &Search<'_>) -> Result<Record, Error> {
    let (session, former) = (search.scope.session, former_app(search)?);
    let inventory = load_when_free(session, &former).await?;
    if !inventory.exists() && search.import.restored.is_none() {
        // The first import removes the inventory, and the same command has to work a second time.
        if !Inventory::load(session, search.scope.app).await?.exists() {
            return Err(search.missing(format_args!("inventory of an app {former}")));
        }
        session.warn(format!("there is no app {former} any more, so {} need not be imported", search.import));
    }
    if let Some(pause) = &inventory.state.paused {
        let refusal = Refusal::of_run(Guard::Paused, format!("app {former} was paused {pause}"), Vec::new());
        if !refusal.is_lifted(&search.scope.options.allow) {
            return Err(Error::Refused(vec![refusal]));
        }
    }
    let mut held = existing(search, &inventory).await?;
    held.retain(|(id, live)| is_held(search, &former, &inventory, id, live));
    let is_recorded = |id, live| inventory.members.get(id).is_some_and(|member| member.is(&former, live));
    if let Some(labels) = &search.import.restored {
        held.retain(|(_, live)| labels.iter().all(|(key, value)| live.label(key) == Some(value)));
        let names = [former.name(), search.scope.app.name()];
        let is_owned =
            |live: &Live| live.metadata.owner_references.iter().any(|it| names.contains(&&*it.uid));
        if !held.iter().any(|(id, live)| !is_recorded(id, live) || is_owned(live)) {
            return Ok(Record::new(Owner::app(&former), Vec::new()));
        }
    }
    let listed = held.iter().map(|(id, live)| {
        // A hook has no recorded UID, and any that differs from the live one shows that it was restored.
        let recorded = inventory.members.get(id).and_then(|member| member.uid.as_deref()).unwrap_or_default();
        (id.clone(), Some(if is_recorded(id, live) { live.uid() } else { recorded }.to_owned()))
    });
    let record = Record::new(Owner::app(&former), listed.collect());
    let succeeded = inventory.members.into_iter().filter(|(_, member)| member.succeeded).collect();
    Ok(Record { succeeded: Some((former, succeeded)), release: inventory.state.release, ..record })
}

pub(super) async fn retire(search: &Search<'_>) -> Result<(), Error> {
    let (session, former) = (search.scope.session, former_app(search)?);
    let mut inventory = load_when_free(session, &former).await?;
    let mut held = existing(search, &inventory).await?;
    // No person asked for this import, so an app that gave nothing to this one is not touched.
    let is_taken = |(_, live): &(ObjectId, Live)| live.label(APP_LABEL) == Some(search.scope.app.label());
    if search.import.restored.is_some() && !held.iter().any(is_taken) {
        return Ok(());
    }
    held.retain(|(id, live)| is_held(search, &former, &inventory, id, live));
    match held.first() {
        // If a run of that app gets in first, its inventory is in use and has to stay.
        None => {
            carry_pause(search, &inventory).await?;
            match carry_history(search, &inventory).await {
                Err(Error::Api { cause, .. }) if cause.is_forbidden() => {
                    session.warn(format!("the history of app {former} is not carried over: {cause}"));
                }
                carried => carried?,
            }
            drop(inventory.remove(session).await?);
        }
        Some((first, _)) => session.warn(format!(
            "app {former} keeps its inventory, since {} of its objects, such as {first}, still carry its marks",
            held.len()
        )),
    }
    Ok(())
}

/// The number of the app's last revision, from which its heir goes on.
pub(super) async fn last_revision(search: &Search<'_>) -> Result<Option<u32>, Error> {
    Ok(Inventory::load(search.scope.session, &former_app(search)?).await?.state.standing().revision)
}

async fn carry_pause(search: &Search<'_>, former: &Inventory) -> Result<(), Error> {
    let Some(pause) = &former.state.paused else { return Ok(()) };
    let heir = load_when_free(search.scope.session, search.scope.app).await?;
    let pause_too = |heir: &mut Inventory| heir.state.paused.replace(pause.clone()).as_ref() != Some(pause);
    heir.amend(search.scope.session, pause_too).await.map(drop)
}

/// Each step can be done again, so the next import finishes what a cut has left.
async fn carry_history(search: &Search<'_>, former: &Inventory) -> Result<(), Error> {
    let (session, heir) = (search.scope.session, search.scope.app);
    let has_any = |trail: &&Trail| trail.revisions.iter().any(|entry| entry.storage != Storage::Nowhere);
    let Some(earlier) = former.state.history.as_ref().filter(has_any) else { return Ok(()) };
    let shelf = Shelf::list(session, former.app()).await.doing("list it")?;
    let inventory = load_when_free(session, heir).await?;
    let own = inventory.state.history.as_ref().map_or(&[][..], |trail| &trail.revisions);
    let mut entries =
        Vec::from_iter(earlier.revisions.iter().filter(|entry| shelf.has(entry.revision)).copied());
    if inventory.state.history.as_ref().is_some_and(|trail| trail.heir_of.as_ref() == Some(&earlier.id)) {
        return shelf.clear_copied(session).await.doing("remove it");
    }
    // An app that had revisions of its own before the import keeps only those.
    if own.first().is_none_or(|first| entries.iter().any(|entry| entry.revision >= first.revision)) {
        return shelf.clear(session).await.doing("remove it");
    }
    let copied =
        shelf.copy_to(session, heir, Vec::from_iter(entries.iter().map(|entry| entry.revision))).await?;
    entries.retain(|entry| copied.contains(&entry.revision));
    let prepend = |inventory: &mut Inventory| {
        let trail =
            inventory.state.history.as_mut().filter(|trail| trail.heir_of.as_ref() != Some(&earlier.id));
        trail.map(|trail| trail.inherit(&earlier.id, &entries)).is_some()
    };
    inventory.amend(session, prepend).await?;
    shelf.clear_copied(session).await.doing("remove it")
}

fn former_app(search: &Search<'_>) -> Result<App, Error> {
    let former = App::new(search.namespace, search.name).map_err(|error| search.unusable(error))?;
    if former == *search.scope.app {
        return Err(search.unusable("that is this app; name the one that it replaces"));
    }
    Ok(former)
}

async fn existing(search: &Search<'_>, inventory: &Inventory) -> Result<Vec<(ObjectId, Live)>, Error> {
    search.existing(inventory.members.keys().cloned().collect()).await
}

/// Whether an object is a member of `app`, or a restored copy of one, that nobody has taken.
fn is_held(search: &Search<'_>, app: &App, inventory: &Inventory, id: &ObjectId, live: &Live) -> bool {
    inventory.members.get(id).is_some_and(|member| {
        let owner = Owner::rival(search.scope.app, live);
        (member.is(app, live) || member.is_restored(app, live))
            && owner.is_some()
            && [Some(Owner::app(app)), member.imported_from.clone()].contains(&owner)
    })
}
