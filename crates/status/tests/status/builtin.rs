use moorline_manifest::GroupKind;
use moorline_status::{Readiness, Rules};
use serde_json::{Value, json};

use crate::{UNSEEN, check, condition, object, waiting};

#[test]
fn a_deployment_is_ready_when_only_new_available_pods_remain() {
    let status = |seen: i64, [all, updated, ready, available]: [i64; 4], extra: Value| {
        json!({
            "observedGeneration": seen, "replicas": all, "updatedReplicas": updated, "readyReplicas": ready,
            "availableReplicas": available, "conditions": [condition("Available", "True", ""), extra],
        })
    };
    let late = || condition("Progressing", "False", "ProgressDeadlineExceeded");
    let rows = [
        (json!({}), UNSEEN),
        (status(1, [2, 2, 2, 2], late()), UNSEEN),
        (status(2, [2, 1, 2, 2], json!({})), "pending: 1 of 2 replicas updated"),
        (status(2, [2, 2, 1, 1], json!({})), "pending: 1 of 2 replicas ready"),
        (status(2, [3, 2, 2, 2], json!({})), "pending: 1 old replica still running"),
        (status(2, [2, 2, 2, 1], json!({})), "pending: 1 of 2 replicas available"),
        (status(2, [0; 4], condition("ReplicaFailure", "True", "FailedCreate")), "pending: FailedCreate"),
        (status(2, [2, 2, 1, 1], late()), "failed: no progress within its deadline: 1 of 2 replicas ready"),
        (status(2, [2, 2, 2, 2], json!({})), "ready"),
    ];
    check(&Rules::default(), "apps/v1", "Deployment", json!({"replicas": 2}), rows);
}

#[test]
fn a_stateful_set_waits_for_the_pods_that_its_strategy_updates() {
    let status = |ready: i64, updated: i64| json!({"observedGeneration": 2, "replicas": 3, "readyReplicas": ready, "updatedReplicas": updated});
    let with = |strategy, rows| {
        check(
            &Rules::default(),
            "apps/v1",
            "StatefulSet",
            json!({"replicas": 3, "updateStrategy": strategy}),
            rows,
        );
    };
    with(json!({}), [(status(3, 2), "pending: 2 of 3 replicas updated"), (status(3, 3), "ready")]);
    with(
        json!({"type": "OnDelete"}),
        [(status(2, 0), "pending: 2 of 3 replicas ready"), (status(3, 0), "ready")],
    );
    with(
        json!({"rollingUpdate": {"partition": 2}}),
        [(status(3, 0), "pending: 0 of 1 replicas updated"), (status(3, 1), "ready")],
    );
}

#[test]
fn a_daemon_set_waits_for_every_node() {
    let status = |updated: i64| {
        json!({
            "observedGeneration": 2, "desiredNumberScheduled": 2, "currentNumberScheduled": 2,
            "updatedNumberScheduled": updated, "numberReady": 2, "numberAvailable": 2,
        })
    };
    let rows = [
        (json!({"desiredNumberScheduled": 0}), UNSEEN),
        (status(1), "pending: 1 of 2 Pods updated"),
        (status(2), "ready"),
    ];
    check(&Rules::default(), "apps/v1", "DaemonSet", json!({}), rows);
    let on_delete = json!({"updateStrategy": {"type": "OnDelete"}});
    check(&Rules::default(), "apps/v1", "DaemonSet", on_delete, [(status(0), "ready")]);
}

#[test]
fn a_job_is_ready_only_once_it_has_succeeded() {
    let ended = |kind| json!({"conditions": [condition(kind, "True", "Because")]});
    let rows = [
        (json!({}), "pending: not started yet"),
        (json!({"startTime": "x", "failed": 1}), "pending: running, 0 of 1 completed, 1 failed"),
        (ended("FailureTarget"), "failed: Because"),
        (ended("Complete"), "ready"),
    ];
    check(&Rules::default(), "batch/v1", "Job", json!({}), rows);
    check(&Rules::default(), "batch/v1", "Job", json!({"suspend": true}), [(json!({}), "accepted")]);

    for (status, expected) in [
        (ended("Failed"), "failed: Because"),
        (ended("Complete"), "ready"),
        (json!({}), "pending: being deleted"),
    ] {
        let mut job = object("batch/v1", "Job", json!({}), status);
        job["metadata"]["deletionTimestamp"] = json!("2026-01-01T00:00:00Z");
        assert_eq!(Rules::default().judge(&job).to_string(), expected);
    }
}

