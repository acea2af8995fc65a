//! What the daemon knows of its apps. The page, the JSON routes and other replicas all see these types.

use std::{collections::VecDeque, fmt, sync::Arc};

use jiff::Timestamp;
use moorline_manifest::{ObjectId, Origin};
use serde::{Deserialize, Serialize};

use crate::waybill::Waybill;

const LONGEST_PROBLEM: usize = 4 << 10;
/// Of a message in a table.
pub(crate) const LONGEST_LINE: usize = 500;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Commit {
    pub(crate) hash: String,
    pub(crate) subject: String,
    pub(crate) author: String,
    pub(crate) time: Option<Timestamp>,
}

impl Commit {
    pub(crate) fn short(&self) -> &str {
        self.hash.get(..7).unwrap_or(&self.hash)
    }
}

/// Why an app runs. Of two reasons, the later one here is the one that is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Trigger {
    Retry,
    /// This daemon has not run the app yet.
    Start,
    Schedule,
    Drift,
    /// The Namespace's annotations or the Waybill changed.
    Settings,
    Commit,
    Forced,
    /// Someone has approved its plan.
    Approved,
}

impl Trigger {
    /// Whether someone is likely to be waiting for the run.
    pub(crate) fn is_urgent(self) -> bool {
        self >= Self::Drift
    }

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Retry => "retry",
            Self::Start => "start",
            Self::Schedule => "schedule",
            Self::Drift => "drift",
            Self::Settings => "settings",
            Self::Commit => "commit",
            Self::Forced => "forced",
            Self::Approved => "approved",
        }
    }

    /// Whether a person has asked for the run of this very app.
    pub(crate) fn is_asked_for(self) -> bool {
        self >= Self::Forced
    }
}

/// Where an app stands, in the order in which the page lists them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum State {
    Failed,
    /// A guard stopped the run.
    Refused,
    /// The cluster holds an earlier revision, since what git has was rolled back.
    RolledBack,
    /// Its last run went well, and an object has stopped being ready since.
    Degraded,
    /// Nothing is written until someone resumes the app.
    Paused,
    /// Git no longer holds the app, and its objects are left as they were.
    Orphaned,
    /// The replica that has the app does not answer.
    Unknown,
    /// It has a new input, and waits for an earlier target, for an approval or for its cluster.
    Held,
    /// Applied, and not ready yet.
    Waiting,
    #[default]
    Pending,
    DryRun,
    /// Applied, by a project that says not to wait. Nobody has seen it ready.
    Applied,
    Ready,
    Off,
}

impl State {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Refused => "refused",
            Self::RolledBack => "rolled-back",
            Self::Degraded => "degraded",
            Self::Paused => "paused",
            Self::Orphaned => "orphaned",
            Self::Unknown => "unknown",
            Self::Held => "held",
            Self::Waiting => "waiting",
            Self::Pending => "pending",
            Self::DryRun => "dry-run",
            Self::Applied => "applied",
            Self::Ready => "ready",
            Self::Off => "off",
        }
    }

    /// Whether a run that ended so was a success; `None` if nothing was attempted.
    pub(crate) fn success(self) -> Option<bool> {
        match self {
            Self::Ready | Self::Applied | Self::DryRun => Some(true),
            Self::Failed | Self::Refused | Self::RolledBack => Some(false),
            Self::Degraded
            | Self::Paused
            | Self::Orphaned
            | Self::Unknown
            | Self::Held
            | Self::Waiting
            | Self::Pending
            | Self::Off => None,
        }
    }

    /// Whether someone has to look at it.
    pub(crate) fn is_trouble(self) -> bool {
        self <= Self::Degraded
    }

    /// Whether it waits for something that only another look can find.
    pub(crate) fn is_on_hold(self) -> bool {
        matches!(self, Self::Paused | Self::Held)
    }
}

