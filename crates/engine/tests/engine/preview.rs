//! Diffs and dry runs, and that neither they nor anything else shows a Secret's values.

use base64::{Engine, prelude::BASE64_STANDARD};
use moorline_engine::{App, DryRun, Error, ErrorKind};
use serde_json::json;

use crate::support::{Rig, WIDGET_CRD, config_maps, deployment, widget};

#[tokio::test]
async fn a_preview_works_where_nothing_exists_yet_and_writes_nothing() {
    let mut rig = Rig::new("preview").await;
    rig.options.namespace = rig.fill("$NS-new");
    rig.app = App::new(rig.fill("$NS-inventory"), "app").unwrap();
    let input = widget("w")
        + WIDGET_CRD
        + &deployment("web", "", "", "")
        + "---\n{apiVersion: v1, kind: Namespace, metadata: {name: $NS-new}}";
    let report = rig.diff(&input).await;
    assert_eq!((report.diffs.len(), report.into_result().unwrap().created), (4, 4));
    let report = rig
        .cluster
        .preview(rig.app.clone(), rig.objects(&input), DryRun::Client, rig.options.clone())
        .finish()
        .await;
    assert_eq!(report.into_result().unwrap().created, 4);
    rig.assert_no_writes();
}

#[tokio::test]
async fn a_diff_has_the_prunes_refusals_and_rejections_of_an_apply() {
    let rig = Rig::new("preview").await;
    rig.apply(&config_maps("a b")).await;
    rig.proxy.take_requests();
    assert_eq!(rig.diff(&config_maps("a")).await.into_result().unwrap().pruned, 1);
    assert!(matches!(rig.diff("").await.error, Some(Error::Refused(_))));
    assert_eq!(rig.diff(&config_maps("a b Bad")).await.error.unwrap().kind(), ErrorKind::Objects);
    rig.assert_no_writes();
}

#[tokio::test]
async fn a_diff_says_who_made_the_drift_and_ignores_defaults() {
    let rig = Rig::new("preview").await;
    let web = |more| deployment("web", more, "", "resources: {limits: {cpu: '0.5'}}");
    rig.apply(&(config_maps("a") + &web(""))).await;
    rig.patch("configmaps/a?fieldManager=night-shift", json!({"data": {"value": "edited"}})).await;
    let report = rig.diff(&(config_maps("a") + &web("revisionHistoryLimit: 10"))).await;
    let [diff] = &report.diffs[..] else { panic!("{:?}", report.diffs) };
    assert_eq!(
        json!(diff.fields),
        json!([{"path": "data.value", "before": "edited", "after": "0", "drift": true, "by": "night-shift"}])
    );
}

#[tokio::test]
async fn no_event_or_error_holds_a_secrets_value() {
    const CANARY: &str = "canary-5f1c0de";
    let mut rig = Rig::new("preview").await;
    rig.options.diff = true;
    let secret = |rest: &str| {
        format!("{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, {rest}}}").replace("$V", CANARY)
    };
    let annotations =
        json!({"kubectl.kubernetes.io/last-applied-configuration": secret("stringData: {old: $V}")});
    rig.create(
        "secrets",
        json!({"metadata": {"name": "s", "annotations": annotations}, "stringData": {"old": CANARY}}),
    )
    .await;
    let inputs = [
        secret("stringData: {key: $V}"),
        secret("stringData: {key: $V-2}, immutable: true"),
        secret("stringData: {key: $V-3}, immutable: true"),
        secret("data: {key: $V}"),
        secret("stringData: {key: [$V]}"),
        secret("stringdata: {key: $V}"),
        secret("stringData: {'bad key': $V}"),
        secret("type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: $V}")
            .replace("name: s", "name: t"),
        config_maps("other"),
    ];
    let mut said = String::new();
    for input in inputs {
        let Ok(objects) = moorline_manifest::Reader::new()
            .objects(&input, &moorline_engine::Origin::new("s.yaml"))
            .into_result()
        else {
            continue;
        };
        let preview =
            rig.cluster.preview(rig.app.clone(), objects.clone(), DryRun::Server, rig.options.clone());
        let report = preview.follow(|event| said += &json!(event).to_string()).await;
        said += &format!("{report:?}");
        let report = rig
            .cluster
            .apply(rig.app.clone(), objects, rig.options.clone())
            .follow(|event| said += &json!(event).to_string())
            .await;
        said += &format!("{report:?}");
    }
    said += &rig.get(&format!("configmaps/moorline-app-{}", rig.app)).await.to_string();
    assert!(said.contains("data.key") && said.contains("immutable"));
    for spelling in [CANARY, &BASE64_STANDARD.encode(&CANARY[..12])] {
        assert!(!said.contains(spelling), "{said}");
    }
}

#[tokio::test]
async fn what_is_in_a_namespace_that_is_going_shows_as_new() {
    let rig = Rig::new("preview").await;
    let input = "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-inner}}\n".to_owned()
        + &config_maps("a")
            .replace("name: a", "name: a, namespace: $NS-inner, finalizers: [example.com/slow]");
    rig.apply(&input).await;
    rig.remove("/api/v1/namespaces/$NS-inner").await;
    assert_eq!(rig.diff(&input).await.into_result().unwrap().created, 2);
}

#[tokio::test]
async fn a_reader_is_told_why_there_is_no_diff() {
    let mut rig = Rig::new("preview").await;
    let reader = moorline_sandbox::testing::Grant::new(&["get", "list"], &["*"], &["*"]);
    rig.cluster = crate::support::cluster(&rig.ns.user("reader", &[reader]).await);
    let report = rig.diff(&config_maps("a")).await;
    assert!(report.failures[0].message.contains("a dry run takes the same rights"), "{report:?}");
}

#[tokio::test]
async fn a_value_that_ran_into_its_key_is_not_shown() {
    let rig = Rig::new("preview").await;
    let report =
        rig.diff("{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {password:canary}}").await;
    let error = report.error.unwrap().to_string();
    assert!(error.contains("is a space missing") && !error.contains("canary"), "{error}");
}
