//! What the server says that a plan's writes would change.

use futures::{StreamExt, stream};
use moorline_manifest::ObjectId;
use moorline_plan::{Action, Diff};

use super::{Item, RunPlan, Submission, Trouble};
use crate::{ApiError, DryRun, Error, Failure, cluster::Scope, terms::Reason};

/// What would come of sending one object.
pub(crate) struct Prediction {
    /// Its place in the plan.
    pub(crate) index: usize,
    pub(crate) action: Action,
    /// Its changes, if they can be told.
    pub(crate) outcome: Result<Option<Diff>, Failure>,
}

impl RunPlan {
    /// One for each object that is sent.
    pub(crate) async fn predict(&self, scope: Scope<'_>, dry_run: DryRun) -> Result<Vec<Prediction>, Error> {
        let sent: Vec<_> = (0..self.items.len()).filter(|index| self.items[*index].is_sent).collect();
        let answers: Vec<_> = sent.iter().map(|index| predict(scope, self, *index, dry_run)).collect();
        let answers: Vec<_> =
            stream::iter(answers).buffered(scope.session.cluster().window().widest()).collect().await;
        let prediction = |(index, answer): (usize, Result<Option<Diff>, _>)| {
            let action = match (self.items[index].need.action, &answer) {
                (Action::Update | Action::Unchanged, Ok(Some(diff))) if diff.fields.is_empty() => {
                    Action::Unchanged
                }
                (Action::Unchanged, Ok(Some(_))) => Action::Update,
                (planned, _) => planned,
            };
            let outcome = answer.map(Ok).or_else(|why: Result<Failure, Error>| why.map(Err))?;
            Ok(Prediction { index, action, outcome })
        };
        sent.into_iter().zip(answers).map(prediction).collect()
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
