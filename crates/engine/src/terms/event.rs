//! What a run tells its caller as it goes.

use std::sync::Arc;

use moorline_manifest::{Object, ObjectId, Origin, Remedy};
use moorline_plan::{
    Action, App, Diff, Phase,
    guard::{Fate, Refusal},
};
use moorline_status::Readiness;
use serde::Serialize;
use tokio::sync::mpsc;

use crate::{SavedPlan, Standing};

/// One thing that happened in a run. No event holds a Secret's value.
///
/// In a preview, [`Event::Applied`] and [`Event::Removed`] say what would happen.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Event {
    /// Another run holds the app's lock, and this one waits for it.
    LockBusy {
        /// Who holds it.
        holder: String,
    },
    /// The run knows what it has to do. It plans again if another run gets in first.
    Planned(Arc<Plan>),
    /// The plan deletes something, and the run waits for an answer.
    Question(#[serde(skip)] Question),
    /// Something the user should know, from the server or from the engine. Each is said once.
    Warning {
        /// The text.
        message: String,
    },
    /// Requests keep failing in a way that may pass.
    Retrying {
        /// The failure.
        reason: String,
    },
    /// The server puts requests off, with status 429, and the run has slowed down. Said every 5 s while that lasts.
    Throttled,
    /// A phase of hooks begins.
    Hooks {
        /// Which one.
        phase: Phase,
    },
    /// The fields of an object that change.
    Diff(Arc<Diff>),
    /// The server accepted an object. One that the plan found unchanged is not sent, and has no event.
    Applied {
        /// The object.
        object: ObjectId,
        /// What that turned out to do.
        action: Action,
    },
    /// All objects are written and recorded, and the lock is free. Until its last hooks or a prune, the run only watches.
    Waiting,
    /// An object's readiness was first seen, or changed.
    Readiness {
        /// The object.
        object: ObjectId,
        /// How it stands.
        readiness: Readiness,
    },
    /// An object was rejected, failed, or was not ready or gone in time.
    Failed(Failure),
    /// What a crashed container wrote last, if [`Options::logs`](crate::Options::logs) asks for it.
    Log(#[serde(skip)] Arc<Log>),
    /// An object was not sent, because one that it depends on failed.
    Skipped {
        /// The object.
        object: ObjectId,
        /// The one that failed.
        after: ObjectId,
    },
    /// An object's deletion was accepted, and the run waits for it to be gone.
    Deleting {
        /// The object.
        object: ObjectId,
    },
    /// A member that left the input met its fate. If that is deletion, it is gone.
    Removed(Removal),
    /// What the app's charts have to say, after an apply that changed something.
    Notes {
        /// Their `NOTES.txt`.
        text: String,
    },
    /// The run's input is a new revision.
    Revision {
        /// Its number.
        revision: u32,
    },
    /// An earlier revision is taken for the input. Its plan follows.
    RollingBack {
        /// Its number.
        to: u32,
    },
    /// The cluster holds that revision.
    RolledBack {
        /// Its number.
        to: u32,
    },
    /// The app is ready, and is watched to see that it stays so.
    Soaking {
        /// For how long.
        seconds: u64,
    },
}

impl Event {
    /// The text in the event that someone outside moorline may have written.
    pub(crate) fn foreign_text(&mut self) -> Option<&mut String> {
        match self {
            Self::Warning { message: text }
            | Self::Notes { text }
            | Self::Retrying { reason: text }
            | Self::Readiness { readiness: Readiness::Pending(text) | Readiness::Failed(text), .. }
            | Self::Failed(Failure { message: text, .. }) => Some(text),
            _ => None,
        }
    }
}

/// What a run sets out to do.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Plan {
    /// The app.
    pub app: App,
    /// What the input's remote sources have turned out to be.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<moorline_manifest::Pin>,
    /// Every object of the input but hooks, in its order. For a status, every member.
    pub steps: Vec<Step>,
    /// The hooks that are run if all goes well, in their order. For a status, those of the last change.
    pub hooks: Vec<Step>,
    /// The members that are no longer in the input.
    pub removals: Vec<Removal>,
    /// The guards that refuse the run. If there are any, nothing is written.
    pub refusals: Vec<Refusal>,
    /// For a status: where the app stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub standing: Option<Standing>,
    /// What a later run can be held to, if [`Options::saves_plan`](crate::Options::saves_plan) asks for it.
    #[serde(skip)]
    pub saved: Option<SavedPlan>,
}

