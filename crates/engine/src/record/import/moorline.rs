//! Another moorline app. Importing it is how an app is renamed.

use moorline_manifest::ObjectId;
use moorline_plan::{APP_LABEL, App, Live, Owner};

use super::{Record, search::Search};
use crate::{
    Error,
    record::inventory::{Inventory, load_when_free},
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
        None => drop(inventory.remove(session).await?),
        Some((first, _)) => session.warn(format!(
            "app {former} keeps its inventory, since {} of its objects, such as {first}, still carry its marks",
            held.len()
        )),
    }
    Ok(())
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