/// One line of the overview.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub(crate) name: String,
    pub(crate) path: String,
    pub(crate) state: State,
    /// Why, in one line.
    pub(crate) message: String,
    pub(crate) running: bool,
    pub(crate) queued: Option<Trigger>,
    /// That of its last run.
    pub(crate) commit: Option<Arc<Commit>>,
    /// The last one that this daemon has seen applied.
    pub(crate) deployed: Option<Arc<Commit>>,
    /// One that changes the app, and is not applied.
    pub(crate) waiting: Option<Arc<Commit>>,
    /// Whether a change to `ready` would show at once.
    #[serde(default)]
    pub(crate) live: bool,
    /// When `ready` was last counted.
    pub(crate) checked: Option<Timestamp>,
    /// The exceptions to the guards that its settings hold.
    #[serde(default)]
    pub(crate) lifted: Vec<String>,
    /// The digest of the plan that waits for an approval.
    pub(crate) approvable: Option<String>,
    pub(crate) finished: Option<Timestamp>,
    pub(crate) objects: usize,
    pub(crate) ready: usize,
    pub(crate) warnings: usize,
    pub(crate) replica: Option<String>,
    /// For an app of a project with targets: `TARGET` or `TARGET/CLUSTER`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) target: Option<String>,
}

/// All that is known of one app.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct AppStatus {
    pub(crate) summary: Summary,
    /// Whom the last run acted as, if not the daemon.
    pub(crate) identity: Option<String>,
    pub(crate) problems: Vec<Fault>,
    pub(crate) warnings: Vec<String>,
    /// In the order of their identities.
    pub(crate) objects: Vec<ObjectStatus>,
    pub(crate) last_change: Option<Change>,
    /// What was put back since, after someone had changed it in the cluster.
    pub(crate) last_repair: Option<Change>,
    /// Whether the objects' actions are only what would happen.
    #[serde(default)]
    pub(crate) dry_run: bool,
    pub(crate) proposal: Option<Proposal>,
    #[serde(skip)]
    pub(crate) memory: crate::run::Memory,
    /// What `kubectl apply` once made, and git does not hold.
    pub(crate) leftovers: Vec<ObjectId>,
    /// Newest first.
    pub(crate) runs: VecDeque<RunRecord>,
    pub(crate) retry_at: Option<Timestamp>,
    #[serde(skip)]
    pub(crate) waybill: Option<Arc<Waybill>>,
}

impl AppStatus {
    pub(crate) fn object(&mut self, id: &ObjectId) -> Option<&mut ObjectStatus> {
        let index = self.objects.binary_search_by(|object| object.id.cmp(id)).ok()?;
        self.objects.get_mut(index)
    }
}

/// Something that went wrong, and where, as the page shows it and replicas pass it on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Fault {
    pub(crate) message: String,
    pub(crate) file: Option<String>,
    pub(crate) line: Option<usize>,
}

impl Fault {
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Self::at(None, message)
    }

    pub(crate) fn at(origin: Option<&Origin>, message: impl fmt::Display) -> Self {
        let file = origin.map(|origin| origin.file().to_owned());
        Self {
            message: shorten(message.to_string(), LONGEST_PROBLEM),
            file,
            line: origin.and_then(Origin::line),
        }
    }

    /// `file:line`, as far as known.
    pub(crate) fn place(&self) -> Option<String> {
        let file = self.file.as_ref()?;
        Some(self.line.map_or_else(|| file.clone(), |line| format!("{file}:{line}")))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place() {
            Some(place) => write!(f, "{place}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ObjectStatus {
    #[serde(flatten)]
    pub(crate) id: ObjectId,
    pub(crate) action: Option<Action>,
    pub(crate) readiness: Readiness,
    pub(crate) message: String,
}

impl ObjectStatus {
    /// The type as kubectl prints it: `deployment.apps`.
    pub(crate) fn type_name(&self) -> String {
        self.id.group_kind().to_string().to_lowercase()
    }
}

/// What a run did with an object, in kubectl's words, which dashboards match on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Action {
    Created,
    Configured,
    Unchanged,
    Pruned,
}

impl Action {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Configured => "configured",
            Self::Unchanged => "unchanged",
            Self::Pruned => "pruned",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Readiness {
    Failed,
    Waiting,
    /// Not looked at: the run was a preview, or did not get that far.
    Unknown,
    /// No longer in git, but not deleted.
    Kept,
    Ready,
    /// Stored, and of a kind that gives no sign of readiness.
    Accepted,
    Gone,
}

impl Readiness {
    pub(crate) fn is_done(self) -> bool {
        matches!(self, Self::Ready | Self::Accepted)
    }

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Waiting => "waiting",
            Self::Unknown => "unknown",
            Self::Kept => "kept",
            Self::Ready => "ready",
            Self::Accepted => "accepted",
            Self::Gone => "gone",
        }
    }
}