impl Plan {
    /// The number of objects with this action.
    pub fn count(&self, action: Action) -> usize {
        self.steps.iter().filter(|step| step.action == action).count()
    }

    /// The members that are to be deleted.
    pub fn pruned(&self) -> impl Iterator<Item = &ObjectId> {
        self.removals.iter().filter(|removal| removal.fate == Fate::Delete).map(|removal| &removal.object)
    }

    /// Whether anything is deleted, for good or to be made again.
    pub fn deletes(&self) -> bool {
        self.pruned().next().is_some() || self.count(Action::Replace) > 0
    }
}

/// What is planned for one object of the input.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// The object.
    pub object: ObjectId,
    /// Where it is written; a status has no input to tell that from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// What is done to it.
    pub action: Action,
    /// Its manifest is as it was applied, and someone changed the object in the cluster.
    pub drift: bool,
    /// Its manifest is as it was applied, and someone deleted the object. Of a Secret that cannot be told.
    #[serde(skip)]
    pub is_lost: bool,
}

impl Step {
    /// For an object that is not from an input.
    pub(crate) fn without_origin(object: &ObjectId, action: Action) -> Self {
        Self { object: object.clone(), origin: None, action, drift: false, is_lost: false }
    }

    /// Whether it brings something that no earlier run has applied, and is no mere repair.
    pub fn is_news(&self) -> bool {
        self.action != Action::Unchanged && !self.drift && !self.is_lost
    }
}

/// What becomes of a member that is no longer in the input.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Removal {
    /// The member.
    pub object: ObjectId,
    /// What is done with it.
    pub fate: Fate,
    /// Why it is not deleted; empty if it is.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
}

/// What went wrong with one object.
#[derive(Clone, Debug, Serialize, thiserror::Error)]
#[error("{object} {message}")]
#[non_exhaustive]
pub struct Failure {
    /// The object.
    pub object: ObjectId,
    /// The file and line of the field at fault, or else of the object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// What follows the object's name in a sentence, such as `failed: ...` or `was rejected: ...`.
    pub message: String,
    /// The setting with which the message ends, if one would help.
    #[serde(skip)]
    pub remedy: Option<Remedy>,
}

impl Failure {
    pub(crate) fn new(object: &ObjectId, message: String) -> Self {
        Self { object: object.clone(), origin: None, message, remedy: None }
    }

    /// The failure of an object that stood like this when its wait ended.
    pub(crate) fn of_readiness(object: &Object, readiness: &Readiness) -> Option<Self> {
        let message = match readiness {
            Readiness::Failed(why) => format!("failed: {why}"),
            Readiness::Pending(why) => format!("was not ready in time: {why}"),
            _ => return None,
        };
        Some(Self { origin: Some(object.origin().clone()), ..Self::new(object.id(), message) })
    }
}

/// The last lines of a crashed container's log, without the values of the input's Secrets or of its Pod's.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Log {
    /// The object that is not ready because of the crash.
    pub object: ObjectId,
    /// The Pod's name.
    pub pod: String,
    /// The container's name.
    pub container: String,
    /// Oldest first.
    pub lines: Vec<String>,
}

/// Whether to go on with a plan that deletes. Dropping it unanswered declines.
#[derive(Clone, Debug)]
pub struct Question(pub(crate) mpsc::Sender<bool>);

impl Question {
    /// Lets the run go on, or ends it with nothing written.
    pub fn answer(self, go_on: bool) {
        // The run may have ended meanwhile, or have its answer already.
        self.0.try_send(go_on).ok();
    }
}
