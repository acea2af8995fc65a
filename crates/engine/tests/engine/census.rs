//! Many apps are shown to need nothing by a few lists, and no app is ever written on their word.

use futures::future::join_all;
use moorline_engine::{App, Error, Options, Report};
use moorline_sandbox::testing::Verdict;
use serde_json::json;

use crate::support::{Rig, config_maps, deployment};

fn input(name: &str) -> String {
    let secret = format!(
        "---\n{{apiVersion: v1, kind: Secret, metadata: {{name: {name}}}, stringData: {{key: old}}}}\n"
    );
    config_maps(name) + &secret + &deployment(name, "", "", "")
}

fn options(rig: &Rig<'_>) -> Options {
    rig.options_with(|options| options.history = 2)
}

async fn install(rig: &Rig<'_>, names: &[&str]) -> Vec<App> {
    let apps = Vec::from_iter(names.iter().map(|name| App::new(rig.ns.name(), *name).unwrap()));
    let runs = apps
        .iter()
        .map(|app| rig.cluster.apply(app.clone(), rig.objects(&input(app.name())), options(rig)).finish());
    for report in join_all(runs).await {
        report.into_result().unwrap();
    }
    apps
}

async fn confirm(rig: &Rig<'_>, apps: &[App], input: impl Fn(&str) -> String) -> Vec<Report> {
    let census = rig.cluster.census(apps);
    rig.proxy.take_requests();
    join_all(
        apps.iter()
            .map(|app| census.confirm(app.clone(), rig.objects(&input(app.name())), options(rig)).finish()),
    )
    .await
}

#[tokio::test]
async fn settled_apps_cost_a_list_for_each_type_and_may_read_for_themselves() {
    let rig = Rig::new("census").await;
    let apps = install(&rig, &["a", "b", "c"]).await;
    let all_are_ready = |reports: Vec<Report>| {
        for report in reports {
            let summary = report.into_result().unwrap();
            assert_eq!((summary.unchanged, summary.ready), (3, 3));
        }
    };
    all_are_ready(confirm(&rig, &apps, input).await);
    let own: Vec<_> =
        rig.proxy.requests().into_iter().filter(|it| it.path.contains("/namespaces/")).collect();
    assert!(own.is_empty(), "{own:#?}");

    rig.proxy.set_rule(
        |request| if request.path == "/api/v1/secrets" { Verdict::Answer(403) } else { Verdict::Pass },
    );
    all_are_ready(confirm(&rig, &apps, input).await);
    let reads = rig.proxy.requests().into_iter().filter(|it| it.path.contains("/secrets"));
    assert_eq!(reads.count(), 1 + apps.len());
}

#[tokio::test]
async fn an_app_that_needs_anything_is_left_for_an_apply() {
    let rig = Rig::new("census-stale").await;
    let mut apps =
        install(&rig, &["edited", "deleted", "rotated", "changed", "shrunk", "invalid", "paused"]).await;
    apps.push(App::new(rig.ns.name(), "new").unwrap());
    rig.patch("configmaps/edited", json!({"data": {"value": "theirs"}})).await;
    rig.remove("configmaps/deleted").await;
    let inventory = rig.get("configmaps/moorline-app-paused").await;
    let mut state: serde_json::Value =
        serde_json::from_str(inventory["data"]["state"].as_str().unwrap()).unwrap();
    state["paused"] = json!({"by": "someone", "time": "2026-01-01T00:00:00Z"});
    rig.patch("configmaps/moorline-app-paused", json!({"data": {"state": state.to_string()}})).await;

    let next = |name: &str| match name {
        "rotated" => input(name).replace("old", "new"),
        "changed" => input(name).replace("'0'", "'1'"),
        "shrunk" => config_maps(name),
        "invalid" => input(name).replace("kind: Secret", "kind: Secrt"),
        _ => input(name),
    };
    for (app, report) in apps.iter().zip(confirm(&rig, &apps, next).await) {
        assert!(matches!(report.error, Some(Error::Outdated)) && report.plan.is_none(), "{app}: {report:?}");
    }
    assert!(rig.proxy.writes().iter().all(|write| write.is_dry_run()), "{:#?}", rig.proxy.writes());
}

#[tokio::test]
async fn so_is_one_that_is_not_ready_or_whose_recovery_has_yet_to_be_recorded() {
    let rig = Rig::new("census-unready").await;
    let apps = [App::new(rig.ns.name(), "stuck").unwrap(), App::new(rig.ns.name(), "recovered").unwrap()];
    let input = |name: &str| match name {
        "stuck" => deployment(name, "", "annotations: {sandbox.moorline.dev/outcome: never-ready}", ""),
        _ => config_maps(name),
    };
    for app in &apps {
        let options = rig.options_with(|options| (options.wait, options.history) = (false, 2));
        rig.cluster
            .apply(app.clone(), rig.objects(&input(app.name())), options)
            .finish()
            .await
            .into_result()
            .unwrap();
    }
    let inventory = rig.get("configmaps/moorline-app-recovered").await;
    let state = inventory["data"]["state"].as_str().unwrap().replace(r#""applied""#, r#""failed""#);
    rig.patch("configmaps/moorline-app-recovered", json!({"data": {"state": state}})).await;

    for report in confirm(&rig, &apps, input).await {
        assert!(matches!(report.error, Some(Error::Outdated)) && report.readiness.is_empty(), "{report:?}");
    }
    rig.assert_no_writes();
}
