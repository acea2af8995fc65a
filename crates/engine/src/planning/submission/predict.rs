//! What a write would do, by dry runs.

use moorline_plan::{Diff, Live, fields::names_immutable_field};
use serde_json::{Value, json};

use super::{Examined, MAX_TRIES, ONLY_IF_ABSENT, PAUSE, Submission, Trouble};
use crate::{
    ApiError,
    cluster::api::{Detail, Request},
    terms::Reason,
};

impl Submission<'_> {
    /// The fields that a write would change, or why the server would reject it.
    pub(crate) async fn predict(self) -> Result<Diff, Trouble> {
        let _room = self.scope.session.room_for(self.desired.object().value()).await?;
        let (mut tries, mut substitutes) = (0, self.need.same_manifest);
        loop {
            tries += 1;
            let outcome = match self.examine().await? {
                None => self.predict_new().await,
                Some(examined) if examined.live.is_terminating() => Ok(self.as_new()),
                Some(examined) => self.predict_over(&examined, substitutes).await,
            };
            match outcome {
                Err(error) if error.is_conflict() && tries < MAX_TRIES => {
                    self.scope.session.pause(PAUSE * tries).await?
                }
                Err(error) if error.is_invalid() && !substitutes => substitutes = true,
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
    pub(crate) async fn try_as_successor(self, body: &Value) -> Result<(), ApiError> {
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

    /// The changes as far as they can be told without the server, which will know the object's CRD only later.
    pub(crate) async fn estimate(self) -> Result<Option<Diff>, ApiError> {
        let session = self.scope.session;
        let (discovery, kind) = (session.discovery().await?, self.id().group_kind());
        let served =
            discovery.version(&kind, &self.resource().version).or_else(|| discovery.preferred(&kind));
        let Some(served) = served else { return Ok(None) };
        let Some(object) = session.find::<Value>(&served.get(self.id())).await? else { return Ok(None) };
        let examined = Examined { live: Live::from_value(&object)?.into(), object };
        let body = self.body_over(&examined.object, false);
        let after = self.full_handover(&examined, &body, false).outcome(&examined.object, &body);
        Ok(Some(Diff::between(self.scope.app, self.id(), &examined.object, &after, self.need.same_manifest)))
    }

    async fn predict_over(self, examined: &Examined, substitutes: bool) -> Result<Diff, ApiError> {
        let before = &examined.object;
        let manifest = self.body_over(before, substitutes);
        let handover = self.full_handover(examined, &manifest, substitutes);
        self.check_headless(&handover, before)?;
        let mut body = manifest.clone();
        let after = match self.force(&mut body, before, &examined.live, true).await {
            Ok(_) if handover.empties_a_field() => {
                self.try_whole(before, &handover.outcome(before, &body)).await
            }
            Ok(reply) => {
                let mut after = serde_json::from_slice(&reply)?;
                let handed_over = handover.predict(&mut after);
                self.keep_replicas(before, &mut after);
                // A field that leaves may have a default, which only the server knows.
                match handed_over {
                    true => match self.try_whole(before, &after).await {
                        Err(error) if is_conclusive(&error) => Err(error),
                        defaulted => Ok(defaulted.unwrap_or(after)),
                    },
                    false => Ok(after),
                }
            }
            // The write mends `managedFields` first, which a dry run cannot.
            Err(error)
                if error.reason() == Reason::VersionClash
                    || error.is_invalid() && (handover.patch().is_some() || handover.empties_a_field()) =>
            {
                self.try_whole(before, &handover.outcome(before, &body)).await
            }
            Err(error) => Err(error),
        };
        let after = after.map_err(|error| self.narrow(error, &handover, before, &body))?;
        Ok(Diff::between(self.scope.app, self.id(), before, &after, self.need.same_manifest))
    }

    /// Asks what the server would store if `after` took the place of `before`.
    pub(crate) async fn try_whole(self, before: &Value, after: &Value) -> Result<Value, ApiError> {
        self.scope.session.call(&self.overwriting(before, after).dry_run(true)).await
    }

    /// The JSON patch that puts `after` in the place of `before`. A `PUT` would need a right that an apply does not.
    pub(crate) fn overwriting(self, before: &Value, after: &Value) -> Request {
        let path = |key: &str| format!("/{}", moorline_manifest::pointer_token(key));
        let dropped = before.as_object().into_iter().flatten().filter(|(key, _)| after.get(key).is_none());
        let dropped = dropped.map(|(key, _)| json!({"op": "remove", "path": path(key)}));
        let fields = after.as_object().into_iter().flatten();
        let fields = fields.map(|(key, value)| json!({"op": "add", "path": path(key), "value": value}));
        let operations: Vec<_> = dropped.chain(fields).collect();
        self.resource().get(self.id()).patch(&operations).manager(self.scope.app.field_manager())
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

/// Whether the write would meet this error too, or the dry run has to be made again.
fn is_conclusive(error: &ApiError) -> bool {
    error.is_conflict() || error.ends_run() || only_immutable_fields(error)
}

fn only_immutable_fields(error: &ApiError) -> bool {
    let causes = error.causes();
    error.is_invalid()
        && !causes.is_empty()
        && causes.iter().all(|cause| names_immutable_field(&cause.message))
}

/// The old object still has its node ports and its share of a quota, and some webhooks allow no dry run.
fn says_nothing_of_successor(error: &ApiError) -> bool {
    matches!(error.reason(), Reason::Occupied | Reason::NoDryRun)
}
