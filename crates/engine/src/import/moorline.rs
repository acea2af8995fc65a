//! Another moorline app. Importing it is how an app is renamed.

use moorline_manifest::ObjectId;
use moorline_plan::{App, Live, Owner};

use super::{Record, search::Search};
use crate::{
    Error,
    inventory::{Inventory, load_when_free},
};

pub(super) async fn read(search: &Search<'_>) -> Result<Record, Error> {
    let (session, former) = (search.scope.session, former_app(search)?);
    let inventory = load_when_free(session, &former).await?;
    if !inventory.exists() {
        // The first import removes the inventory, and the same command has to work a second time.
        if !Inventory::load(session, search.scope.app).await?.exists() {
            return Err(search.missing(format_args!("inventory of an app {former}")));
        }
        session.warn(format!("there is no app {former} any more, so {} need not be imported", search.import));
    }
    let members = still_held(search, &former, &inventory).await?;
    let members = members.into_iter().map(|(id, live)| (id, Some(live.uid().to_owned()))).collect();
    Ok(Record { owner: Owner::app(&former), members, unmarked: false })
}

pub(super) async fn retire(search: &Search<'_>) -> Result<(), Error> {
    let (session, former) = (search.scope.session, former_app(search)?);
    let mut inventory = load_when_free(session, &former).await?;
    let held = still_held(search, &former, &inventory).await?;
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

/// The members that exist, and that nobody has taken.
async fn still_held(
    search: &Search<'_>,
    app: &App,
    inventory: &Inventory,
) -> Result<Vec<(ObjectId, Live)>, Error> {
    let mut found = search.existing(inventory.members.keys().cloned().collect()).await?;
    found.retain(|(id, live)| {
        inventory.members.get(id).is_some_and(|member| {
            let owner = Owner::rival(search.scope.app, live);
            member.is(app, live)
                && owner.is_some()
                && [Some(Owner::app(app)), member.imported_from.clone()].contains(&owner)
        })
    });
    Ok(found)
}
