//! A run from top to bottom: plan, record the intent and the revision, execute, record the result.

use std::sync::Arc;

use moorline_plan::Phase;
use tokio::sync::mpsc;

use crate::{
    DryRun, Ending, Error, Event, Failure, Guard, Plan, Question, Refusal,
    cluster::Scope,
    execution::{Chronicle, execute, wait::is_interference},
    planning::{self, Input, Purpose, Revising, RunPlan},
    record::{
        import,
        inventory::{Inventory, Locked, load_when_free, run_id},
    },
    terms::Doing,
};

/// What a run is to do, once that is published and its intent recorded.
struct Decision {
    run_id: String,
    plan: RunPlan,
    revising: Revising,
    /// The one that the plan was made against.
    inventory: Inventory,
    locked: Option<Locked>,
}

/// Sets `failed_revision` if the run's revision has never been ready, and is itself the reason why it fails.
///
/// A daemon has thousands of runs that only wait, so each step is boxed, and its memory goes when it ends.
pub(super) async fn run(
    scope: Scope<'_>,
    purpose: Purpose,
    mut input: Input,
    inventory: Inventory,
    failed_revision: &mut Option<u32>,
) -> Result<(), Error> {
    match Box::pin(decide(scope, purpose, &mut input, inventory)).await? {
        hooked if !hooked.plan.delete_hooks.is_empty() => {
            let Decision { inventory, run_id, .. } = *hooked;
            Box::pin(async move { delete_with_hooks(scope, input, inventory, &run_id).await }).await
        }
        decision => carry_out(scope, decision, failed_revision).await,
    }
}

async fn decide(
    scope: Scope<'_>,
    purpose: Purpose,
    input: &mut Input,
    mut inventory: Inventory,
) -> Result<Box<Decision>, Error> {
    let (Scope { session, app, options }, run_id) = (scope, run_id());
    if purpose == Purpose::Delete && !inventory.exists() {
        session.warn(format!("there is no app {app} with its inventory in namespace {}", app.namespace()));
    }
    let rejection = inventory.state.rejection().copied();

    // A plan holds only for the inventory that it was made against, so if another run gets in first there is a new one.
    let (plan, revising, locked) = loop {
        if let Some(refusal) = planning::paused(scope, &inventory) {
            return Err(Error::Refused(vec![refusal]));
        }
        if options.obeys_rollback && inventory.state.rejection() != rejection.as_ref() {
            return Err(Error::Superseded);
        }
        options.charts.check(Some(&inventory.version()))?;
        if purpose == Purpose::Delete {
            input.recall_delete_hooks(scope, &inventory).await?;
        }
        let plan = planning::plan(scope, purpose, input, &inventory).await?;
        let published = publish(scope, &plan, input, &inventory).await?;
        if !plan.delete_hooks.is_empty() {
            confirm(scope, &published).await?;
            break (plan, Revising::default(), None);
        }
        let (mut intent, mut revising) = (plan.intent(scope, &inventory, &run_id), Revising::default());
        if purpose == Purpose::Apply {
            revising = Box::pin(Revising::plan(scope, &plan, input, &inventory, intent.is_some())).await?;
            intent = revising.state(intent, &inventory);
        }
        let Some(intent) = intent else { break (plan, revising, None) };
        confirm(scope, &published).await?;
        match Locked::take(scope, intent, &run_id).await? {
            Some(locked) => break (plan, revising, Some(locked)),
            None => inventory = load_when_free(session, app).await?,
        }
    };
    Ok(Box::new(Decision { run_id, plan, revising, inventory, locked }))
}

async fn carry_out(
    scope: Scope<'_>,
    decision: Box<Decision>,
    failed_revision: &mut Option<u32>,
) -> Result<(), Error> {
    let Scope { session, options, .. } = scope;
    let Decision { run_id, plan, revising, inventory, mut locked } = *decision;
    let chronicle = Box::pin(Chronicle::begin(scope, &plan, revising, locked.as_mut())).await?;
    let outcome = execute(scope, &plan, &run_id, inventory, locked).await;
    if let Some(chronicle) = chronicle {
        let is_untried = chronicle.entry.result != Ending::Ready;
        let is_own = |failure: &Failure| plan.find(&failure.object).is_some() && !is_interference(failure);
        let is_at_fault = matches!(&outcome, Err(Error::Failed(failures)) if failures.iter().all(is_own));
        *failed_revision = (is_untried && is_at_fault).then_some(chronicle.entry.revision);
        Box::pin(chronicle.end(scope, outcome.as_ref())).await;
    }
    outcome?;
    for source in &plan.imports {
        Box::pin(import::retire(scope, source)).await?;
    }
    if session.has_changes() && !options.charts.notes.trim().is_empty() {
        session.emit(Event::Notes { text: options.charts.notes.clone() });
    }
    Ok(())
}

/// Tells the caller the plan, and fails if a guard refuses it.
async fn publish(
    scope: Scope<'_>,
    plan: &RunPlan,
    input: &Input,
    inventory: &Inventory,
) -> Result<Arc<Plan>, Error> {
    let mut published = plan.publish(scope, |_| None);
    if scope.options.saved_plan.is_some() {
        published.refusals.extend(plan.staleness(
            scope,
            inventory,
            &Box::pin(plan.predict(scope, DryRun::Server)).await?,
        ));
    }
    if scope.options.saves_plan && scope.options.saved_plan.is_none() && !published.refusals.is_empty() {
        // The refusal stands even if this cannot be found out.
        Box::pin(propose(scope, input, inventory, &mut published)).await.ok();
    }
    let published = Arc::new(published);
    scope.session.emit(Event::Planned(Arc::clone(&published)));
    if published.refusals.is_empty() {
        Ok(published)
    } else {
        Err(Error::Refused(published.refusals.clone()))
    }
}

/// Adds what the run would do with its refusals lifted, and the refusals that only show then.
async fn propose(
    scope: Scope<'_>,
    input: &Input,
    inventory: &Inventory,
    published: &mut Plan,
) -> Result<(), Error> {
    for _ in Guard::ALL {
        let mut options = scope.options.clone();
        options.allow.extend(published.refusals.iter().map(Refusal::exception));
        let scope = Scope { options: &options, ..scope };
        let plan = planning::plan(scope, Purpose::Apply, input, inventory).await?;
        if plan.refusals.iter().any(|refusal| refusal.is_lifted(&options.allow)) {
            break;
        }
        if plan.refusals.is_empty() {
            let predictions = plan.predict(scope, DryRun::Server).await?;
            published.saved = Some(plan.save(scope, inventory, &predictions));
            let diffs =
                predictions.into_iter().filter_map(|it| it.outcome.ok().flatten()).filter(|_| options.diff);
            diffs.for_each(|diff| scope.session.emit(Event::Diff(diff.into())));
            break;
        }
        published.refusals.extend_from_slice(&plan.refusals);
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
