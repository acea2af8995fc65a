//! Pods, and telling a hiccup from a failure.

use moorline_manifest::{
    Meta,
    field::{items, text},
};
use serde_json::Value;

use crate::{
    Readiness,
    view::{View, explain},
};

/// A container often crashes once or twice while something that it needs is still starting.
const RESTARTS_FORGIVEN: i64 = 2;

/// What registries and runtimes say, in lower case, when another try may well succeed.
const PASSING_PULL_ERRORS: [&str; 9] = [
    "timeout",
    "deadline exceeded",
    "connection reset",
    "unexpected eof",
    "qps exceeded",
    "toomanyrequests",
    "too many requests",
    "bad gateway",
    "service unavailable",
];

pub(crate) fn pod(view: View<'_>) -> Readiness {
    match view.phase() {
        "Succeeded" => Readiness::Ready,
        "Failed" => Readiness::Failed(ending(view)),
        // Helm runs a hook to its end.
        "Running" if view.when_true("Ready").is_some() => {
            Readiness::unless(view.object.annotation("helm.sh/hook").map(|_| "still running".into()))
        }
        phase => obstacle(view, Crashes::Count).unwrap_or_else(|| {
            Readiness::Pending(
                if phase == "Running" { "running, but not ready" } else { "not started yet" }.into(),
            )
        }),
    }
}

/// Whether a container that keeps crashing is a failure.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Crashes {
    Count,
    /// A Job has its own limit on retries.
    LeftToOwner,
}

/// What keeps a Pod from running, as a phrase that follows its name. The worst comes first.
pub(crate) fn obstacle(view: View<'_>, crashes: Crashes) -> Option<Readiness> {
    containers(view)
        .filter_map(|container| waiting(container, crashes))
        .min_by_key(|obstacle| !obstacle.is_failed())
        .or_else(|| {
            let unscheduled = view.when_false("PodScheduled")?;
            Some(Readiness::Pending(format!("cannot be scheduled: {}", unscheduled.describe())))
        })
}

/// Why a Pod in the phase `Failed` ended, as a phrase that follows its name.
pub(crate) fn ending(view: View<'_>) -> String {
    let exit = containers(view).find_map(|container| {
        let exit = exit(&container["state"]["terminated"])?;
        Some(format!("container {} {exit}", text(&container["name"])))
    });
    match view.failure("reason", "message").or(exit) {
        Some(cause) => format!("ended: {cause}"),
        None => "ended in failure".into(),
    }
}

fn containers(view: View<'_>) -> impl Iterator<Item = &Value> {
    items(&view.status["initContainerStatuses"]).iter().chain(items(&view.status["containerStatuses"]))
}

fn waiting(container: &Value, crashes: Crashes) -> Option<Readiness> {
    let (name, image) = (text(&container["name"]), text(&container["image"]));
    let state = &container["state"]["waiting"];
    let (reason, message) = (text(&state["reason"]), text(&state["message"]));
    let cannot_pull = || format!("cannot pull {image:?} ({reason})");
    Some(match reason {
        "" | "ContainerCreating" | "PodInitializing" => return None,
        "ErrImagePull" => Readiness::Pending(cannot_pull()),
        "ImagePullBackOff" if may_pass(message, image) => Readiness::Pending(cannot_pull()),
        "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull" => Readiness::Failed(cannot_pull()),
        "CrashLoopBackOff" => {
            let exit = exit(&container["lastState"]["terminated"]).unwrap_or_else(|| "exited".into());
            let why = format!("keeps crashing: container {name} {exit} ({reason})");
            let restarts = container["restartCount"].as_i64().unwrap_or_default();
            if crashes == Crashes::Count && restarts > RESTARTS_FORGIVEN {
                Readiness::Failed(why)
            } else {
                Readiness::Pending(why)
            }
        }
        // Such as a missing Secret, which an operator may be about to make.
        _ => Readiness::Pending(format!("cannot start container {name}: {}", explain(reason, message)?)),
    })
}

fn may_pass(message: &str, image: &str) -> bool {
    let message = message.replace(image, "").to_lowercase();
    PASSING_PULL_ERRORS.iter().any(|error| message.contains(error))
}

/// The termination message is left out: it can be the tail of a log, with anything in it.
fn exit(terminated: &Value) -> Option<String> {
    let code = terminated["exitCode"].as_i64().filter(|code| *code != 0)?;
    Some(match text(&terminated["reason"]) {
        "" | "Error" => format!("exited with code {code}"),
        reason => format!("exited with code {code}, {reason}"),
    })
}
