//! Making one object match its manifest.

mod mend;
mod remove;

use std::{ops::Deref, sync::Arc};

use moorline_plan::{Action, Desired, Diff, Live, Need, fields::Handover, guard::Spared};
use serde_json::Value;

use crate::{
    cluster::{Scope, api::Detail},
    planning::{
        RunPlan, Submission, Trouble,
        submission::{Examined, MAX_TRIES, ONLY_IF_ABSENT, PAUSE},
    },
    terms::Reason,
};

/// With several API servers, one may not serve a new CRD for some seconds after another does.
const SERVING_TRIES: u32 = 20;

/// The server's reply to a write.
pub(crate) struct Written {
    pub(crate) live: Arc<Live>,
    /// The changed fields, if the options ask for them.
    pub(crate) diff: Option<Diff>,
}

/// Sends a [`Submission`] for real.
#[derive(Clone, Copy)]
pub(crate) struct Writer<'a> {
    submission: Submission<'a>,
    /// The guards look again just before a replacement.
    plan: &'a RunPlan,
}

impl<'a> Deref for Writer<'a> {
    type Target = Submission<'a>;

    fn deref(&self) -> &Submission<'a> {
        &self.submission
    }
}

impl<'a> Writer<'a> {
    pub(crate) fn new(scope: Scope<'a>, plan: &'a RunPlan, index: usize) -> Self {
        Self { submission: plan.submission(scope, index), plan }
    }

    /// For a hook, whose need is known only when its turn comes.
    pub(crate) fn needing(mut self, need: Need) -> Self {
        self.submission.need = need;
        self
    }

    /// For a hook, whose manifest says what it is started for.
    pub(crate) fn of(mut self, desired: &'a Desired) -> Self {
        self.submission.desired = desired;
        self
    }

    /// Writes the object, which the plan `seen` as this, or as absent.
    pub(crate) async fn write(self, seen: Option<&Arc<Live>>) -> Result<Written, Trouble> {
        let mut tries = 0..SERVING_TRIES;
        loop {
            match self.write_once(seen).await {
                Err(Trouble::Api(error)) if self.met_old_schema(&error) && tries.next().is_some() => {
                    self.scope.session.pause(PAUSE * tries.start).await?
                }
                outcome => return outcome,
            }
        }
    }

    async fn write_once(self, seen: Option<&Arc<Live>>) -> Result<Written, Trouble> {
        let hasty = match seen {
            None => self.create().await,
            Some(seen) if self.need.action == Action::Replace => self.replace(seen.uid()).await,
            Some(seen) if self.is_routine(seen) => {
                let handover = self.handover(seen, self.desired.object().value());
                if handover.drops_cluster_ip() || handover.empties_a_field() {
                    return self.write_with_care().await;
                }
                self.update(seen, &handover).await
            }
            Some(_) => return self.write_with_care().await,
        };
        match hasty {
            Err(Trouble::Api(error))
                if error.is_conflict()
                    || matches!(error.code(), Some(404 | 422)) && seen.is_some()
                    || error.reason() == Reason::VersionClash =>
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
                || self.desired.had_nulls() && self.has_same_digest()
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

    /// Unforced, so that the server itself reports whatever has changed since the plan.
    async fn update(self, seen: &Live, handover: &Handover<'_>) -> Result<Written, Trouble> {
        let body = self.desired.object().value();
        self.hand_over(handover).await?;
        let request = self.apply(body, &[("uid", seen.uid())]).detail(Detail::Metadata);
        Ok(Written { live: Arc::new(self.scope.session.call(&request).await?), diff: None })
    }

    /// Examines the object and writes over exactly that, again and again until nobody gets in between.
    async fn write_with_care(self) -> Result<Written, Trouble> {
        let (mut tries, mut substitutes) = (0, self.need.same_manifest);
        loop {
            tries += 1;
            let room = self.scope.session.room_for(self.desired.object().value()).await?;
            let outcome = match self.examine().await? {
                None => self.create().await,
                Some(Examined { live, .. }) if live.is_terminating() => {
                    drop(room);
                    self.until_gone(live).await?;
                    self.create().await
                }
                // It has appeared since the plan, as the default account of a new Namespace does.
                Some(Examined { live, .. }) if Spared::once_present(self.desired) => {
                    Ok(Written { live, diff: None })
                }
                Some(examined) => self.overwrite(&examined, substitutes).await,
            };
            match outcome {
                Err(Trouble::Api(error)) if error.is_conflict() && tries < MAX_TRIES => {
                    self.scope.session.pause(PAUSE * tries).await?
                }
                // What someone put in the place of ours can make the merged object invalid.
                Err(Trouble::Api(error)) if error.is_invalid() && !substitutes => substitutes = true,
                Err(Trouble::Api(error)) if error.reason() == Reason::VersionClash && tries < MAX_TRIES => {
                    if !self.leave_versions(error.dropped_version()).await? {
                        return Err(error.into());
                    }
                }
                outcome => return outcome,
            }
        }
    }

    async fn overwrite(self, examined: &Examined, substitutes: bool) -> Result<Written, Trouble> {
        let Scope { app, options, .. } = self.scope;
        self.check_owner(&examined.live)?;
        if Spared::of(app, self.desired, None, Some(&examined.live)).is_some() {
            return Err(Trouble::Marked);
        }
        let manifest = self.body_over(&examined.object, substitutes);
        let handover = self.full_handover(examined, &manifest, substitutes);
        self.check_headless(&handover, &examined.object)?;
        let mut prepared = self.hand_over(&handover).await?;
        let mut body = manifest.clone();
        if handover.empties_a_field() {
            let live = prepared.as_ref().unwrap_or(&examined.live);
            prepared = Some(self.rewrite(&handover, &mut body, &examined.object, live).await?);
        }
        let live = prepared.as_ref().unwrap_or(&examined.live);
        let reply = self.force(&mut body, &examined.object, live, false).await;
        let reply = reply.map_err(|error| self.narrow(error, &handover, &examined.object, &body))?;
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
}
