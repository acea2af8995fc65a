//! Saying what a run would do, without a single write.

use std::{collections::HashMap, sync::Arc};

use futures::{StreamExt, stream};
use moorline_manifest::ObjectId;
use moorline_plan::{Action, Diff, guard::Fate};

use crate::{
    ApiError, DryRun, Error, Event, Failure, Removal,
    cluster::Scope,
    planning::{self, Input, Item, Purpose, RunPlan, Submission, Trouble},
    record::inventory::Inventory,
    terms::Reason,
};

/// Plans against the inventory as it is, locked or not, and reports the plan as if it were carried out.
pub(crate) async fn run(
    scope: Scope<'_>,
    purpose: Purpose,
    objects: Vec<crate::Object>,
    dry_run: DryRun,
) -> Result<(), Error> {
    let session = scope.session;
    scope.options.charts.check(None)?;
    let (mut input, inventory) =
        tokio::try_join!(Input::resolve(scope, objects, true), Inventory::load(session, scope.app))?;
    if let Some(lock) = &inventory.state.lock {
        session.warn(format!("the app is locked by {}, so this may soon be out of date", lock.holder));
    }
    if purpose == Purpose::Delete {
        input.recall_delete_hooks(scope, &inventory).await?;
    }
    let plan = planning::plan(scope, purpose, &input, &inventory).await?;
    let sent: Vec<_> = (0..plan.items.len()).filter(|index| plan.items[*index].is_sent).collect();
    let predictions: Vec<_> = sent.iter().map(|index| predict(scope, &plan, *index, dry_run)).collect();
    let predictions: Vec<_> =
        stream::iter(predictions).buffered(session.cluster().window().widest()).collect().await;

    let (mut events, mut failures, mut actions) = (Vec::new(), Vec::new(), HashMap::new());
    for (index, prediction) in sent.into_iter().zip(predictions) {
        let action = actions.entry(index).or_insert(plan.items[index].need.action);
        match prediction {
            Err(why) => {
                failures.push(why?);
                continue;
            }
            Ok(None) => {}
            Ok(Some(diff)) => {
                if matches!(action, Action::Update | Action::Unchanged) {
                    *action = if diff.fields.is_empty() { Action::Unchanged } else { Action::Update };
                }
                events.extend(
                    (scope.options.diff && !diff.fields.is_empty()).then(|| Event::Diff(Arc::new(diff))),
                );
            }
        }
        if *action != Action::Unchanged {
            events.push(Event::Applied { object: plan.items[index].id().clone(), action: *action });
        }
    }
    let plan = Arc::new(plan.publish(scope, |index| actions.get(&index).copied()));
    let remaining =
        plan.removals.iter().filter(|removal| purpose == Purpose::Delete && removal.fate == Fate::Hold);
    failures.extend(
        remaining.map(|Removal { object, reason, .. }| {
            Failure::new(object, format!("would remain, since {reason}"))
        }),
    );
    session.emit(Event::Planned(Arc::clone(&plan)));
    events
        .into_iter()
        .chain(plan.removals.iter().cloned().map(Event::Removed))
        .for_each(|event| session.emit(event));
    let failures: Vec<_> = failures.into_iter().map(|failure| session.fail(failure)).collect();
    match (plan.refusals.is_empty(), failures.is_empty()) {
        (false, _) => Err(Error::Refused(plan.refusals.clone())),
        (true, false) => Err(Error::Failed(failures)),
        (true, true) => Ok(()),
    }
}

/// The changes to one object, as far as the server can tell them now.
async fn predict(
    scope: Scope<'_>,
    plan: &RunPlan,
    index: usize,
    dry_run: DryRun,
) -> Result<Option<Diff>, Result<Failure, Error>> {
    let (submission, item) = (plan.submission(scope, index), &plan.items[index]);
    let is_new = matches!(item.need.action, Action::Create | Action::Replace);
    let prediction = match (dry_run, item.need.action) {
        (DryRun::Client, _) => return Ok(None),
        (_, Action::Replace) => submission.predict_replacement().await.map_err(Trouble::Api),
        _ if !item.is_served => return without_dry_run(submission, is_new).await,
        _ if item.live.is_none() && is_new => submission.predict_new().await.map_err(Trouble::Api),
        _ => submission.predict().await,
    };
    match prediction {
        Ok(diff) => Ok(Some(diff)),
        Err(Trouble::Api(error)) if will_pass(scope, plan, index, &error) => {
            without_dry_run(submission, is_new).await
        }
        // Its namesake is still there, in a Namespace or of a CRD that is on its way out.
        Err(Trouble::Api(error)) if is_new && error.is_conflict() => Ok(Some(submission.as_new())),
        Err(Trouble::Api(error)) if error.is_forbidden() && error.reason() == Reason::LacksRight => {
            let message =
                format!("cannot be previewed, since a dry run takes the same rights as the write: {error}");
            Err(submission.explain(error.into()).map(|failure| Failure { message, remedy: None, ..failure }))
        }
        Err(trouble) => Err(submission.explain(trouble)),
    }
}

/// The changes to an object that the server can judge only after what the real run applies first.
async fn without_dry_run(
    submission: Submission<'_>,
    is_new: bool,
) -> Result<Option<Diff>, Result<Failure, Error>> {
    if is_new {
        return Ok(Some(submission.as_new()));
    }
    match submission.estimate().await {
        Err(error) if error.ends_run() => Err(submission.explain(error.into())),
        // An estimate is too weak a reason to call the object unchanged.
        estimate => Ok(estimate.ok().flatten().filter(|diff| !diff.fields.is_empty())),
    }
}

/// Whether a dry run failed only for want of what the real run applies first.
fn will_pass(scope: Scope<'_>, plan: &RunPlan, index: usize, error: &ApiError) -> bool {
    let Scope { app, options, .. } = scope;
    let earlier = plan.items[index].after.iter().map(|edge| &plan.items[edge.on]);
    let mut pending = earlier.filter(|item| item.is_sent).map(Item::id);
    match error.missing() {
        Some(("namespaces", name)) => {
            let namespace = ObjectId::new("", "Namespace", "", name);
            pending.any(|id| *id == namespace)
                || options.create_namespace && name == options.namespace
                || options.siblings.heir(app, &namespace).is_some()
        }
        _ if error.ends_run() => false,
        _ if error.reason() == Reason::NoDryRun => true,
        _ if matches!(error.code(), Some(403 | 404)) => pending.next().is_some(),
        _ => pending.any(ObjectId::is_crd),
    }
}
