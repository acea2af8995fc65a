//! Making members of what other tools' records list.

use moorline_plan::{Member, Members, Owner, guard::Sighting};

use crate::{Error, error::Doing, import, read::sight_members, run::Scope};

/// Adds each listed object that still belongs to its record, under its live UID.
pub(super) async fn with_imported(scope: Scope<'_>, mut members: Members) -> Result<Members, Error> {
    let Scope { session, app, options } = scope;
    for source in &options.imports {
        let record = import::read(scope, source).await?;
        let discovery =
            session.discovery_since(session.began()).await.doing("discover the cluster's types")?;
        let ids: Vec<_> = record.members.iter().map(|(id, _)| id).filter(|id| options.reaches(id)).collect();
        let sightings = sight_members(scope, &discovery, &ids)
            .await
            .doing(format_args!("read the objects of {}", record.owner))?;
        for (id, uid) in &record.members {
            let live = match sightings.get(id) {
                Some(Sighting::Found(live)) => live,
                Some(Sighting::Unknown(why)) => {
                    session.warn(format!("{id} is not imported, since it cannot be read: {why}"));
                    continue;
                }
                _ => continue,
            };
            let is_listed_one = uid.as_deref().is_none_or(|uid| uid == live.uid());
            let rival = Owner::rival(app, live);
            let is_theirs = rival.as_ref().map_or(record.unmarked, |owner| *owner == record.owner);
            let is_ours = rival.is_none() && members.get(id).is_some_and(|member| member.is(app, live));
            if is_listed_one && is_theirs && !is_ours {
                members.insert(id.clone(), Member::imported(live, record.owner.clone()));
            }
        }
    }
    Ok(members)
}
