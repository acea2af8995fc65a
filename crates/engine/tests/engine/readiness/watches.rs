use moorline_engine::APP_LABEL;
use moorline_sandbox::testing::{self, Gate, Grant, Proxy, Request, Verdict};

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
    let namespace = testing::namespace("dropped").await;
    let (proxy, input) = (Proxy::new(&namespace), widgets(&namespace, flag(), None));
    let mut run = start(proxy.client(), &namespace, &input);
    watched(&proxy).await;
    set_status(&namespace, &input[1], json!({"ready": false})).await;
    pending(&mut run, "status.ready is not true").await;

    let gate = Gate::new();
    let held = gate.clone();
    proxy.set_rule(
        move |request| if watches_widgets(request) { Verdict::Hold(held.clone()) } else { Verdict::Pass },
    );
    proxy.take_requests();
    proxy.drop_watches();
    gate.reached().await;
    set_status(&namespace, &input[1], json!({"ready": true})).await;
    gate.open();

    succeeds(run).await;
    let about_widgets: Vec<_> =
        proxy.requests().into_iter().filter(|request| request.path.contains("/widgets")).collect();
    assert!(about_widgets.iter().all(Request::is_watch), "{about_widgets:#?}");
}

#[tokio::test]
async fn a_watch_that_cannot_go_on_is_replaced_by_a_read() {
    let check = async |verdict: Verdict| {
        let namespace = testing::namespace("unwatched").await;
        let (proxy, input) = (Proxy::new(&namespace), widgets(&namespace, flag(), None));
        proxy.set_rule(move |request| if watches_widgets(request) { verdict.clone() } else { Verdict::Pass });
        let run = start(proxy.client(), &namespace, &input);
        watched(&proxy).await;
        set_status(&namespace, &input[1], json!({"ready": true})).await;
        assert_eq!(states(&succeeds(run).await)[1], "Widget ready");
    };
    futures::future::join_all(
        [Verdict::Answer(410), Verdict::Answer(403), Verdict::Answer(500), Verdict::Drop].map(check),
    )
    .await;
}

#[tokio::test]
async fn a_user_who_may_neither_list_nor_watch_still_waits() {
    let namespace = testing::namespace("getter").await;
    let user = namespace.user("getter", &[Grant::new(&["get", "create", "patch"], &["*"], &["*"])]).await;
    let mut web = workload("Deployment", "web", "ready");
    web["spec"]["template"]["metadata"]["annotations"][moorline_sandbox::node::DELAY] = json!("2s");
    assert_eq!(states(&succeeds(start(user.client(), &namespace, &[web])).await), ["Deployment ready"]);
}

#[tokio::test]
async fn an_object_that_loses_the_label_is_not_taken_for_deleted() {
    let namespace = testing::namespace("unlabelled").await;
    let input = widgets(&namespace, flag(), None);
    let mut run = start(namespace.client(), &namespace, &input);
    pending(&mut run, "no status yet").await;
    let unlabel = Patch::Merge(json!({"metadata": {"labels": {APP_LABEL: null}}}));
    api(&namespace, &input[1]).patch("w", &PatchParams::default(), &unlabel).await.unwrap();
    set_status(&namespace, &input[1], json!({"ready": false})).await;
    pending(&mut run, "status.ready is not true").await;
    set_status(&namespace, &input[1], json!({"ready": true})).await;
    succeeds(run).await;
}

#[tokio::test]
async fn waiting_apps_share_their_watches() {
    let installer = testing::namespace("shared").await;
    let [crd, widget] = widgets(&installer, flag(), None);
    apply(&installer, &[crd]).await;
    let proxy = Proxy::new(&installer);
    let cluster = Cluster::new(proxy.client());
    let mut waiting = Vec::new();
    for _ in 0..12 {
        let namespace = testing::namespace("shared").await;
        let mut run =
            cluster.apply(app(&namespace), objects(std::slice::from_ref(&widget)), options(&namespace));
        pending(&mut run, "no status yet").await;
        waiting.push((namespace, run));
    }
    for (namespace, run) in &mut waiting {
        set_status(namespace, &widget, json!({"ready": false})).await;
        pending(run, "status.ready is not true").await;
    }
    let watches: Vec<_> = proxy.requests().into_iter().filter(watches_widgets).collect();
    assert_eq!(watches.len(), 5, "{watches:#?}");

    for (namespace, run) in waiting {
        set_status(&namespace, &widget, json!({"ready": true})).await;
        succeeds(run).await;
    }
}
