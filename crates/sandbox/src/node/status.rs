//! The status and the warning that Kubernetes gives a Pod in each state.

use k8s_openapi::api::core::v1::{Container, Pod};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::script::State;

const NO_NODE: &str = "0/1 nodes are available: 1 Insufficient cpu.";

/// A merge patch for the status. Its times are the Pod's creation, so the same state gives the same patch.
pub(super) fn status(pod: &Pod, state: &State) -> Value {
    let time = json!(pod.metadata.creation_timestamp);
    let condition = |kind: &str, unmet: Option<&str>| {
        let status = if unmet.is_some() { "False" } else { "True" };
        json!({"type": kind, "status": status, "reason": unmet, "lastTransitionTime": time})
    };
    let (phase, unready) = match state {
        State::Unschedulable => {
            return json!({"conditions": [{
                "type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": NO_NODE,
                "lastTransitionTime": time,
            }]});
        }
        State::Ready => ("Running", None),
        State::NeverReady | State::CrashLoop => ("Running", Some("ContainersNotReady")),
        State::Starting | State::ImagePull | State::Misconfigured(_) => {
            ("Pending", Some("ContainersNotReady"))
        }
        State::Succeeded => ("Succeeded", Some("PodCompleted")),
        State::Failed => ("Failed", Some("PodFailed")),
    };
    let spec = pod.spec.as_ref();
    let containers = spec.iter().flat_map(|spec| &spec.containers);
    json!({
        "phase": phase,
        "startTime": time,
        "conditions": [
            condition("PodScheduled", None),
            condition("Initialized", None),
            condition("ContainersReady", unready),
            condition("Ready", unready),
        ],
        "containerStatuses": containers.map(|c| container_status(pod, c, state, &time)).collect::<Vec<_>>(),
    })
}

fn container_status(pod: &Pod, container: &Container, state: &State, time: &Value) -> Value {
    let (name, image) = (&container.name, container.image.as_deref().unwrap_or_default());
    let waiting = |reason: &str, message: &str| json!({"waiting": {"reason": reason, "message": message}});
    let ended = |code: u8, reason: &str| json!({"terminated": {"exitCode": code, "reason": reason, "startedAt": time, "finishedAt": time}});
    let current = match state {
        State::Unschedulable | State::Starting => json!({"waiting": {"reason": "ContainerCreating"}}),
        State::Ready | State::NeverReady => json!({"running": {"startedAt": time}}),
        State::Succeeded => ended(0, "Completed"),
        State::Failed => ended(1, "Error"),
        State::CrashLoop => waiting(
            "CrashLoopBackOff",
            &format!("back-off 5m0s restarting failed container={name} pod={}", pod.name_any()),
        ),
        State::ImagePull => waiting("ImagePullBackOff", &format!("Back-off pulling image {image:?}")),
        State::Misconfigured(why) => waiting("CreateContainerConfigError", why),
    };
    let crashed = *state == State::CrashLoop;
    json!({
        "name": name,
        "image": image,
        "imageID": "",
        "ready": *state == State::Ready,
        "started": matches!(state, State::Ready | State::NeverReady),
        // Six is where a Job gives up by default.
        "restartCount": if crashed { 6 } else { 0 },
        "state": current,
        "lastState": if crashed { ended(1, "Error") } else { json!({}) },
    })
}

/// The reason and message of the warning Event, if the state has one.
pub(super) fn warning(pod: &Pod, state: &State) -> Option<(&'static str, String)> {
    let container = pod.spec.as_ref()?.containers.first()?;
    let (name, image) = (&container.name, container.image.as_deref().unwrap_or_default());
    match state {
        State::Unschedulable => Some(("FailedScheduling", NO_NODE.to_owned())),
        State::NeverReady => Some(("Unhealthy", "Readiness probe failed: connection refused".to_owned())),
        State::CrashLoop => Some((
            "BackOff",
            format!("Back-off restarting failed container {name} in pod {}", pod.name_any()),
        )),
        State::ImagePull => Some(("Failed", format!("Failed to pull image {image:?}: not found"))),
        State::Misconfigured(why) => Some(("Failed", format!("Error: {why}"))),
        State::Starting | State::Ready | State::Succeeded | State::Failed => None,
    }
}
