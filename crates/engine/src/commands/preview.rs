//! Saying what a run would do, without a single write.

use std::{collections::HashMap, sync::Arc};

use moorline_plan::{Action, guard::Fate};

use crate::{
    DryRun, Error, Event, Failure, Removal,
    cluster::Scope,
    planning::{self, Input, Prediction, Purpose},
    record::inventory::Inventory,
};

/// Plans against the inventory as it is, locked or not, and reports the plan as if it were carried out.
pub(super) async fn run(
    scope: Scope<'_>,
    purpose: Purpose,
    mut input: Input,
    inventory: Inventory,
    dry_run: DryRun,
) -> Result<(), Error> {
    let Scope { session, options, .. } = scope;
    if let Some(lock) = &inventory.state.lock {
        session.warn(format!("the app is locked by {}, so this may soon be out of date", lock.holder));
    }
    if purpose == Purpose::Delete {
        input.recall_delete_hooks(scope, &inventory).await?;
    }
    let plan = planning::plan(scope, purpose, &input, &inventory).await?;
    let predictions =
        plan.predict(scope, if options.saved_plan.is_some() { DryRun::Server } else { dry_run }).await?;
    let actions: HashMap<_, _> = predictions.iter().map(|it| (it.index, it.action)).collect();
    let mut published = plan.publish(scope, |index| actions.get(&index).copied());
    published.refusals.extend(plan.staleness(scope, &inventory, &predictions));
    published.saved = options.saves_plan.then(|| plan.save(scope, &inventory, &predictions));

    let (mut events, mut failures) = (Vec::new(), Vec::new());
    for Prediction { index, action, outcome } in predictions {
        match outcome {
            Err(failure) => failures.push(failure),
            Ok(diff) => {
                events.extend(
                    diff.filter(|diff| options.diff && !diff.fields.is_empty())
                        .map(Arc::new)
                        .map(Event::Diff),
                );
                let object = plan.items[index].id().clone();
                events.extend((action != Action::Unchanged).then_some(Event::Applied { object, action }));
            }
        }
    }
    let plan = Arc::new(published);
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
