//! What a Pod's annotations ask of the node.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::{DELAY, OUTCOME, STOP_DELAY};

/// The longest delay. Timers cannot reach arbitrarily far.
const MAX_DELAY: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum State {
    Unschedulable,
    Starting,
    Ready,
    NeverReady,
    Succeeded,
    Failed,
    CrashLoop,
    ImagePull,
    /// An annotation makes no sense, and this says why.
    Misconfigured(String),
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Script {
    pub(super) delay: Duration,
    pub(super) stop_delay: Duration,
    pub(super) outcome: State,
}

impl Script {
    pub(super) fn of(pod: &Pod) -> Self {
        let read = || {
            Ok(Self {
                delay: delay(pod, DELAY)?,
                stop_delay: delay(pod, STOP_DELAY)?,
                outcome: outcome(pod)?,
            })
        };
        read().unwrap_or_else(|why| Self {
            delay: Duration::ZERO,
            stop_delay: Duration::ZERO,
            outcome: State::Misconfigured(why),
        })
    }
}

fn delay(pod: &Pod, key: &str) -> Result<Duration, String> {
    let Some(text) = pod.annotations().get(key) else { return Ok(Duration::ZERO) };
    match text.parse::<kube::core::Duration>() {
        Ok(delay) if !delay.is_negative() && delay <= MAX_DELAY => Ok(delay.into()),
        _ => Err(format!("{key} is {text:?}; write a duration of at most 24h, such as 5s")),
    }
}

fn outcome(pod: &Pod) -> Result<State, String> {
    let restarts = pod.spec.as_ref().and_then(|spec| spec.restart_policy.as_deref()) == Some("Always");
    let is_task = pod.owner_references().iter().any(|owner| owner.kind == "Job")
        || pod.annotations().contains_key("helm.sh/hook");
    Ok(match pod.annotations().get(OUTCOME).map(String::as_str) {
        None if is_task && !restarts => State::Succeeded,
        None | Some("ready") => State::Ready,
        // A kubelet restarts such a container however it ends. Ending the Pod would have it replaced forever.
        Some("succeed" | "fail") if restarts => State::CrashLoop,
        Some("succeed") => State::Succeeded,
        Some("fail") => State::Failed,
        Some("crash-loop") => State::CrashLoop,
        Some("image-pull") => State::ImagePull,
        Some("never-ready") => State::NeverReady,
        Some("unschedulable") => State::Unschedulable,
        Some(other) => {
            return Err(format!(
                "{OUTCOME} is {other:?}; write ready, succeed, fail, crash-loop, image-pull, never-ready or \
                 unschedulable"
            ));
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn script(restart_policy: &str, annotations: &Value) -> Script {
        let pod = json!({
            "metadata": {"annotations": annotations},
            "spec": {"containers": [], "restartPolicy": restart_policy},
        });
        Script::of(&serde_json::from_value(pod).unwrap())
    }

    #[test]
    fn the_outcome_follows_the_restart_policy() {
        for (policy, annotations, expected) in [
            ("Always", json!({}), State::Ready),
            ("Never", json!({}), State::Ready),
            ("Never", json!({"helm.sh/hook": "test"}), State::Succeeded),
            ("Never", json!({OUTCOME: "fail"}), State::Failed),
            ("Always", json!({OUTCOME: "fail"}), State::CrashLoop),
        ] {
            assert_eq!(script(policy, &annotations).outcome, expected, "{policy} {annotations}");
        }
    }

    #[test]
    fn a_delay_is_limited() {
        crate::testing::capped(128, || {
            assert_eq!(script("Always", &json!({DELAY: "24h"})).delay, MAX_DELAY);
            for (key, value) in [(DELAY, "24h1s"), (STOP_DELAY, "99999999999999999999999h")] {
                let outcome = script("Always", &json!({key: value})).outcome;
                assert!(matches!(&outcome, State::Misconfigured(why) if why.contains("at most 24h")));
            }
        });
    }

    #[test]
    fn a_senseless_annotation_is_named() {
        for (key, value) in [(DELAY, "-1s"), (STOP_DELAY, "soon"), (OUTCOME, "explode")] {
            let outcome = script("Always", &json!({key: value})).outcome;
            assert!(matches!(&outcome, State::Misconfigured(why) if why.contains(key)), "{outcome:?}");
        }
    }
}