#[test]
fn a_pod_fails_only_on_what_will_not_pass() {
    let crash = "keeps crashing: container app exited with code 137, OOMKilled (CrashLoopBackOff)";
    let (young, old) = (format!("pending: {crash}"), format!("failed: {crash}"));
    let rows = [
        (waiting("ContainerCreating", "", 0), "pending: not started yet"),
        (waiting("ErrImagePull", "", 0), r#"pending: cannot pull "web:1.4" (ErrImagePull)"#),
        (
            waiting("ImagePullBackOff", "i/o timeout", 0),
            r#"pending: cannot pull "web:1.4" (ImagePullBackOff)"#,
        ),
        (waiting("ImagePullBackOff", "not found", 0), r#"failed: cannot pull "web:1.4" (ImagePullBackOff)"#),
        (waiting("CrashLoopBackOff", "", 2), young.as_str()),
        (waiting("CrashLoopBackOff", "", 3), old.as_str()),
        (
            waiting("CreateContainerConfigError", "no secret", 0),
            "pending: cannot start container app: no secret (CreateContainerConfigError)",
        ),
        (
            json!({"conditions": [condition("PodScheduled", "False", "Unschedulable")]}),
            "pending: cannot be scheduled: Unschedulable",
        ),
        (json!({"phase": "Failed", "reason": "Evicted"}), "failed: ended: Evicted"),
        (json!({"phase": "Running"}), "pending: running, but not ready"),
        (json!({"phase": "Running", "conditions": [condition("Ready", "True", "")]}), "ready"),
        (json!({"phase": "Succeeded"}), "ready"),
    ];
    check(&Rules::default(), "v1", "Pod", json!({}), rows);
}

#[test]
fn a_late_binding_claim_is_ready_until_a_pod_needs_it() {
    let mut claim = object(
        "v1",
        "PersistentVolumeClaim",
        json!({"storageClassName": "ssd"}),
        json!({"phase": "Pending"}),
    );
    let mut rules = Rules::default();
    assert!(rules.judge(&claim).is_pending());
    assert_eq!(rules.lacks_class(&claim), Some("ssd"));

    rules.learn(&json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "ssd"},
        "volumeBindingMode": "WaitForFirstConsumer",
    }));
    assert_eq!(rules.judge(&claim), Readiness::Ready);
    claim["metadata"]["annotations"] = json!({"volume.kubernetes.io/selected-node": "a"});
    assert!(rules.judge(&claim).is_pending());
}

#[test]
fn apis_are_ready_when_they_are_served() {
    let status = |kind, state, reason| json!({"conditions": [condition(kind, state, reason)]});
    let rows = [
        (status("Available", "False", "MissingEndpoints"), "pending: MissingEndpoints"),
        (status("Available", "True", ""), "ready"),
    ];
    check(&Rules::default(), "apiregistration.k8s.io/v1", "APIService", json!({}), rows);
    let rows = [
        (status("Established", "False", "Installing"), "pending: Installing"),
        (status("NamesAccepted", "False", "KindConflict"), "failed: KindConflict"),
        (status("Established", "True", ""), "ready"),
    ];
    check(&Rules::default(), "apiextensions.k8s.io/v1", "CustomResourceDefinition", json!({}), rows);
}

#[test]
fn plain_kinds_are_judged_by_their_metadata() {
    let judge = |group, kind, metadata: Value| {
        Rules::default().judge_metadata(&GroupKind::new(group, kind), &json!({"metadata": metadata}))
    };
    assert_eq!(judge("", "ConfigMap", json!({})), Some(Readiness::Ready));
    assert_eq!(judge("rbac.authorization.k8s.io", "Role", json!({})), Some(Readiness::Ready));
    assert_eq!(
        judge("", "Secret", json!({"deletionTimestamp": "x", "finalizers": ["a/b"]})),
        Some(Readiness::Pending("being deleted, held by a/b".into()))
    );
    assert_eq!(judge("", "Service", json!({"annotations": {"moorline.dev/ready-when": "true"}})), None);
    assert_eq!(judge("apps", "Deployment", json!({})), None);
    assert_eq!(judge("gateway.networking.k8s.io", "Gateway", json!({})), None);
}

#[test]
fn a_deadline_that_was_missed_before_the_last_write_does_not_count() {
    let mut missed = condition("Progressing", "False", "ProgressDeadlineExceeded");
    missed["lastUpdateTime"] = json!("2026-01-01T00:00:05Z");
    let mut live =
        object("apps/v1", "Deployment", json!({}), json!({"observedGeneration": 2, "conditions": [missed]}));
    for (second, subresource, has_failed) in
        [(4, None, true), (5, None, false), (6, None, false), (6, Some("status"), true)]
    {
        live["metadata"]["managedFields"] =
            json!([{"time": format!("2026-01-01T00:00:0{second}Z"), "subresource": subresource}]);
        assert_eq!(Rules::default().judge(&live).is_failed(), has_failed, "{live}");
    }
}
