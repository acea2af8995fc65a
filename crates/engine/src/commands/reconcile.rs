//! A run from top to bottom: resolve the input, plan, record the intent, execute.

use std::sync::Arc;

use moorline_manifest::Object;
use moorline_plan::Phase;
use tokio::sync::mpsc;

use crate::{
    Error, Event, Plan, Question,
    cluster::Scope,
    execution::execute,
    planning::{self, Input, Purpose, RunPlan},
    record::{
        import,
        inventory::{Inventory, Locked, load_when_free, run_id},
    },
    terms::Doing,
};

pub(super) async fn run(scope: Scope<'_>, purpose: Purpose, objects: Vec<Object>) -> Result<(), Error> {
    let (Scope { session, app, options }, id) = (scope, run_id());
    let (mut input, mut inventory) =
        tokio::try_join!(Input::resolve(scope, objects, false), load_when_free(session, app))?;
    if purpose == Purpose::Delete && !inventory.exists() {
        session.warn(format!("there is no app {app} with its inventory in namespace {}", app.namespace()));
    }

    // A plan holds only for the inventory that it was made against, so if another run gets in first there is a new one.
    let (plan, locked) = loop {
        options.charts.check(Some(&inventory.version()))?;
        if purpose == Purpose::Delete {
            input.recall_delete_hooks(scope, &inventory).await?;
        }
        let plan = planning::plan(scope, purpose, &input, &inventory).await?;
        let published = Arc::new(plan.publish(scope, |_| None));
        session.emit(Event::Planned(Arc::clone(&published)));
        if !plan.refusals.is_empty() {
            return Err(Error::Refused(plan.refusals.clone()));
        }
        if !plan.delete_hooks.is_empty() {
            confirm(scope, &published).await?;
            return Box::pin(delete_with_hooks(scope, input, inventory, &id)).await;
        }
        let Some(intent) = plan.intent(scope, &inventory, &id) else { break (plan, None) };
        confirm(scope, &published).await?;
        match Locked::take(scope, intent, &id).await? {
            Some(locked) => break (plan, Some(locked)),
            None => inventory = load_when_free(session, app).await?,
        }
    };

    execute(scope, &plan, &id, inventory, locked).await?;
    for source in &options.imports {
        import::retire(scope, source).await?;
    }
    if session.has_changes() && !options.charts.notes.trim().is_empty() {
        session.emit(Event::Notes { text: options.charts.notes.clone() });
    }
    Ok(())
}

/// Each step has a plan of its own, since a hook changes what the guards find.
async fn delete_with_hooks(
    scope: Scope<'_>,
    mut input: Input,
    mut inventory: Inventory,
    id: &str,
) -> Result<(), Error> {
    for phase in [Phase::PreDelete, Phase::PostDelete] {
        let hooks: Vec<_> = input.delete_hooks_of(phase, &inventory).into_iter().cloned().collect();
        if hooks.is_empty() {
            continue;
        }
        if phase == Phase::PostDelete {
            input.spare_for_last_hooks(&inventory);
            inventory =
                step(scope, planning::plan(scope, Purpose::Delete, &input, &inventory).await?, inventory, id)
                    .await?;
            input.staying = None;
        }
        inventory =
            step(scope, planning::plan_delete_hooks(scope, phase, hooks, &inventory).await?, inventory, id)
                .await?;
    }
    step(scope, planning::plan(scope, Purpose::Delete, &input, &inventory).await?, inventory, id)
        .await
        .map(drop)
}

/// What was confirmed holds only as long as no other run gets in between.
async fn step(scope: Scope<'_>, plan: RunPlan, inventory: Inventory, id: &str) -> Result<Inventory, Error> {
    if !plan.refusals.is_empty() {
        return Err(Error::Refused(plan.refusals.clone()));
    }
    let locked = match plan.intent(scope, &inventory, id) {
        Some(intent) => Some(Locked::take(scope, intent, id).await?.ok_or(Error::Superseded)?),
        None => None,
    };
    execute(scope, &plan, id, inventory, locked).await
}

async fn confirm(scope: Scope<'_>, plan: &Plan) -> Result<(), Error> {
    if !scope.options.ask || !plan.deletes() {
        return Ok(());
    }
    let (question, mut answer) = mpsc::channel(1);
    scope.session.emit(Event::Question(Question(question)));
    match scope.session.within_run(answer.recv()).await.doing("wait for an answer")? {
        Some(true) => Ok(()),
        _ => Err(Error::Declined),
    }
}
