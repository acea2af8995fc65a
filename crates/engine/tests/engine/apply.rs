//! Creating and updating, and what a run costs.

use moorline_engine::{Cluster, Error, ErrorKind, Event, Reach, Recheck};
use moorline_sandbox::testing::Grant;
use serde_json::json;

use crate::support::{Rig, WIDGET_CRD, WIDGETS, config_maps, deployment, widget};

const SECRET: &str =
    "---\n{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {token: first}}\n";

fn many(count: usize) -> String {
    config_maps(&(0..count).map(|n| format!("c{n} ")).collect::<String>())
}

#[tokio::test]
async fn a_second_run_writes_nothing_and_reads_each_kind_once() {
    let rig = Rig::new("apply").await;
    let input = many(40) + SECRET;
    assert_eq!(rig.apply(&input).await.created, 41);
    assert!(rig.proxy.take_requests().iter().filter(|request| !request.is_write()).count() < 20);

    rig.assert_settled(&input).await;
    let reads = rig.proxy.requests();
    assert_eq!(reads.iter().filter(|read| read.path.ends_with("/configmaps")).count(), 1);
    assert!(reads.len() <= 5, "{:#?}", reads.iter().map(|read| &read.path).collect::<Vec<_>>());
}

#[tokio::test]
async fn one_change_costs_one_write_beside_the_inventorys_two() {
    let rig = Rig::new("apply").await;
    rig.apply(&(many(20) + &config_maps("x=1"))).await;
    rig.proxy.take_requests();
    let summary = rig.apply(&(many(20) + &config_maps("x=2"))).await;
    assert_eq!((summary.updated, summary.unchanged, rig.proxy.writes().len()), (1, 20, 3));
    assert_eq!(rig.get("configmaps/x").await["data"]["value"], "2");
}

#[tokio::test]
async fn a_secret_is_compared_live() {
    let rig = Rig::new("apply").await;
    rig.apply(SECRET).await;
    assert_eq!(rig.apply(&SECRET.replace("first", "second")).await.updated, 1);
    assert_eq!(rig.get("secrets/key").await["data"]["token"], "c2Vjb25k");
}

#[tokio::test]
async fn a_namespace_a_crd_and_their_objects_go_in_together() {
    let rig = Rig::new("apply").await;
    let input = widget("w")
        + &widget("v").replace("{name: v}", "{name: v, namespace: $NS-new}")
        + WIDGET_CRD
        + "---\n{apiVersion: v1, kind: Namespace, metadata: {name: $NS-new}}";
    assert_eq!(rig.apply(&input).await.created, 4);
    assert!(rig.exists(&format!("{WIDGETS}/w")).await);
    rig.assert_settled(&input).await;
}

#[tokio::test]
async fn bad_input_is_listed_whole_before_any_write() {
    let rig = Rig::new("apply").await;
    let input = config_maps("a=1 a=2 same same moorline-app-x")
        + &widget("w").replace("Widget", "Unheard")
        + "---\n{apiVersion: apps/v9, kind: Deployment, metadata: {name: d}}";
    let Error::Input(problems) = rig.error(&input).await else { panic!() };
    let problems: Vec<_> =
        problems.iter().map(|problem| (problem.origin.line().unwrap(), problem.message.as_str())).collect();
    let expected = [
        (4, "also defined, differently, at app.yaml:2"),
        (10, "kept for inventories"),
        (12, "install its CRD"),
        (14, "there is Deployment in apps/v1"),
    ];
    assert_eq!(problems.len(), expected.len(), "{problems:?}");
    for ((line, message), (expected_line, phrase)) in problems.into_iter().zip(expected) {
        assert!(line == expected_line && message.contains(phrase), "{line}: {message}");
    }
    rig.assert_no_writes();
}

#[tokio::test]
async fn a_confined_app_reaches_no_other_namespace() {
    let rig = Rig::new("apply").await;
    for input in [
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: default}}",
        "{apiVersion: v1, kind: Namespace, metadata: {name: a}}",
    ] {
        let error = rig.error_with(input, |options| options.reach = Reach::Namespace).await;
        assert!(error.kind() == ErrorKind::Input && error.to_string().contains("confined"), "{error}");
    }
    rig.assert_no_writes();
}

#[tokio::test]
async fn a_rejection_skips_only_what_depends_on_it() {
    let rig = Rig::new("apply").await;
    let bad = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: bad}\ndata:\n  'no good': x\n";
    let input = bad.to_owned()
        + &deployment("web", "", "", "envFrom: [{configMapRef: {name: bad}}]")
        + &config_maps("fine");
    let report = rig.run(&input).await;
    assert_eq!(report.error.as_ref().map(Error::kind), Some(ErrorKind::Objects));
    assert_eq!(report.failures[0].origin.as_ref().unwrap().to_string(), "app.yaml:6");
    assert_eq!(report.skipped.iter().map(|id| id.name.as_str()).collect::<Vec<_>>(), ["web"]);
    assert!(rig.exists("configmaps/fine").await && !rig.exists("deployments/web").await);
}

#[tokio::test]
async fn depends_on_waits_for_readiness() {
    let rig = Rig::new("apply").await;
    let slow = deployment("db", "", &format!("annotations: {{{}: 1s}}", moorline_sandbox::node::DELAY), "");
    let after = config_maps("after").replace(
        "name: after",
        "name: after, annotations: {config.kubernetes.io/depends-on: apps/namespaces/$NS/Deployment/db}",
    );
    let mut order = Vec::new();
    let report = rig.start(&(after + &slow), |_| {}).follow(|event| match event {
        Event::Applied { object, .. } => order.push(format!("applied {}", object.name)),
        Event::Readiness { object, readiness: moorline_engine::Readiness::Ready } => {
            order.push(format!("ready {}", object.name))
        }
        _ => {}
    });
    report.await.into_result().unwrap();
    assert_eq!(order[..3], ["applied db", "ready db", "applied after"]);
}