/// What the last run that changed something did, or what a dry run would do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Change {
    pub(crate) commit: Arc<Commit>,
    pub(crate) time: Timestamp,
    pub(crate) dry_run: bool,
    pub(crate) diffs: Vec<ObjectDiff>,
    /// How many more objects changed than there was room for.
    pub(crate) omitted: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ObjectDiff {
    #[serde(flatten)]
    pub(crate) id: ObjectId,
    pub(crate) action: Action,
    /// Each field that changes, with its old and new value. Secrets' values are masked.
    pub(crate) diff: String,
}

/// A plan that goes ahead if someone approves it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Proposal {
    pub(crate) digest: String,
    pub(crate) commit: Arc<Commit>,
    pub(crate) time: Timestamp,
    /// Why it does not go ahead by itself.
    pub(crate) reasons: Vec<String>,
    pub(crate) steps: Vec<PlannedStep>,
    pub(crate) approved_by: Option<String>,
    /// Only the app's own replica has it.
    #[serde(skip)]
    pub(crate) grant: Arc<(Vec<moorline_engine::Allow>, moorline_engine::SavedPlan)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PlannedStep {
    #[serde(flatten)]
    pub(crate) id: ObjectId,
    pub(crate) verb: String,
    pub(crate) diff: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RunRecord {
    pub(crate) trigger: Trigger,
    pub(crate) commit: Arc<Commit>,
    pub(crate) started: Timestamp,
    pub(crate) seconds: f64,
    /// `None` if the run was cut short for a newer one.
    pub(crate) state: Option<State>,
    pub(crate) message: String,
}

/// All the runs that one commit, schedule or request set off.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Round {
    pub(crate) trigger: Trigger,
    pub(crate) started: Timestamp,
    pub(crate) seconds: f64,
    pub(crate) apps: usize,
    pub(crate) failed: usize,
}

/// What concerns the daemon as a whole.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct DaemonStatus {
    pub(crate) commit: Option<Arc<Commit>>,
    pub(crate) fetched: Option<Timestamp>,
    pub(crate) source_error: Option<String>,
    /// When a fetch that is taking far longer than usual has begun.
    pub(crate) fetch_overdue_since: Option<Timestamp>,
    /// Whether the API server has answered once.
    pub(crate) connected: bool,
    pub(crate) cluster_error: Option<String>,
    /// The API server has lately put requests off, so fewer apps run at once.
    #[serde(default)]
    pub(crate) throttled: bool,
    /// Why the list of apps may be out of date.
    pub(crate) layout_error: Option<String>,
    /// Whether the list of apps has been read once.
    pub(crate) listed: bool,
    pub(crate) last_round: Option<Round>,
}

/// Cuts text to about `bytes`, and says so.
pub(crate) fn shorten(mut text: String, bytes: usize) -> String {
    if text.len() > bytes {
        text.truncate(text.floor_char_boundary(bytes));
        text.push_str("… (cut short)");
        text.shrink_to_fit();
    }
    text
}
