use kube::api::DeleteParams;
use moorline_sandbox::testing::{self, Gate, Grant, Proxy, Verdict};
use moorline_status::FAILED_WHEN;

use super::*;

#[tokio::test]
async fn a_failing_pod_ends_the_wait_and_is_named() {
    let cases = [
        ("Deployment", "image-pull", r#"cannot pull "web:1.4" (ImagePullBackOff)"#),
        ("StatefulSet", "crash-loop", "keeps crashing: container main exited with code 1 (CrashLoopBackOff)"),
        ("DaemonSet", "image-pull", "cannot pull"),
    ];
    let check = async |(kind, outcome, words): (&str, &str, &str)| {
        let namespace = testing::namespace("failing").await;
        let tenant = namespace.user("tenant", &[Grant::all()]).await;
        let input = [workload(kind, "web", outcome), workload("Deployment", "slow", "never-ready")];
        let message = fails(start(tenant.client(), &namespace, &input)).await;
        assert!(
            message.starts_with(&format!("{kind} {}/web failed: Pod web-", namespace.name())),
            "{message}"
        );
        assert!(message.contains(words), "{message}");
    };
    futures::future::join_all(cases.map(check)).await;
}

#[tokio::test]
async fn the_broken_pods_of_an_old_revision_do_not_fail_the_fix() {
    let namespace = testing::namespace("fix").await;
    fails(start(namespace.client(), &namespace, &[workload("Deployment", "web", "image-pull")])).await;
    let mut fixed = workload("Deployment", "web", "ready");
    fixed["spec"]["template"]["metadata"]["annotations"][moorline_sandbox::node::DELAY] = json!("3s");
    assert_eq!(states(&apply(&namespace, &[fixed]).await), ["Deployment ready"]);
}

#[tokio::test]
async fn a_status_and_a_timeout_give_the_pod_and_its_warnings() {
    let namespace = testing::namespace("stuck").await;
    let input = [workload("Deployment", "web", "never-ready")];
    let cluster = Cluster::new(namespace.client());
    let mut options = options(&namespace);
    options.wait = false;
    succeeds(cluster.apply(app(&namespace), objects(&input), options.clone())).await;
    let explains = |text: &String| {
        text.contains("0 of 1 replicas ready; Pod web-")
            && text.contains("is not ready; last warnings: Unhealthy: Readiness probe failed")
    };
    testing::eventually("a status that explains", async || {
        states(&cluster.status(app(&namespace), options.clone()).finish().await).into_iter().find(explains)
    })
    .await;

    (options.wait, options.timeout) = (true, SHORT_TIMEOUT);
    let error = cluster.apply(app(&namespace), objects(&input), options).finish().await.error.unwrap();
    assert!(error.kind() == ErrorKind::Objects && explains(&error.to_string()), "{error}");
}

#[tokio::test]
async fn a_rule_for_failure_overrides_a_failing_pod() {
    let namespace = testing::namespace("patient").await;
    let mut patient = workload("Deployment", "web", "crash-loop");
    patient["metadata"]["annotations"] = json!({FAILED_WHEN: "false"});
    pending(&mut start(namespace.client(), &namespace, &[patient]), "keeps crashing").await;
}

#[tokio::test]
async fn a_failed_job_gives_its_pods_exit_code() {
    let namespace = testing::namespace("job").await;
    let message = fails(start(namespace.client(), &namespace, &[job("fail")])).await;
    assert!(
        message.contains("BackoffLimitExceeded") && message.contains("container main exited with code 1"),
        "{message}"
    );
}

#[tokio::test]
async fn a_job_that_vanished_before_the_first_look_is_judged_by_how_it_ended() {
    let run_unseen = async |outcome| {
        let namespace = testing::namespace("brief").await;
        let mut brief = job(outcome);
        brief["spec"]["ttlSecondsAfterFinished"] = json!(0);
        let (proxy, gate) = (Proxy::new(&namespace), Gate::new());
        let (held, mut applied) = (gate.clone(), false);
        proxy.set_rule(move |request| {
            applied |= request.is_write() && request.path.ends_with("/jobs/task");
            if applied && request.path.ends_with("/jobs") {
                Verdict::Hold(held.clone())
            } else {
                Verdict::Pass
            }
        });
        let run = start(proxy.client(), &namespace, &[brief.clone()]);
        gate.reached().await;
        let jobs = api(&namespace, &brief);
        testing::eventually("the Job to go", async || {
            jobs.get_opt("task").await.unwrap().is_none().then_some(())
        })
        .await;
        gate.open();
        states(&run.finish().await).concat()
    };
    let (failed, succeeded) = tokio::join!(run_unseen("fail"), run_unseen("succeed"));
    assert!(failed.starts_with("Job failed") && failed.contains("BackoffLimitExceeded"), "{failed}");
    assert_eq!(succeeded, "Job ready");
}

#[tokio::test]
async fn an_object_that_is_deleted_during_the_wait_has_failed() {
    let namespace = testing::namespace("deleted").await;
    let web = workload("Deployment", "web", "unschedulable");
    let mut run = start(namespace.client(), &namespace, std::slice::from_ref(&web));
    pending(&mut run, "cannot be scheduled").await;
    api(&namespace, &web).delete("web", &DeleteParams::background()).await.unwrap();
    assert!(fails(run).await.contains("someone else deleted it"));
}
