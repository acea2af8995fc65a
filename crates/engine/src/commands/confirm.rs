//! Finding from a census that an app needs nothing.

use std::sync::Arc;

use moorline_manifest::Object;

use crate::{
    App, Census, Ending, Error, Event, Options, Plan, Recheck, Report, Run,
    cluster::Scope,
    execution::is_at_rest,
    planning::{self, Input, Purpose, Revising},
    record::inventory::Inventory,
};

impl Census {
    /// Tells what [`Cluster::apply`](crate::Cluster::apply) would, if the app is as wanted and ready. It never writes.
    ///
    /// For any other app it tells nothing, and ends with [`Error::Outdated`]. Then apply it.
    pub fn confirm(self: &Arc<Self>, app: App, objects: Vec<Object>, options: Options) -> Run {
        let (span, census) = (tracing::info_span!("confirm", %app), Arc::clone(self));
        Run::start(&self.cluster, options, span, move |session, options| async move {
            let unheard = census.is_for(&app).then(|| session.consulting(census)).ok_or(Error::Outdated)?;
            let scope = Scope { session: &unheard, app: &app, options: &options };
            let plan = Arc::new(needless_plan(scope, objects).await.ok_or(Error::Outdated)?);
            let Report { warnings, readiness, basis, .. } = unheard.take_report();

            warnings.into_iter().for_each(|warning| session.warn(warning));
            session.emit(Event::Planned(Arc::clone(&plan)));
            if options.wait {
                session.emit(Event::Waiting);
            }
            readiness
                .into_iter()
                .for_each(|(object, readiness)| session.emit(Event::Readiness { object, readiness }));
            plan.removals.iter().for_each(|held| session.emit(Event::Removed(held.clone())));
            basis.objects.into_iter().for_each(|(id, seen)| session.note_seen(id, seen));
            Ok(())
        })
    }
}

/// The plan, if an apply would have nothing to write, to wait for or to record. Any fault is left for an apply to report.
async fn needless_plan(scope: Scope<'_>, objects: Vec<Object>) -> Option<Plan> {
    let Scope { session, app, options } = scope;
    let is_plain = options.recheck == Recheck::Shortcut
        && options.rollback.is_none()
        && options.saved_plan.is_none()
        && options.imports.is_empty();
    if !is_plain {
        return None;
    }
    let inventory = Inventory::counted(session, app).await?;
    let (state, trail) = (&inventory.state, inventory.state.history.as_ref());
    let mut endings = trail
        .into_iter()
        .flat_map(|trail| trail.current().map(|it| it.result).into_iter().chain([trail.last_run]));
    let has_ended_well = endings.all(|ending| matches!(ending, Ending::Ready | Ending::Applied));
    if state.lock.is_some() || state.paused.is_some() || state.rejection().is_some() || !has_ended_well {
        return None;
    }
    options.charts.check(Some(&inventory.version())).ok()?;

    let input = Input::resolve(scope, objects, false).await.ok()?;
    if trail.is_some_and(|trail| trail.input != Some(input.digest())) {
        return None;
    }
    let plan = planning::plan(scope, Purpose::Apply, &input, &inventory).await.ok()?;
    if !plan.refusals.is_empty()
        || !plan.hooks.phases.is_empty()
        || plan.intent(scope, &inventory, "").is_some()
    {
        return None;
    }
    let revising = Revising::plan(scope, &plan, &input, &inventory, false).await.ok()?;
    let is_needless =
        revising.state(None, &inventory).is_none() && (!options.wait || is_at_rest(scope, &plan).await);
    is_needless.then(|| plan.publish(scope, |_| None))
}
