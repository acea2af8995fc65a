//! What a caller can decide about a run.

use std::{path::PathBuf, sync::Arc, time::Duration};

use moorline_manifest::{Object, ObjectId};
use moorline_plan::{
    App, Desired, Live, Siblings,
    guard::{self, Allow, Budget, Prunable},
};
use moorline_status::Rules;

use crate::{Charts, Import, Provenance, Rollback, SavedPlan};

/// The settings of a run. The default waits, prunes and lifts no guard.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The namespace of objects that name none.
    pub namespace: String,
    /// Creates that namespace if it is missing, without tracking it.
    pub create_namespace: bool,
    /// Where the caller believes the app to be. If it exists and has nothing there, another app must be meant,
    /// and the run ends with [`Error::Usage`](crate::Error::Usage).
    pub expected_namespace: Option<String>,
    /// Where the app's objects may be.
    pub reach: Reach,
    /// The time for the whole run.
    pub timeout: Duration,
    /// Waits until every object is ready. Without it, pruning follows the last apply at once.
    pub wait: bool,
    /// How long a Pod must run with no restart, if it has no readiness probe or has restarted during the run.
    pub stable_for: Duration,
    /// Deletes members that left the input. Without it they stay tracked, and nothing is replaced.
    pub prune: bool,
    /// Releases the members that left the input, whatever [`prune`](Self::prune) says, so that no later run deletes them.
    pub releases_departed: bool,
    /// Replaces an object to change an immutable field, unless it is annotated `moorline.dev/recreate: "false"`.
    pub recreates: bool,
    /// The app stands for a definition of Flux or Argo CD. No definition and no part of their installations is deleted
    /// or imported, and their marks that force a replacement or skip validation count.
    ///
    /// The inventory remembers it for a deletion or a rollback.
    pub is_gitops: bool,
    /// The kinds that may be pruned.
    pub prunable: Prunable,
    /// The most members that may be deleted.
    pub budget: Budget,
    /// Exceptions to the guards.
    pub allow: Vec<Allow>,
    /// How to tell that an object is unchanged.
    pub recheck: Recheck,
    /// What to do about fields that the schema does not declare.
    pub validation: Validation,
    /// Where schemas are kept between processes.
    pub cache_dir: Option<PathBuf>,
    /// What the input's remote sources have turned out to be, for the plan to say.
    pub sources: Vec<moorline_manifest::Pin>,
    /// Other tools' records to start from.
    pub imports: Vec<Import>,
    /// Runs the hooks that are due. Without it they are passed over, and no later run makes up for them.
    pub hooks: bool,
    /// Objects that the source still has, though they are not in the input. A member among them is released.
    pub left_out: Vec<ObjectId>,
    /// How the input's charts were rendered.
    pub charts: Charts,
    /// How many revisions to keep. With 0, the default, none is recorded.
    pub history: usize,
    /// What a revision says of where it came from.
    pub provenance: Provenance,
    /// Takes a revision for the input, in place of the objects that are given.
    pub rollback: Option<Rollback>,
    /// Puts the last ready revision back if a new one fails. The run still ends with that failure.
    pub rollback_on_failure: bool,
    /// Does not apply again an input that was rolled back, and keeps to the restored revision instead.
    pub obeys_rollback: bool,
    /// Has a preview with [`DryRun::Server`] give [`Plan::saved`](crate::Plan::saved). An apply that is refused gives
    /// what it would do if it were let, with the diffs.
    pub saves_plan: bool,
    /// Refuses unless the run would do just this.
    pub saved_plan: Option<Arc<SavedPlan>>,
    /// The other apps of the same change.
    pub siblings: Arc<Siblings>,
    /// Users' readiness rules.
    pub rules: Arc<Rules>,
    /// Emits [`Event::Question`](crate::Event::Question) before a plan that deletes, and awaits the answer.
    pub ask: bool,
    /// Emits [`Event::Diff`](crate::Event::Diff) for each object that changes. An apply pays a read for it.
    pub diff: bool,
    /// Drops those diffs from the report when the wait begins, for a caller that has taken what it needs from the events.
    pub forgets_diffs: bool,
    /// Emits [`Event::Log`](crate::Event::Log) for a crashed container. It is for a person to read at once:
    /// a log can hold what no store or report should.
    pub logs: bool,
    /// The cluster is a sandbox: what needs a controller that does not run there counts as accepted.
    pub rehearsal: bool,
    /// How long this run's lock must be seen unchanged before another run takes it over.
    pub lease: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            namespace: "default".to_owned(),
            create_namespace: false,
            expected_namespace: None,
            reach: Reach::default(),
            timeout: Duration::from_secs(5 * 60),
            wait: true,
            stable_for: Duration::from_secs(5),
            prune: true,
            releases_departed: false,
            recreates: false,
            is_gitops: false,
            prunable: Prunable::default(),
            budget: Budget::default(),
            allow: Vec::new(),
            recheck: Recheck::default(),
            validation: Validation::default(),
            cache_dir: None,
            sources: Vec::new(),
            imports: Vec::new(),
            hooks: true,
            left_out: Vec::new(),
            charts: Charts::default(),
            history: 0,
            provenance: Provenance::default(),
            rollback: None,
            rollback_on_failure: false,
            obeys_rollback: false,
            saves_plan: false,
            saved_plan: None,
            siblings: Arc::default(),
            rules: Arc::default(),
            ask: false,
            diff: false,
            forgets_diffs: false,
            logs: false,
            rehearsal: false,
            lease: Duration::from_secs(15),
        }
    }
}

