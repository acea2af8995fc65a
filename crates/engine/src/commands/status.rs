//! The readiness of an app's members, from its inventory alone.

use std::{collections::HashMap, sync::Arc};

use moorline_manifest::ObjectId;
use moorline_plan::{Action, Live, Member, Phase, guard::Sighting};
use moorline_status::Readiness;

use crate::{
    Error, Event, Plan, Step,
    cluster::discovery::Discovery,
    cluster::{Scope, read::sight_members},
    execution::wait::{self, Target},
    planning::{JobNamespace, Occasion, namespaces_of_past_jobs, restored_finding},
    record::inventory::{Inventory, load_when_free},
    terms::Doing,
};

pub(crate) async fn report(scope: Scope<'_>) -> Result<(), Error> {
    let Scope { session, app, options } = scope;
    let inventory = if options.wait {
        load_when_free(session, app).await?
    } else {
        Inventory::load(session, app).await?
    };
    inventory.check_exists(options.expected_namespace.as_deref())?;
    let members = inventory
        .members
        .iter()
        .filter(|(_, member)| !member.hook && !member.leaving && member.imported_from.is_none());
    let (ids, members): (Vec<_>, Vec<_>) = members.unzip();

    let hook_ids =
        inventory.members.iter().filter(|(_, member)| member.hook && !member.leaving).map(|(id, _)| id);
    let sought: Vec<_> = ids.iter().copied().chain(hook_ids.clone()).collect();
    let (discovery, sightings) = sight(scope, &sought).await?;
    let hook = |id| Some((id, standing_of_hook(scope, &inventory, id, sightings.get(id)?.live())?));
    let hooks: Vec<_> = hook_ids.filter_map(hook).collect();
    let step = |id: &ObjectId| Step::without_origin(id, Action::Unchanged);
    session.emit(Event::Planned(Arc::new(Plan {
        app: app.clone(),
        sources: Vec::new(),
        steps: ids.iter().copied().map(step).collect(),
        hooks: hooks.iter().map(|(id, _)| step(id)).collect(),
        removals: Vec::new(),
        refusals: Vec::new(),
        standing: Some(inventory.state.standing()),
        saved: None,
    })));

    let past_jobs = namespaces_of_past_jobs(scope, &inventory, &inventory.members, &sightings).await?;
    let (mut targets, mut restored) = (Vec::new(), Vec::new());
    for (id, standing) in hooks {
        match (standing, discovery.preferred(&id.group_kind())) {
            (Ok(live), Some(resource)) => {
                targets.push(Target { id: id.clone(), resource: Arc::clone(resource), live })
            }
            (Ok(_), None) => {}
            (Err(readiness), _) => session.emit(Event::Readiness { object: id.clone(), readiness }),
        }
    }
    for (id, member) in ids.into_iter().zip(members) {
        let pending = |why: &str| Readiness::Pending(why.to_owned());
        let live = sightings.get(id).and_then(Sighting::live);
        let is_restored = live.is_some_and(|live| member.is_restored(app, live));
        restored.extend(is_restored.then_some(id));
        let is_namesake = live.is_some_and(|live| !member.is(app, live) && !live.is_terminating());
        let readiness = match (sightings.get(id), discovery.preferred(&id.group_kind())) {
            _ if past_jobs.get(id) == Some(&JobNamespace::Deleted) => {
                pending("its namespace was deleted after it ran, so the next apply runs it again")
            }
            _ if member.succeeded && !is_namesake => Readiness::Ready,
            (Some(Sighting::Unknown(why)), _) => pending(&format!("it cannot be read: {why}")),
            _ if member.digest.is_none() => pending("the last run has not applied it"),
            (Some(Sighting::Found(live)), Some(resource)) if member.is(app, live) || is_restored => {
                targets.push(Target {
                    id: id.clone(),
                    resource: Arc::clone(resource),
                    live: Arc::clone(live),
                });
                continue;
            }
            (Some(Sighting::Found(_)), _) => pending("it was deleted, and someone else made one of its name"),
            _ => pending("it does not exist"),
        };
        session.emit(Event::Readiness { object: id.clone(), readiness });
    }
    if let Some(finding) = restored_finding(&restored) {
        session
            .warn(format!("{finding}; this is the state of what is there now, which the next apply records"));
    }
    let observed = if options.wait {
        wait::until_ready(scope, &targets, &[]).await
    } else {
        wait::look(scope, &targets, &[]).await
    };
    observed.map(drop).doing("read the status of the app's objects")
}

/// What an earlier run has discovered will do, unless something seems to be missing.
async fn sight<'a>(
    scope: Scope<'_>,
    ids: &[&'a ObjectId],
) -> Result<(Arc<Discovery>, HashMap<&'a ObjectId, Sighting>), Error> {
    let (session, discovering, reading) =
        (scope.session, "discover the cluster's types", "read the app's objects");
    let known = session.discovery().await.doing(discovering)?;
    let sightings = sight_members(scope, &known, ids).await.doing(reading)?;
    if sightings.values().all(|sighting| sighting.live().is_some()) {
        return Ok((known, sightings));
    }
    let fresh = session.discovery_since(session.began()).await.doing(discovering)?;
    if ids.iter().map(|id| id.group_kind()).all(|kind| known.preferred(&kind) == fresh.preferred(&kind)) {
        return Ok((known, sightings));
    }
    let sightings = sight_members(scope, &fresh, ids).await.doing(reading)?;
    Ok((fresh, sightings))
}

/// A hook of the last change: the object to judge, or else what the inventory says of it. Nothing for any other.
fn standing_of_hook(
    scope: Scope<'_>,
    inventory: &Inventory,
    id: &ObjectId,
    live: Option<&Arc<Live>>,
) -> Option<Result<Arc<Live>, Readiness>> {
    let live = live.filter(|live| Member::hook().is(scope.app, live) && !live.is_terminating()).cloned();
    let Some(rollout) = &inventory.state.rollout else {
        return live.filter(|_| inventory.state.hooks.is_none()).map(Ok);
    };
    let occasion = live.as_deref().and_then(Occasion::of);
    let is_started = |phase: Option<Phase>| {
        occasion.as_ref().is_some_and(|it| {
            it.rollout == rollout.id && phase.is_none_or(|phase| it.phase == phase.to_string())
        })
    };
    if rollout.failed.as_ref() == Some(id) {
        let failed = || Readiness::Failed("this hook failed in the last run".to_owned());
        return Some(live.filter(|_| is_started(None)).ok_or_else(failed));
    }
    match rollout.due.iter().find(|(_, last)| last == id) {
        Some((phase, _)) if !is_started(Some(*phase)) => {
            Some(Err(Readiness::Pending(format!("this {phase} hook has yet to run"))))
        }
        _ => live.filter(|_| is_started(None) && !is_started(Some(Phase::SyncFail))).map(Ok),
    }
}
