//! Making one object match its manifest, or learning what that would do.

mod explain;
mod ownership;
mod predict;
mod remove;

use std::{sync::Arc, time::Duration};

use moorline_manifest::ObjectId;
use moorline_plan::{Action, Desired, Diff, Live, Member, Need, guard::Refusal};
use serde_json::Value;

use crate::{
    ApiError,
    api::{Detail, Request},
    discovery::Resource,
    input::{Input, Type},
    planning::Draft,
    run::Scope,
};

/// Each try is conditional on what it examined, and a controller may write in between.
const MAX_TRIES: u32 = 20;
const PAUSE: Duration = Duration::from_millis(50);
/// With several API servers, one may not serve a new CRD for some seconds after another does.
const SERVING_TRIES: u32 = 20;
/// No object has this `resourceVersion`, so an apply that states it can only create.
const ONLY_IF_ABSENT: &str = "1";

/// Why an object was not written.
#[derive(Debug)]
pub(crate) enum Trouble {
    Api(ApiError),
    /// Another owner claimed it since the plan was made.
    Taken(Box<Refusal>),
    /// Since the plan was made, a guard has come to object to its replacement.
    Guarded(Box<Refusal>),
    /// The object of this name has not gone, for this reason.
    InTheWay(String),
}

impl From<ApiError> for Trouble {
    fn from(error: ApiError) -> Self {
        Self::Api(error)
    }
}

impl From<serde_json::Error> for Trouble {
    fn from(error: serde_json::Error) -> Self {
        Self::Api(error.into())
    }
}

/// The server's reply to a write.
pub(crate) struct Written {
    pub(crate) live: Arc<Live>,
    /// The changed fields, if the options ask for them.
    pub(crate) diff: Option<Diff>,
}

/// A live object, whole and as metadata.
struct Examined {
    object: Value,
    live: Arc<Live>,
}

/// Writes one object of the input.
#[derive(Clone, Copy)]
pub(crate) struct Writer<'a> {
    pub(crate) scope: Scope<'a>,
    pub(crate) input: &'a Input,
    pub(crate) draft: &'a Draft,
    pub(crate) desired: &'a Desired,
    pub(crate) of_type: &'a Type,
    /// Its record from before this run.
    pub(crate) member: Option<&'a Member>,
    pub(crate) need: Need,
}

