//! What a write would do, by dry runs.

use moorline_plan::{Diff, fields::names_immutable_field};
use serde_json::{Value, json};

use super::{Examined, MAX_TRIES, ONLY_IF_ABSENT, PAUSE, Trouble, Writer};
use crate::{
    ApiError,
    api::{Detail, Request},
};

impl Writer<'_> {
    /// The fields that [`write`](Self::write) would change, or why the server would reject it.
    pub(crate) async fn predict(self) -> Result<Diff, Trouble> {
        let mut tries = 0;
        loop {
            tries += 1;
            let outcome = match self.examine().await? {
                None => self.predict_new().await,
                Some(examined) if examined.live.is_terminating() => Ok(self.as_new()),
                Some(examined) => self.predict_over(&examined).await,
            };
            match outcome {
                Err(error) if error.is_conflict() && tries < MAX_TRIES => {
                    self.scope.session.pause(PAUSE * tries).await?
                }
                outcome => return Ok(outcome?),
            }
        }
    }

    /// Asks whether the server would take the object as a new one.
    pub(crate) async fn predict_new(self) -> Result<Diff, ApiError> {
        let request = self.apply(self.desired.object().value(), &[("resourceVersion", ONLY_IF_ABSENT)]);
        self.scope.session.send(&request.detail(Detail::Metadata).dry_run(true)).await?;
        Ok(self.as_new())
    }

    /// Asks whether the server would take the object once its namesake is gone.
    pub(crate) async fn predict_replacement(self) -> Result<Diff, ApiError> {
        self.try_as_successor(self.desired.object().value()).await.map(|()| self.as_new())
    }

    /// A create is validated and admitted before the server notices that its name is taken.
    pub(super) async fn try_as_successor(self, body: &Value) -> Result<(), ApiError> {
        let request = Request::create(self.resource(), &self.id().namespace, body);
        let request = request.manager(self.scope.app.field_manager()).detail(Detail::Metadata).dry_run(true);
        match self.scope.session.send(&request).await {
            Err(error) if !error.is_conflict() && !says_nothing_of_successor(&error) => Err(error),
            _ => Ok(()),
        }
    }

    /// A new object is shown as it was written, since defaults would only be noise.
    pub(crate) fn as_new(self) -> Diff {
        Diff::of_new(self.id(), self.desired.object().value())
    }

    async fn predict_over(self, examined: &Examined) -> Result<Diff, ApiError> {
        let (session, app, before) = (self.scope.session, self.scope.app, &examined.object);
        let body = self.desired.keeping_generated(before);
        let object = self.resource().get(self.id()).manager(app.field_manager()).dry_run(true);
        let after = match self.force(body.clone(), before, &examined.live, true).await {
            Ok(reply) => {
                let mut after = serde_json::from_slice(&reply)?;
                let handed_over =
                    self.full_handover(examined, &body, self.need.same_manifest).predict(&mut after);
                self.keep_replicas(before, &mut after);
                // A field that leaves may have a default, which only the server knows.
                match handed_over {
                    true => match session.call(&object.patch(&overwriting(before, &after))).await {
                        Err(error) if error.is_conflict() || error.ends_run() => return Err(error),
                        defaulted => defaulted.unwrap_or(after),
                    },
                    false => after,
                }
            }
            Err(error) if error.code() == Some(422) && !only_immutable_fields(&error) => {
                let handover = self.full_handover(examined, &body, true);
                if handover.patch().is_none() {
                    return Err(error);
                }
                session.call(&object.merge(&handover.approximation(before))).await?
            }
            Err(error) => return Err(error),
        };
        Ok(Diff::between(app, self.id(), before, &after, self.need.same_manifest))
    }

    /// A dry run cannot let go of `replicas` first, as the write does.
    fn keep_replicas(self, before: &Value, after: &mut Value) {
        let lets_go = self.resource().scalable && self.desired.object().value()["spec"]["replicas"].is_null();
        if let (true, Some(count), Some(Value::Object(spec))) =
            (lets_go, before.pointer("/spec/replicas"), after.get_mut("spec"))
        {
            spec.insert("replicas".to_owned(), count.clone());
        }
    }
}

impl Trouble {
    /// Whether the object would be taken if it were made anew.
    pub(crate) fn is_immutable(&self) -> bool {
        matches!(self, Self::Api(error) if only_immutable_fields(error))
    }
}

/// The JSON patch that puts `after` in the place of `before`. A `PUT` would need a right that an apply does not.
fn overwriting(before: &Value, after: &Value) -> Vec<Value> {
    let dropped = before.as_object().into_iter().flatten().filter(|(key, _)| after.get(key).is_none());
    let dropped = dropped.map(|(key, _)| json!({"op": "remove", "path": format!("/{key}")}));
    let fields = after.as_object().into_iter().flatten();
    dropped
        .chain(fields.map(|(key, value)| json!({"op": "add", "path": format!("/{key}"), "value": value})))
        .collect()
}

fn only_immutable_fields(error: &ApiError) -> bool {
    let causes = error.causes();
    error.code() == Some(422)
        && !causes.is_empty()
        && causes.iter().all(|cause| names_immutable_field(&cause.message))
}

/// The old object still has its node ports and its share of a quota, and some webhooks allow no dry run.
fn says_nothing_of_successor(error: &ApiError) -> bool {
    let message = error.to_string();
    ["already allocated", "exceeded quota", "does not support dry run"]
        .iter()
        .any(|words| message.contains(words))
}
