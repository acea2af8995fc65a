//! Looking beyond an object whose own status does not say how it is doing.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use moorline_manifest::{GroupKind, Meta, field::text};
use moorline_status::{Parts, Rules, Trouble};
use serde_json::Value;

use super::warnings;
use crate::{
    api::{Detail, Request},
    discovery::Resource,
    session::Session,
    watch::{Follower, Query, Update},
};

/// Most rollouts that are quick are over by then, and cost no look at their Pods.
const PARTS_AFTER: Duration = Duration::from_secs(1);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(15);

/// What a probe found out.
pub(super) enum Finding {
    /// The worst of the object's Pods or Machines, if any is in trouble.
    Parts(Option<Box<Trouble>>),
    /// The claims of this StorageClass are bound only once a Pod uses them.
    BindsLate(String),
}

/// A question about one live object.
pub(super) struct Probe {
    object: Arc<Value>,
    question: Question,
}

#[derive(Clone, PartialEq)]
pub(super) enum Question {
    /// How the parts of this revision are doing.
    Parts(String),
    /// Whether this StorageClass binds late.
    Class(String),
}

impl Probe {
    /// What there is to ask about an object that is not ready.
    pub(super) fn of(object: &Arc<Value>, rules: &Rules) -> Option<Self> {
        let question = match rules.lacks_class(object) {
            Some(class) => Question::Class(class.to_owned()),
            None => Question::Parts(Parts::of(object)?.revision()),
        };
        Some(Self { object: Arc::clone(object), question })
    }

    pub(super) fn question(&self) -> &Question {
        &self.question
    }

    /// The answer as things are now.
    pub(super) async fn once(self, session: &Session) -> Option<Finding> {
        match &self.question {
            Question::Class(class) => {
                let is_late = binds_late(session, &self.object, class).await;
                (is_late == Some(true)).then(|| Finding::BindsLate(class.clone()))
            }
            Question::Parts(_) => Inspection::begin(session, &self.object).await?.next().await,
        }
    }

    /// The answer, each time that it may have changed. It ends if the user may not know it.
    pub(super) fn follow(self, session: Session) -> BoxStream<'static, Finding> {
        let Self { object, question } = self;
        match question {
            Question::Class(class) => {
                let answer = async move {
                    let mut retry = FIRST_RETRY;
                    loop {
                        if let Some(is_late) = binds_late(&session, &object, &class).await {
                            return is_late.then_some(Finding::BindsLate(class));
                        }
                        session.pause(retry).await.ok()?;
                        retry = LONGEST_RETRY.min(retry * 2);
                    }
                };
                stream::once(answer).flat_map(stream::iter).boxed()
            }
            Question::Parts(_) => {
                let begun = async move {
                    session.pause(PARTS_AFTER).await.ok()?;
                    Inspection::begin(&session, &object).await
                };
                let findings = |inspection| {
                    stream::unfold(inspection, |mut inspection: Inspection| async move {
                        Some((inspection.next().await?, inspection))
                    })
                };
                stream::once(begun).flat_map(stream::iter).flat_map(findings).boxed()
            }
        }
    }
}

/// `None` if there is no telling yet. A user who may not read the class may still read the claim's Events.
async fn binds_late(session: &Session, claim: &Value, class: &str) -> Option<bool> {
    let classes = Resource::built_in("storage.k8s.io/v1", "StorageClass", "storageclasses", false);
    match session.find::<Value>(&Request::get(&classes, "", class)).await {
        Ok(class) => Some(class?["volumeBindingMode"] == "WaitForFirstConsumer"),
        Err(_) => {
            let said =
                warnings::events(session, claim.namespace(), claim.uid(), "reason=WaitForFirstConsumer")
                    .await;
            (!said.is_empty()).then_some(true)
        }
    }
}

/// The current parts of one revision of a workload, as they change.
struct Inspection {
    owner: Arc<Value>,
    sets: Vec<Value>,
    parts: BTreeMap<String, Arc<Value>>,
    follower: Follower,
}

impl Inspection {
    async fn begin(session: &Session, owner: &Arc<Value>) -> Option<Self> {
        let parts = Parts::of(owner)?;
        let mut sets = Vec::new();
        if let Some(kind) = parts.set_kind() {
            let request = Request::list(&beside(owner, kind), owner.namespace(), Detail::Metadata);
            sets = session.list(request.query("labelSelector", parts.selector())).await.ok()?;
            sets = Vec::from_iter(parts.parent(&sets).cloned());
        }
        let query = Query::selected(
            Arc::new(beside(owner, parts.kind())),
            owner.namespace(),
            Detail::Whole,
            parts.selector(),
        );
        Some(Self {
            owner: Arc::clone(owner),
            sets,
            parts: BTreeMap::new(),
            follower: Follower::new(session, query),
        })
    }

    async fn next(&mut self) -> Option<Finding> {
        let of = Parts::of(&self.owner)?;
        loop {
            match self.follower.next().await {
                Err(error) if error.ends_run() || error.is_forbidden() => return None,
                // What was known stands until the follower has read again.
                Err(_) => {}
                Ok(Update::Listed(all)) => {
                    let current = all.into_iter().filter(|part| of.includes(&self.sets, part));
                    self.parts = current.map(|part| (part.name().to_owned(), part)).collect();
                }
                Ok(Update::Changed(part)) if of.includes(&self.sets, &part) => {
                    self.parts.insert(part.name().to_owned(), part);
                }
                Ok(Update::Changed(part) | Update::Deleted(part)) => {
                    if self.parts.remove(part.name()).is_none() {
                        continue;
                    }
                }
            }
            return Some(Finding::Parts(
                of.trouble(&self.sets, self.parts.values().map(Arc::as_ref)).map(Box::new),
            ));
        }
    }
}

/// Sets and Machines are served in the same version as their owner.
fn beside(owner: &Value, kind: &GroupKind) -> Resource {
    let api_version = if kind.group.is_empty() { "v1" } else { text(&owner["apiVersion"]) };
    Resource::built_in(api_version, &kind.kind, &format!("{}s", kind.kind.to_lowercase()), true)
}