impl Writer<'_> {
    /// Writes the object, which the plan `seen` as this, or as absent.
    pub(crate) async fn write(self, seen: Option<&Arc<Live>>) -> Result<Written, Trouble> {
        let hasty = match seen {
            None => self.create().await,
            Some(seen) if self.need.action == Action::Replace => self.replace(seen.uid()).await,
            Some(seen) if self.is_routine(seen) => self.update(seen).await,
            Some(_) => return self.write_with_care().await,
        };
        match hasty {
            Err(Trouble::Api(error))
                if error.is_conflict()
                    || matches!(error.code(), Some(404 | 422)) && seen.is_some()
                    || error.dropped_version().is_some() =>
            {
                self.write_with_care().await
            }
            outcome => outcome,
        }
    }

    /// Whether a plain apply is likely to be all that it takes.
    fn is_routine(self, seen: &Live) -> bool {
        let is_drift = self.need == Need { action: Action::Update, same_manifest: true };
        matches!(self.need.action, Action::Update | Action::Unchanged)
            && !(is_drift
                || seen.is_terminating()
                || self.desired.has_generated_fields()
                || self.scope.options.diff)
    }

    async fn create(self) -> Result<Written, Trouble> {
        self.create_as(self.desired.object().value()).await
    }

    async fn create_as(self, body: &Value) -> Result<Written, Trouble> {
        let request = self.apply(body, &[("resourceVersion", ONLY_IF_ABSENT)]).detail(Detail::Metadata);
        let mut tries = 0..SERVING_TRIES;
        let live = loop {
            match self.scope.session.call(&request).await {
                Err(error) if self.is_not_yet_served(&error) && tries.next().is_some() => {
                    self.scope.session.pause(PAUSE * tries.start).await?
                }
                reply => break reply?,
            }
        };
        Ok(Written {
            live: Arc::new(live),
            diff: self.scope.options.diff.then(|| Diff::of_new(self.id(), body)),
        })
    }

    fn is_not_yet_served(self, error: &ApiError) -> bool {
        self.of_type.is_declared && error.is_not_found() && error.missing().is_none()
    }

    /// Unforced, so that the server itself reports whatever has changed since the plan.
    async fn update(self, seen: &Live) -> Result<Written, Trouble> {
        let body = self.desired.object().value();
        self.hand_over(&self.handover(seen, body)).await?;
        let request = self.apply(body, &[("uid", seen.uid())]).detail(Detail::Metadata);
        Ok(Written { live: Arc::new(self.scope.session.call(&request).await?), diff: None })
    }

    /// Examines the object and writes over exactly that, again and again until nobody gets in between.
    async fn write_with_care(self) -> Result<Written, Trouble> {
        let (mut tries, mut substitutes) = (0, self.need.same_manifest);
        loop {
            tries += 1;
            let outcome = match self.examine().await? {
                None => self.create().await,
                Some(Examined { live, .. }) if live.is_terminating() => {
                    self.outwait(live).await?;
                    self.create().await
                }
                Some(examined) => self.overwrite(&examined, substitutes).await,
            };
            match outcome {
                Err(Trouble::Api(error)) if error.is_conflict() && tries < MAX_TRIES => {
                    self.scope.session.pause(PAUSE * tries).await?
                }
                // What someone put in the place of ours can make the merged object invalid.
                Err(Trouble::Api(error)) if error.code() == Some(422) && !substitutes => substitutes = true,
                Err(Trouble::Api(ref error))
                    if let Some(dropped) = error.dropped_version().filter(|_| tries < MAX_TRIES) =>
                {
                    self.forget_version(dropped).await?
                }
                outcome => return outcome,
            }
        }
    }

    async fn overwrite(self, examined: &Examined, substitutes: bool) -> Result<Written, Trouble> {
        let Scope { app, options, .. } = self.scope;
        self.check_owner(&examined.live)?;
        let body = self.desired.keeping_generated(&examined.object);
        let handed_over = self.hand_over(&self.full_handover(examined, &body, substitutes)).await?;
        let live = handed_over.as_ref().unwrap_or(&examined.live);
        let reply = self.force(body, &examined.object, live, false).await?;
        let diff = match options.diff {
            true => Some(Diff::between(
                app,
                self.id(),
                &examined.object,
                &serde_json::from_slice(&reply)?,
                self.need.same_manifest,
            )),
            false => None,
        };
        Ok(Written { live: Arc::new(serde_json::from_slice(&reply)?), diff })
    }

    async fn examine(self) -> Result<Option<Examined>, Trouble> {
        let object: Value = match self.scope.session.find(&self.resource().get(self.id())).await {
            Ok(Some(object)) => object,
            Err(error) if !self.is_not_yet_served(&error) => return Err(error.into()),
            _ => return Ok(None),
        };
        if self.id().is_secret() {
            self.scope.session.hide(&object["data"]);
        }
        Ok(Some(Examined { live: Arc::new(Live::from_value(&object)?), object }))
    }

    /// An apply of `body`, with these fields of `metadata` as its preconditions.
    fn apply(self, body: &Value, preconditions: &[(&str, &str)]) -> Request {
        let mut body = body.clone();
        for (field, value) in preconditions {
            body["metadata"][*field] = (*value).into();
        }
        self.resource().get(self.id()).apply(&body).manager(self.scope.app.field_manager())
    }

    fn id(&self) -> &ObjectId {
        self.desired.id()
    }

    fn resource(&self) -> &Resource {
        &self.of_type.resource
    }
}
