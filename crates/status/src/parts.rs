//! Finding the Pod or Machine that holds a rollout up.

use moorline_manifest::{
    GroupKind, Meta, ObjectId,
    field::{items, text},
};
use serde_json::Value;

use crate::{
    Readiness,
    machine::{self, CLUSTER_API, OPENSHIFT},
    pod::{self, Crashes},
    view::{View, kind_of},
    workload,
};

/// The Pods of a workload, or the Machines of a set. Their owner's status does not show why they fail.
#[derive(Clone, Debug)]
pub struct Parts<'a> {
    owner: &'a Value,
    kind: GroupKind,
    /// The kind that stands between owner and parts, and the annotation that numbers its revisions.
    sets: Option<(GroupKind, &'static str)>,
    selector: String,
}

/// What is wrong with one part.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trouble {
    /// The part.
    pub id: ObjectId,
    /// Its UID, by which its Events are found.
    pub uid: String,
    /// What it means for the owner: pending or failed, with a reason that names the part.
    pub readiness: Readiness,
}

impl<'a> Parts<'a> {
    /// The parts of a live object, if it has any and its controller has seen its latest generation.
    /// Until then there is no telling which of them are current.
    pub fn of(owner: &'a Value) -> Option<Self> {
        let pods = GroupKind::new("", "Pod");
        let (kind, sets) = match kind_of(owner).parts() {
            ("apps", "Deployment") => {
                (pods, Some((GroupKind::new("apps", "ReplicaSet"), "deployment.kubernetes.io/revision")))
            }
            ("apps", "StatefulSet" | "DaemonSet" | "ReplicaSet") | ("batch", "Job") => (pods, None),
            (group @ (CLUSTER_API | OPENSHIFT), "MachineSet") => (GroupKind::new(group, "Machine"), None),
            (CLUSTER_API, "MachineDeployment") => (
                GroupKind::new(CLUSTER_API, "Machine"),
                Some((
                    GroupKind::new(CLUSTER_API, "MachineSet"),
                    "machinedeployment.clusters.x-k8s.io/revision",
                )),
            ),
            _ => return None,
        };
        let view = View::new(owner);
        let is_current = match kind_of(owner).parts() {
            // While it is paused, or stopping old Pods to recreate them, its revision is still the old one.
            ("apps", "Deployment") => view.is_observed() && view.count("updatedReplicas") > 0,
            ("apps", _) => view.is_observed(),
            _ => !view.is_stale(),
        };
        let selector = selector(&view.spec["selector"]).filter(|_| is_current)?;
        Some(Self { owner, kind, sets, selector })
    }

    /// The kind of the parts. They are in the owner's namespace.
    pub fn kind(&self) -> &GroupKind {
        &self.kind
    }

    /// The kind through which the owner holds its parts, such as a Deployment's ReplicaSets.
    pub fn set_kind(&self) -> Option<&GroupKind> {
        self.sets.as_ref().map(|(kind, _)| kind)
    }

    /// The label selector that lists the parts, and the sets too.
    pub fn selector(&self) -> &str {
        &self.selector
    }

    /// Changes whenever other parts become the current ones.
    pub fn revision(&self) -> String {
        let numbered = self.sets.as_ref().and_then(|(_, revision)| self.owner.annotation(revision));
        let revision = numbered.unwrap_or_else(|| text(&self.owner["status"]["updateRevision"]));
        format!("{}/{revision}", self.owner.generation().unwrap_or_default())
    }

    /// What holds the current parts: one of the sets, or else the owner. The sets' metadata is enough.
    pub fn parent<'s>(&'s self, sets: &'s [Value]) -> Option<&'s Value> {
        let Some((_, revision)) = &self.sets else { return Some(self.owner) };
        let current = self.owner.annotation(revision)?;
        sets.iter().find(|set| is_owned_by(set, self.owner) && set.annotation(revision) == Some(current))
    }

    /// Whether a Pod or Machine is one of the current parts.
    pub fn includes(&self, sets: &[Value], part: &Value) -> bool {
        self.parent(sets).is_some_and(|parent| is_owned_by(part, parent))
            && !part.is_terminating()
            && self.is_current(part)
    }

    /// The worst trouble among the current parts.
    pub fn trouble<'p>(&self, sets: &[Value], parts: impl IntoIterator<Item = &'p Value>) -> Option<Trouble> {
        parts
            .into_iter()
            .filter(|part| self.includes(sets, part))
            .filter_map(|part| Some((part, self.obstacle(View::new(part))?)))
            .min_by_key(|(_, obstacle)| !obstacle.is_failed())
            .map(|(part, obstacle)| self.blame(part, obstacle))
    }

    fn is_current(&self, part: &Value) -> bool {
        let owner = View::new(self.owner);
        match text(&self.owner["kind"]) {
            _ if workload::updates_on_delete(owner) => true,
            "StatefulSet" => {
                part.label("controller-revision-hash") == owner.status["updateRevision"].as_str()
            }
            "DaemonSet" => {
                part.label("pod-template-generation")
                    == self.owner.annotation("deprecated.daemonset.template.generation")
            }
            _ => true,
        }
    }

    fn obstacle(&self, part: View<'_>) -> Option<Readiness> {
        if self.kind.kind == "Machine" {
            return machine::failure(part).map(|why| Readiness::Failed(format!("failed: {why}")));
        }
        match part.phase() {
            "Succeeded" => None,
            // Its owner replaces it, or gives up and says so.
            "Failed" => Some(Readiness::Pending(pod::ending(part))),
            _ if self.owner["kind"] == "Job" => pod::obstacle(part, Crashes::LeftToOwner),
            _ => pod::obstacle(part, Crashes::Count).or_else(|| {
                let is_unready = part.when_true("Ready").is_none();
                is_unready.then(|| Readiness::Pending("is not ready".into()))
            }),
        }
    }

    fn blame(&self, part: &Value, obstacle: Readiness) -> Trouble {
        let why = format!("{} {} {}", self.kind.kind, part.name(), obstacle.reason().unwrap_or_default());
        Trouble {
            id: ObjectId::new(&self.kind.group, &self.kind.kind, part.namespace(), part.name()),
            uid: part.uid().into(),
            readiness: if obstacle.is_failed() { Readiness::Failed(why) } else { Readiness::Pending(why) },
        }
    }
}

fn is_owned_by(object: &Value, owner: &Value) -> bool {
    items(&object.metadata()["ownerReferences"]).iter().any(|reference| reference["uid"] == owner.uid())
}

/// A selector as a query takes it; `None` if it would select everything.
fn selector(selector: &Value) -> Option<String> {
    let labels = selector["matchLabels"].as_object().into_iter().flatten();
    let expressions = items(&selector["matchExpressions"]).iter().filter_map(|expression| {
        let key = text(&expression["key"]);
        let values = items(&expression["values"]).iter().map(text).collect::<Vec<_>>().join(",");
        match text(&expression["operator"]) {
            "In" => Some(format!("{key} in ({values})")),
            "NotIn" => Some(format!("{key} notin ({values})")),
            "Exists" => Some(key.into()),
            "DoesNotExist" => Some(format!("!{key}")),
            _ => None,
        }
    });
    let terms: Vec<_> =
        labels.map(|(key, value)| format!("{key}={}", text(value))).chain(expressions).collect();
    (!terms.is_empty()).then(|| terms.join(","))
}
