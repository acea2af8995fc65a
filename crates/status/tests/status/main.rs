//! The verdicts on objects in known states.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod builtin;
mod custom;
mod limits;
mod parts;
mod user_rules;

use moorline_manifest::GroupKind;
use moorline_status::Rules;
use serde_json::{Value, json};

/// An object at generation 2.
fn object(api_version: &str, kind: &str, spec: Value, status: Value) -> Value {
    json!({
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": "web", "namespace": "shop", "uid": "owner", "generation": 2},
        "spec": spec,
        "status": status,
    })
}

fn condition(kind: &str, status: &str, reason: &str) -> Value {
    json!({"type": kind, "status": status, "reason": reason})
}

fn waiting(reason: &str, message: &str, restarts: i64) -> Value {
    json!({"phase": "Pending", "containerStatuses": [{
        "name": "app",
        "image": "web:1.4",
        "restartCount": restarts,
        "state": {"waiting": {"reason": reason, "message": message}},
        "lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled", "message": "hunter2"}},
    }]})
}

/// Checks the verdict on each status of one object.
#[track_caller]
fn check<const N: usize>(
    rules: &Rules,
    api_version: &str,
    kind: &str,
    spec: Value,
    rows: [(Value, &str); N],
) {
    for (status, expected) in rows {
        let live = object(api_version, kind, spec.clone(), status);
        assert_eq!(rules.judge(&live).to_string(), expected, "{live}");
    }
}

fn needs_status(rules: &Rules, kind: &GroupKind) -> bool {
    rules.judge_metadata(kind, &json!({"metadata": {}})).is_none()
}

const UNSEEN: &str = "pending: its controller has not seen the latest change";

#[test]
fn no_shape_of_object_causes_a_panic() {
    const KEYS: [&str; 16] = [
        "replicas",
        "readyReplicas",
        "observedGeneration",
        "conditions",
        "type",
        "status",
        "phase",
        "selector",
        "updateStrategy",
        "rollingUpdate",
        "partition",
        "containerStatuses",
        "state",
        "waiting",
        "reason",
        "versions",
    ];
    fn any(random: &mut fastrand::Rng, depth: u8) -> Value {
        match random.u8(..if depth == 0 { 3 } else { 7 }) {
            0 => json!(random.choice([i64::MIN, -1, 0, 2, i64::MAX])),
            1 => json!(random.choice(["True", "Ready", "Failed", "Running", ""])),
            2 => Value::Null,
            3 => (0..2).map(|_| any(random, depth - 1)).collect(),
            _ => (0..6).map(|_| (random.choice(KEYS).unwrap(), any(random, depth - 1))).collect(),
        }
    }
    let kinds = [
        ("apps/v1", "Deployment"),
        ("apps/v1", "StatefulSet"),
        ("apps/v1", "DaemonSet"),
        ("batch/v1", "Job"),
        ("v1", "Pod"),
        ("cluster.x-k8s.io/v1beta1", "MachineDeployment"),
        ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
        ("example.com/v1", "Widget"),
    ];
    let mut random = fastrand::Rng::with_seed(7);
    let mut rules = Rules::default();
    for (api_version, kind) in kinds.into_iter().cycle().take(4000) {
        let live = object(api_version, kind, any(&mut random, 3), any(&mut random, 3));
        rules.learn(&live);
        assert_ne!(rules.judge(&live).reason(), Some(""), "{live}");
    }
}