#[tokio::test]
async fn a_missing_namespace_is_named_or_made() {
    let mut rig = Rig::new("apply").await;
    rig.options.namespace = rig.fill("$NS-absent");
    assert!(rig.error(&config_maps("a")).await.to_string().contains("--create-namespace"));
    assert_eq!(rig.apply_with(&config_maps("a"), |options| options.create_namespace = true).await.created, 1);
    rig.cluster.delete(rig.app.clone(), rig.options.clone()).finish().await.into_result().unwrap();
    assert_eq!(rig.get("/api/v1/namespaces/$NS-absent").await["status"]["phase"], "Active");
}

#[tokio::test]
async fn rights_in_one_namespace_are_enough() {
    let mut rig = Rig::new("apply").await;
    rig.cluster = Cluster::new(rig.ns.user("team", &[Grant::all()]).await.client());
    rig.apply(&(many(12) + &deployment("web", "", "", ""))).await;
    assert_eq!(rig.apply(&many(11)).await.pruned, 2);

    let error = rig
        .error(
            &(many(11) + "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: default}}"),
        )
        .await;
    assert_eq!(error.kind(), ErrorKind::Aborted, "{error}");
}

#[tokio::test]
async fn a_user_who_may_not_list_is_served_by_gets() {
    let mut rig = Rig::new("apply").await;
    let grant = Grant::new(&["get", "create", "patch"], &[""], &["configmaps"]);
    rig.cluster = Cluster::new(rig.ns.user("team", &[grant]).await.client());
    assert_eq!(rig.apply(&many(12)).await.created, 12);
    assert_eq!(rig.apply(&many(12)).await.unchanged, 12);
}

#[tokio::test]
async fn a_full_run_sees_what_the_shortcut_cannot() {
    let rig = Rig::new("apply").await;
    let input = config_maps("a")
        + "---\n{apiVersion: v1, kind: Service, metadata: {name: s}, spec: {clusterIP: None, ports: [{name: a, port: 1}, {name: b, port: 2}]}}";
    rig.apply(&input).await;
    for (recheck, writes) in [(Recheck::DryRun, 3), (Recheck::Apply, 4)] {
        rig.patch("services/s", json!([{"op": "move", "from": "/spec/ports/0", "path": "/spec/ports/1"}]))
            .await;
        rig.proxy.take_requests();
        rig.apply_with(&input, |options| options.recheck = recheck).await;
        assert_eq!(rig.get("services/s").await["spec"]["ports"][0]["name"], "a");
        assert_eq!(rig.proxy.writes().len(), writes);
    }
}

#[tokio::test]
async fn a_job_that_succeeded_is_not_run_again_once_cleaned_up() {
    let rig = Rig::new("apply").await;
    let job = "{apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}";
    rig.apply_with(job, |options| options.wait = false).await;
    rig.remove("jobs/once?propagationPolicy=Background").await;
    assert_eq!(rig.apply(job).await.created, 1, "no success was seen");
    rig.remove("jobs/once?propagationPolicy=Background").await;
    rig.assert_settled(job).await;
    assert_eq!(rig.apply(&job.replace("image: a", "image: b")).await.created, 1);
}

#[tokio::test]
async fn a_servers_warning_is_said_once() {
    let rig = Rig::new("apply").await;
    let input: String = ["a", "b"]
        .map(|name| format!("---\n{{apiVersion: v1, kind: Endpoints, metadata: {{name: {name}}}}}\n"))
        .concat();
    let report = rig.run(&input).await;
    assert_eq!(
        report.warnings.iter().filter(|warning| warning.contains("deprecated")).count(),
        1,
        "{:?}",
        report.warnings
    );
}

#[tokio::test]
async fn status_and_list_tell_of_an_app() {
    let rig = Rig::new("apply").await;
    let status =
        || rig.cluster.status(rig.app.clone(), rig.options_with(|options| options.wait = false)).finish();
    assert_eq!(status().await.error.map(|error| error.kind()), Some(ErrorKind::Input));
    rig.apply(&(config_maps("a") + &deployment("web", "", "", ""))).await;
    let report = status().await;
    assert!(report.is_ready() && report.readiness.len() == 2, "{report:?}");
    rig.remove("configmaps/a").await;
    assert!(!status().await.is_ready());

    let apps = rig.cluster.apps(Some(rig.ns.name())).await.unwrap();
    assert_eq!(
        apps.iter().map(|summary| (&summary.app, summary.members)).collect::<Vec<_>>(),
        [(&rig.app, 2)]
    );
}

#[tokio::test]
async fn a_job_that_failed_in_an_earlier_run_says_how_to_run_it_again() {
    let rig = Rig::new("job").await;
    let job = format!(
        "{{apiVersion: batch/v1, kind: Job, metadata: {{name: task}}, spec: {{backoffLimit: 0, template: {{metadata: \
         {{annotations: {{{}: fail}}}}, spec: {{restartPolicy: Never, containers: [{{name: a, image: a}}]}}}}}}}}",
        moorline_sandbox::node::OUTCOME
    );
    assert!(!rig.error(&job).await.to_string().contains("delete it to run it again"));
    assert!(rig.error(&job).await.to_string().contains("delete it to run it again"));
}