impl Options {
    /// Whether the object is Flux's or Argo CD's own, and so is never deleted or imported.
    pub(crate) fn protects(&self, id: &ObjectId, live: &Live) -> bool {
        self.is_gitops && guard::is_of_gitops(id, live)
    }

    /// Whether the object may be deleted and made again to change an immutable field.
    pub(crate) fn may_recreate(&self, app: &App, desired: &Desired, live: Option<&Live>) -> bool {
        let is_allowed = desired.may_recreate()
            || self.recreates
            || self.is_gitops && guard::is_forced(app, desired, live);
        is_allowed
            && !desired.forbids_recreation()
            && !live.is_some_and(|live| self.protects(desired.id(), live))
    }

    /// Whether the fields of this manifest that its schema does not declare are dropped.
    pub(crate) fn is_lenient_with(&self, manifest: &Object) -> bool {
        self.validation == Validation::Warn || self.is_gitops && guard::skips_validation(manifest)
    }

    /// Whether an object is within the app's reach.
    pub(crate) fn reaches(&self, id: &ObjectId) -> bool {
        match self.reach {
            Reach::Anywhere => true,
            Reach::NamespaceAndCluster => id.namespace.is_empty() || id.namespace == self.namespace,
            Reach::Namespace => id.namespace == self.namespace,
        }
    }
}

/// Where an app's objects may be. Others are an error in the input, and are never pruned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reach {
    /// In any namespace, or cluster-scoped.
    #[default]
    Anywhere,
    /// In [`Options::namespace`], or cluster-scoped.
    NamespaceAndCluster,
    /// Only in [`Options::namespace`].
    Namespace,
}

/// How to tell that an object is unchanged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Recheck {
    /// By its UID, digest and fingerprint.
    #[default]
    Shortcut,
    /// By a dry run of each object. It finds what the shortcut cannot see, and writes only what differs.
    DryRun,
    /// By applying each object.
    Apply,
}

/// What to do about fields that the schema does not declare.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Validation {
    /// Refuse the input.
    #[default]
    Strict,
    /// Drop each with a warning.
    Warn,
}

/// Who judges a preview.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DryRun {
    /// The plan alone.
    Client,
    /// The server too, by a dry run of each write. [`Options::diff`] needs this.
    Server,
}
