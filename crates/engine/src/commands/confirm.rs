//! Finding from a census that an app needs nothing.

use std::sync::Arc;

use moorline_manifest::Object;

use super::reconcile;
use crate::{
    App, Census, Ending, Error, Event, Options, Recheck, Run,
    cluster::Scope,
    planning::{self, Input, Purpose, Revising, RunPlan},
    record::inventory::{Inventory, run_id},
};

impl Census {
    /// As [`Cluster::apply`](crate::Cluster::apply) for an app that is as wanted, and with no request if it is ready.
    ///
    /// For any other app it ends with [`Error::Outdated`], before it has told a plan or written anything. Then apply it.
    pub fn confirm(self: &Arc<Self>, app: App, objects: Vec<Object>, options: Options) -> Run {
        let (span, is_counted) = (tracing::info_span!("confirm", %app), self.is_for(&app));
        // A long wait must not keep the lists.
        let census = Arc::downgrade(self);
        Run::start(&self.cluster, options, span, move |session, options| async move {
            let scope = Scope { session: &session.consulting(census), app: &app, options: &options };
            let idle = if is_counted { Box::pin(idle_plan(scope, objects)).await } else { None };
            let (_input, plan, revising, inventory) = idle.ok_or(Error::Outdated)?;
            session.emit(Event::Planned(Arc::new(plan.publish(scope, |_| None))));
            Box::pin(reconcile::carry_out(scope, &plan, revising, inventory, None, &run_id(), &mut None))
                .await
        })
    }
}

/// The plan, if it leaves nothing to write, whatever comes of the wait. Any fault is left for an apply to report.
async fn idle_plan(scope: Scope<'_>, objects: Vec<Object>) -> Option<(Input, RunPlan, Revising, Inventory)> {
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
    let is_untried = trail.and_then(|trail| trail.current()).is_some_and(|it| it.result != Ending::Ready);
    if state.lock.is_some()
        || state.paused.is_some()
        || state.rejection().is_some()
        || is_untried && options.rollback_on_failure
    {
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
    revising.state(None, &inventory).is_none().then_some((input, plan, revising, inventory))
}
