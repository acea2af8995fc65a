//! A vigil tells of every change since its report, and many share their watches.

use futures::{StreamExt, future::join_all};
use moorline_engine::{App, Error, Event, Sight, Vigil};
use moorline_sandbox::testing::{PATIENCE, Verdict, eventually};
use serde_json::json;

use crate::support::{Rig, WIDGET_CRD, cluster, config_maps, deployment, widget};

async fn next(vigil: &mut Vigil) -> Sight {
    tokio::time::timeout(PATIENCE, vigil.next()).await.unwrap()
}

/// A vigil that joins a watch which lags may see nothing at first.
async fn until_changed(vigil: &mut Vigil) {
    while next(vigil).await != Sight::Changed {}
}

#[tokio::test]
async fn a_change_is_told_whether_it_comes_before_or_after_the_watch_begins() {
    let rig = Rig::new("vigil").await;
    let look = async || {
        rig.cluster.vigil(
            &rig.cluster.status(rig.app.clone(), rig.options_with(|it| it.wait = false)).finish().await,
        )
    };
    let mut absent = look().await;
    assert_eq!(next(&mut absent).await, Sight::Clear);
    let mut late = rig.cluster.vigil(&rig.run(&config_maps("a b c")).await);
    assert_eq!(next(&mut absent).await, Sight::Changed);

    rig.patch("configmaps/a", json!({"data": {"value": "theirs"}})).await;
    assert_eq!(next(&mut late).await, Sight::Changed);

    let changes = [
        ("PATCH", "configmaps/a", json!({"metadata": {"labels": {"moorline.dev/app": null}}})),
        ("DELETE", "configmaps/b", json!(null)),
        ("PATCH", "configmaps/moorline-app-$NS", json!({"metadata": {"labels": {"any": "thing"}}})),
    ];
    for (method, path, body) in changes {
        let (mut early, mut late) = (look().await, look().await);
        assert_eq!(next(&mut early).await, Sight::Clear, "{path}");
        rig.request(method, path, &body).await.unwrap();
        assert_eq!(next(&mut early).await, Sight::Changed, "{path}");
        assert_eq!(next(&mut late).await, Sight::Changed, "{path}");
    }
}

#[tokio::test]
async fn it_is_blind_while_it_cannot_watch_and_then_catches_up() {
    let rig = Rig::new("blind").await;
    let mut vigil = rig.cluster.vigil(&rig.run(&config_maps("a")).await);
    assert_eq!(next(&mut vigil).await, Sight::Clear);
    rig.proxy.set_rule(|_| Verdict::Answer(400));
    rig.proxy.drop_watches();
    assert_eq!(next(&mut vigil).await, Sight::Blind);
    rig.remove("configmaps/a").await;
    rig.proxy.clear_rule();
    until_changed(&mut vigil).await;
}

#[tokio::test]
async fn a_version_that_is_no_longer_served_is_a_change_once() {
    let rig = Rig::new("unserved").await;
    let report = rig.run(&(WIDGET_CRD.to_owned() + &widget("a"))).await;
    rig.proxy.set_rule(
        |request| if request.path.ends_with("/widgets") { Verdict::Answer(404) } else { Verdict::Pass },
    );
    let mut first = rig.cluster.vigil(&report);
    assert_eq!(next(&mut first).await, Sight::Changed);
    assert_eq!(next(&mut rig.cluster.vigil(&report)).await, Sight::Blind);
}

#[tokio::test]
async fn many_waits_share_a_watch_and_still_give_way_to_a_later_run() {
    let rig = Rig::new("crowd").await;
    let apps = Vec::from_iter((0..12).map(|index| App::new(rig.ns.name(), format!("app{index}")).unwrap()));
    let stuck = |app: &App| {
        deployment(app.name(), "", "annotations: {sandbox.moorline.dev/outcome: never-ready}", "")
    };
    let mut runs = Vec::from_iter(
        apps.iter().map(|app| rig.cluster.apply(app.clone(), rig.objects(&stuck(app)), rig.options.clone())),
    );
    for run in &mut runs {
        while !matches!(run.next().await.unwrap(), Event::Waiting) {}
    }
    let is_shared = async || {
        let mut requests = rig.proxy.requests().into_iter();
        requests.any(|it| it.is_watch() && it.path.ends_with("/configmaps")).then_some(())
    };
    eventually("a watch on the inventories", is_shared).await;

    let (other, options) = (cluster(&rig.ns), rig.options_with(|options| options.wait = false));
    join_all(apps.iter().map(|app| {
        other.apply(app.clone(), rig.objects(&config_maps(app.name())), options.clone()).finish()
    }))
    .await;
    for run in runs {
        assert!(matches!(run.finish().await.error, Some(Error::Superseded)));
    }
}
