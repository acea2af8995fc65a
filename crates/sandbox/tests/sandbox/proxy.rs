use std::process::Command;
use std::time::{Duration, Instant};

use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, ListParams, ObjectMeta, PostParams, WatchParams};
use moorline_sandbox::Access;
use moorline_sandbox::testing::{self, Gate, Grant, Program, Proxy, SlowLink, Verdict};

fn config_maps(access: &Access) -> Api<ConfigMap> {
    let mut config = access.config();
    config.default_retry = false;
    Api::default_namespaced(config.try_into().unwrap())
}

pub(crate) async fn create(access: &Access, name: &str) -> kube::Result<ConfigMap> {
    let metadata = ObjectMeta { name: Some(name.to_owned()), ..Default::default() };
    config_maps(access).create(&PostParams::default(), &ConfigMap { metadata, ..Default::default() }).await
}

pub(crate) async fn exists(access: &Access, name: &str) -> bool {
    config_maps(access).get_opt(name).await.unwrap().is_some()
}

#[tokio::test]
async fn kubectl_is_recorded_and_keeps_its_identity() {
    let ns = testing::namespace("recorded").await;
    let proxy = Proxy::new(&ns.user("tenant", &[Grant::all()]).await);
    let home = tempfile::tempdir().unwrap();
    let kubectl = |args: &str| {
        let mut command = Command::new(testing::program(Program::Kubectl));
        command.env("HOME", home.path()).env("KUBECONFIG", proxy.kubeconfig()).args(args.split(' '));
        command.output().unwrap().status.success()
    };
    assert!(kubectl("create configmap dry --dry-run=server"));
    assert!(kubectl("create configmap real"));
    assert!(!kubectl("get configmaps --namespace default"));

    let paths: Vec<_> = proxy.writes().into_iter().map(|write| write.path).collect();
    assert_eq!(paths, [format!("/api/v1/namespaces/{}/configmaps", ns.name())]);
    assert_eq!(proxy.take_requests().iter().filter(|request| request.is_dry_run()).count(), 1);
    assert!(proxy.requests().is_empty());
    assert_eq!((exists(&ns, "dry").await, exists(&ns, "real").await), (false, true));
}

#[tokio::test]
async fn each_verdict_has_its_reply_and_its_effect() {
    let ns = testing::namespace("verdicts").await;
    let proxy = Proxy::new(&ns);
    for (name, verdict, expected_status, lands) in [
        ("pass", Verdict::Pass, Some(201), true),
        ("busy", Verdict::Answer(429), Some(429), false),
        ("error", Verdict::Answer(500), Some(500), false),
        ("drop", Verdict::Drop, None, false),
        ("lost", Verdict::LoseReply, None, true),
    ] {
        proxy.set_rule(move |_| verdict.clone());
        let status = match create(&proxy, name).await {
            Ok(_) => Some(201),
            Err(kube::Error::Api(status)) => Some(status.code),
            Err(_) => None,
        };
        assert_eq!((status, exists(&ns, name).await), (expected_status, lands), "{name}");
    }
}

#[tokio::test]
async fn a_held_write_lands_after_its_sender_has_gone() {
    let ns = testing::namespace("held").await;
    let proxy = Proxy::new(&ns);
    for (name, hold, lands_at_once) in
        [("request", Verdict::Hold as fn(Gate) -> Verdict, false), ("reply", Verdict::HoldReply, true)]
    {
        let gate = Gate::new();
        let verdict = hold(gate.clone());
        proxy.set_rule(move |_| verdict.clone());
        tokio::select! {
            reply = create(&proxy, name) => panic!("not held: {reply:?}"),
            () = gate.reached() => {}
        }
        assert_eq!(exists(&ns, name).await, lands_at_once);
        gate.open();
        proxy.settle().await;
        assert!(exists(&ns, name).await);
    }
}

#[tokio::test]
async fn a_cut_takes_reads_and_watches_with_it() {
    let ns = testing::namespace("cut").await;
    let proxy = Proxy::new(&ns);
    let only_first = WatchParams::default().fields("metadata.name=first").disable_bookmarks();
    let mut events = config_maps(&proxy).watch(&only_first, "0").await.unwrap().boxed();
    let cut = proxy.cut_off_after(1);

    create(&proxy, "first").await.unwrap();
    assert!(events.next().await.unwrap().is_ok());
    create(&proxy, "second").await.unwrap_err();
    cut.reached().await;
    assert!(!matches!(events.next().await, Some(Ok(_))));
    config_maps(&proxy).list(&ListParams::default()).await.unwrap_err();

    proxy.clear_rule();
    assert_eq!((exists(&proxy, "first").await, exists(&proxy, "second").await), (true, false));
    let mut events = config_maps(&proxy).watch(&only_first, "0").await.unwrap().boxed();
    assert!(events.next().await.unwrap().is_ok());
    proxy.drop_watches();
    assert!(!matches!(events.next().await, Some(Ok(_))));
}

#[tokio::test]
async fn a_first_request_over_a_slow_link_takes_three_round_trips() {
    let round_trip = Duration::from_millis(100);
    let ns = testing::namespace("far").await;
    let link = SlowLink::new(&ns, round_trip);
    let start = Instant::now();
    create(&link, "far").await.unwrap();
    // TCP, TLS and the request itself.
    assert!(start.elapsed() >= 3 * round_trip);
    assert!(exists(&ns, "far").await);
}
