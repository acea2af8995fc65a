use moorline_engine::{
    APP_LABEL,
    connect::{self, Connection},
};
use moorline_sandbox::{
    Sandbox,
    testing::{Namespace, Proxy, Request, Verdict},
};

use super::{
    custom::{flag, widgets},
    *,
};

fn watches_widgets(request: &Request) -> bool {
    request.is_watch() && request.path.ends_with("/widgets")
}

async fn watched(proxy: &Proxy) {
    testing::eventually("a watch", async || proxy.requests().into_iter().find(watches_widgets)).await;
}

#[tokio::test]
async fn a_dropped_watch_resumes_and_misses_nothing() {
    let rig = Rig::new("dropped").await;
    let input = widgets(&rig, flag(), None);
    let mut run = start(&rig, &input);
    watched(&rig.proxy).await;
    set_status(&rig, &input[1], json!({"ready": false})).await;
    pending(&mut run, "status.ready is not true").await;

    let gate = rig.proxy.hold(watches_widgets);
    rig.proxy.take_requests();
    rig.proxy.drop_watches();
    gate.reached().await;
    set_status(&rig, &input[1], json!({"ready": true})).await;
    gate.open();

    succeeds(run).await;
    let about_widgets: Vec<_> =
        rig.proxy.requests().into_iter().filter(|request| request.path.contains("/widgets")).collect();
    assert!(about_widgets.iter().all(Request::is_watch), "{about_widgets:#?}");
}

#[tokio::test]
async fn a_watch_that_cannot_go_on_is_replaced_by_a_read() {
    let check = async |verdict: Verdict| {
        let rig = Rig::new("unwatched").await;
        let input = widgets(&rig, flag(), None);
        rig.proxy
            .set_rule(move |request| if watches_widgets(request) { verdict.clone() } else { Verdict::Pass });
        let run = start(&rig, &input);
        watched(&rig.proxy).await;
        set_status(&rig, &input[1], json!({"ready": true})).await;
        assert_eq!(states(&succeeds(run).await)[1], "Widget ready");
    };
    futures::future::join_all(
        [Verdict::Answer(410), Verdict::Answer(403), Verdict::Answer(500), Verdict::Drop].map(check),
    )
    .await;
}

#[tokio::test]
async fn a_wait_outlives_a_restart_of_the_server() {
    let sandbox = Sandbox::start(moorline_sandbox::Options::default().controllers(false)).await.unwrap();
    let mut rig = Rig::within(Namespace::new(&sandbox, "restart").await);
    let connection = Connection::open(&connect::Options::for_file(rig.ns.kubeconfig())).await.unwrap();
    rig.cluster = Cluster::new(connection.client());
    let input = widgets(&rig, flag(), None);
    let mut run = start(&rig, &input);
    pending(&mut run, "no status yet").await;

    sandbox.restart_api_server().await.unwrap();
    set_status(&Rig::within(rig.ns.clone()), &input[1], json!({"ready": true})).await;
    assert_eq!(states(&succeeds(run).await)[1], "Widget ready");
}

#[tokio::test]
async fn a_user_who_may_neither_list_nor_watch_still_waits() {
    let rig = rig_with("getter", Grant::new(&["get", "create", "patch"], &["*"], &["*"])).await;
    let mut web = workload("Deployment", "web", "ready");
    web["spec"]["template"]["metadata"]["annotations"][DELAY] = json!("2s");
    assert_eq!(states(&succeeds(start(&rig, &[web])).await), ["Deployment ready"]);
}

#[tokio::test]
async fn an_object_that_loses_the_label_is_not_taken_for_deleted() {
    let rig = Rig::new("unlabelled").await;
    let input = widgets(&rig, flag(), None);
    let mut run = start(&rig, &input);
    pending(&mut run, "no status yet").await;
    rig.patch(&path(&input[1]), json!({"metadata": {"labels": {APP_LABEL: null}}})).await;
    set_status(&rig, &input[1], json!({"ready": false})).await;
    pending(&mut run, "status.ready is not true").await;
    set_status(&rig, &input[1], json!({"ready": true})).await;
    succeeds(run).await;
}

#[tokio::test]
async fn waiting_apps_share_their_watches() {
    let installer = Rig::new("shared").await;
    let [crd, widget] = widgets(&installer, flag(), None);
    apply(&installer, &[crd]).await;

    let mut waiting = Vec::new();
    for _ in 0..12 {
        let mut rig = Rig::new("shared").await;
        rig.cluster = installer.cluster.clone();
        let mut run = start(&rig, std::slice::from_ref(&widget));
        pending(&mut run, "no status yet").await;
        waiting.push((rig, run));
    }
    for (rig, run) in &mut waiting {
        set_status(rig, &widget, json!({"ready": false})).await;
        pending(run, "status.ready is not true").await;
    }
    let watches: Vec<_> = installer.proxy.requests().into_iter().filter(watches_widgets).collect();
    assert_eq!(watches.len(), 5, "{watches:#?}");

    for (rig, run) in waiting {
        set_status(&rig, &widget, json!({"ready": true})).await;
        succeeds(run).await;
    }
}
