use super::*;

fn claim(class: Option<&str>) -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}, "storageClassName": class});
    object("v1", "PersistentVolumeClaim", "data", spec)
}

#[tokio::test]
async fn each_kind_is_ready_in_the_cluster_when_the_run_ends() {
    let rig = Rig::new("ready").await;
    let mut input = ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"]
        .map(|kind| workload(kind, &kind.to_lowercase(), "ready"))
        .to_vec();
    input.push(job("succeed"));
    for slow in &mut input {
        slow["spec"]["template"]["metadata"]["annotations"][DELAY] = json!("1s");
    }
    input.extend([object("v1", "Pod", "pod", template("pod", "ready")["spec"].clone()), claim(None)]);

    let report = apply(&rig, &input).await;

    assert_eq!(
        report.readiness.values().filter(|state| **state == Readiness::Ready).count(),
        7,
        "{report:?}"
    );
    let proofs = [
        ("availableReplicas", json!(1)),
        ("readyReplicas", json!(1)),
        ("numberAvailable", json!(1)),
        ("readyReplicas", json!(1)),
        ("succeeded", json!(1)),
        ("phase", json!("Running")),
        ("phase", json!("Bound")),
    ];
    for (object, (field, expected)) in input.iter().zip(proofs) {
        let live = rig.get(&path(object)).await;
        assert_eq!(live["status"][field], expected, "{}", object["kind"]);
    }
}

#[tokio::test]
async fn kinds_without_a_signal_cost_no_request_and_what_is_ready_costs_no_watch() {
    let rig = Rig::new("cheap").await;
    let input = [config_map("plain", "1"), workload("Deployment", "web", "ready")];
    apply(&rig, &input).await;

    rig.proxy.take_requests();
    rig.apply_with(&yaml(&input), |options| options.wait = false).await;
    let without_waiting: Vec<_> = rig.proxy.take_requests().into_iter().map(|request| request.path).collect();

    let report = succeeds(start(&rig, &input)).await;

    assert_eq!(states(&report), ["ConfigMap ready", "Deployment ready"]);
    let mut extra = rig.proxy.requests();
    extra.retain(|request| !without_waiting.contains(&request.path));
    assert!(
        matches!(&extra[..], [list] if list.path.ends_with("/deployments") && !list.is_watch()),
        "{extra:#?}"
    );
}

#[tokio::test]
async fn a_stateful_set_that_updates_on_delete_is_not_awaited_for_ever() {
    let rig = Rig::new("on-delete").await;
    let mut set = workload("StatefulSet", "db", "ready");
    set["spec"]["updateStrategy"] = json!({"type": "OnDelete"});
    apply(&rig, &[set.clone()]).await;

    set["spec"]["template"]["spec"]["containers"][0]["image"] = json!("web:1.5");
    assert_eq!(states(&apply(&rig, &[set.clone()]).await), ["StatefulSet ready"]);
    let status = rig.get(&path(&set)).await["status"].take();
    assert_ne!(status["currentRevision"], status["updateRevision"]);
}

#[tokio::test]
async fn an_unused_late_binding_claim_is_ready_also_for_a_user_who_cannot_read_its_class() {
    let rig = Rig::new("late").await;
    let class = json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": rig.ns.name()},
        "provisioner": "example.com/disks", "volumeBindingMode": "WaitForFirstConsumer",
    });
    let claim = claim(Some(rig.ns.name()));
    apply(&rig, &[class, claim.clone()]).await;
    assert_eq!(rig.get(&path(&claim)).await["status"]["phase"], "Pending");

    let other = rig_with("late", Grant::all()).await;
    assert_eq!(states(&succeeds(start(&other, &[claim])).await), ["PersistentVolumeClaim ready"]);
}

#[tokio::test]
async fn a_deletion_is_awaited_until_its_finalizer_goes() {
    let rig = Rig::new("gone").await;
    let mut held = config_map("held", "1");
    held["metadata"]["finalizers"] = json!(["example.com/hold"]);
    apply(&rig, &[held, config_map("stays", "1")]).await;

    let run = start(&rig, &[config_map("stays", "1")]);
    testing::eventually("the watch", async || {
        rig.proxy
            .requests()
            .into_iter()
            .find(|request| request.is_watch() && request.parameter("labelSelector").is_none())
    })
    .await;
    rig.patch("configmaps/held", json!({"metadata": {"finalizers": null}})).await;

    assert_eq!(succeeds(run).await.removals.len(), 1);
    assert!(!rig.exists("configmaps/held").await);
}
