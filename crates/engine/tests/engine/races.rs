//! Runs that overlap.

use std::time::Duration;

use futures::StreamExt;
use moorline_engine::{App, Cluster, Error, Event, Run};
use moorline_sandbox::{
    Sandbox,
    node::OUTCOME,
    testing::{self, Gate, Namespace, Verdict},
};

use crate::support::{Rig, config_maps, deployment, impatient};

async fn until(run: &mut Run, is_awaited: impl Fn(&Event) -> bool) {
    while !is_awaited(&run.next().await.expect("the run has ended")) {}
}

impl Rig<'_> {
    /// A run that does not go through the proxy.
    fn start_directly(&self, yaml: &str) -> Run {
        Cluster::new(self.ns.client()).apply(self.app.clone(), self.objects(yaml), self.options.clone())
    }

    pub(crate) fn hold_write_of(&self, name: &'static str) -> Gate {
        self.proxy.hold(move |request| request.is_write() && request.path.ends_with(name))
    }
}

#[tokio::test]
async fn runs_at_once_end_with_exactly_one_of_the_sets() {
    let rig = Rig::new("race").await;
    for round in 0..5 {
        let sets = ["x", "y", "z"].map(|own| format!("both={own} {own}{round}"));
        let reports =
            futures::future::join_all(sets.iter().map(|set| rig.start_directly(&config_maps(set)).finish()))
                .await;
        assert!(
            reports.iter().all(|report| matches!(report.error, None | Some(Error::Superseded))),
            "{reports:?}"
        );
        let winner = rig.get("configmaps/both").await["data"]["value"].as_str().unwrap().to_owned();
        assert_eq!(rig.config_maps().await, ["both".to_owned(), format!("{winner}{round}")]);
    }
}

#[tokio::test]
async fn of_apps_that_race_for_one_object_one_gets_it() {
    let rig = Rig::new("race").await;
    let start = |name: &str| {
        rig.cluster.apply(
            App::new(rig.ns.name(), name).unwrap(),
            rig.objects(&config_maps("one")),
            rig.options.clone(),
        )
    };
    let reports = futures::future::join_all(["a", "b", "c", "d"].map(|name| start(name).finish())).await;
    assert_eq!(reports.iter().filter(|report| report.error.is_none()).count(), 1, "{reports:?}");
}

#[tokio::test]
async fn a_stuck_rollout_does_not_block_the_run_that_brings_the_old_set_back() {
    let rig = Rig::new("race").await;
    let web = |outcome: &str| deployment("web", "", &format!("annotations: {{{OUTCOME}: {outcome}}}"), "");
    rig.apply(&(config_maps("a") + &web("ready"))).await;
    let mut stuck = rig.start_directly(&web("never-ready"));
    until(&mut stuck, |event| matches!(event, Event::Waiting)).await;
    rig.apply(&(config_maps("a") + &web("ready"))).await;
    assert!(matches!(stuck.finish().await.error, Some(Error::Superseded)));
    assert!(rig.exists("configmaps/a").await);
}

#[tokio::test]
async fn a_run_that_only_wants_a_member_back_supersedes_the_one_that_would_prune_it() {
    let rig = Rig::new("race").await;
    rig.apply(&config_maps("a b")).await;
    let (gate, mut writes) = (Gate::new(), 0..);
    let held = gate.clone();
    // The third write takes the lock for the prune.
    rig.proxy.set_rule(move |request| {
        if request.is_write() && writes.next() == Some(2) {
            Verdict::Hold(held.clone())
        } else {
            Verdict::Pass
        }
    });
    let pruning = rig.start(&config_maps("a"), |options| options.lease = Duration::from_secs(600));
    gate.reached().await;
    rig.start_directly(&config_maps("a b")).finish().await.into_result().unwrap();
    gate.open();
    assert!(matches!(pruning.finish().await.error, Some(Error::Superseded)));
    assert_eq!(rig.config_maps().await, ["a", "b"]);
}

#[tokio::test]
async fn a_lock_that_is_renewed_is_not_taken_over() {
    let mut rig = Rig::new("race").await;
    rig.options.lease = Duration::from_secs(8);
    let gate = rig.hold_write_of("/slow");
    let holder = rig.start(&config_maps("slow"), |_| {});
    gate.reached().await;
    let waiter = Cluster::new(rig.ns.client()).apply(
        rig.app.clone(),
        rig.objects(&config_maps("b")),
        rig.options_with(impatient),
    );
    assert!(matches!(waiter.finish().await.error, Some(Error::LockBusy { .. })));
    gate.open();
    holder.finish().await.into_result().unwrap();
}

#[tokio::test]
async fn a_holder_that_cannot_renew_writes_no_more() {
    let rig = Rig::new("race").await;
    let (gate, mut writes) = (Gate::new(), 0..);
    let held = gate.clone();
    rig.proxy.set_rule(move |request| {
        if request.is_write() && writes.next() > Some(0) {
            Verdict::Hold(held.clone())
        } else {
            Verdict::Pass
        }
    });
    let after = config_maps("second").replace(
        "name: second",
        "name: second, annotations: {config.kubernetes.io/depends-on: /namespaces/$NS/ConfigMap/first}",
    );
    let paused =
        rig.start(&(config_maps("first") + &after), |options| options.lease = Duration::from_secs(3));
    gate.reached().await;
    rig.start_directly(&config_maps("other")).finish().await.into_result().unwrap();
    gate.open();
    assert!(matches!(paused.finish().await.error, Some(Error::Superseded)));
    assert!(!rig.exists("configmaps/second").await);
}

#[tokio::test]
async fn a_run_during_which_etcd_is_restored_leaves_nothing_untracked() {
    let sandbox = Sandbox::start(moorline_sandbox::Options::default().controllers(false)).await.unwrap();
    let rig = Rig::within(Namespace::new(&sandbox, "restored").await);
    rig.apply(&config_maps("first")).await;
    let snapshot = sandbox.snapshot();

    // This write was under way before the restore, and arrives after it.
    let gate = rig.hold_write_of("/late");
    let run = rig.start(&config_maps("first early late"), |options| options.lease = Duration::from_secs(60));
    gate.reached().await;
    testing::eventually("a write", async || rig.find("configmaps/early").await).await;
    sandbox.restore(&snapshot).await;
    gate.open();
    let error = run.finish().await.error;
    assert!(matches!(error, Some(Error::Restored)), "{error:?}");

    let rig = Rig::within(rig.ns.clone());
    testing::eventually("the late write", async || rig.find("configmaps/late").await).await;
    assert_eq!(rig.config_maps().await, ["first", "late"]);
    assert_eq!(rig.apply(&config_maps("first")).await.pruned, 1);
}

#[tokio::test]
async fn after_a_write_with_no_answer_none_starts_until_the_lock_is_renewed() {
    let rig = Rig::new("doubt").await;
    let (renewal, mut has_dropped) = (Gate::new(), false);
    let held = renewal.clone();
    rig.proxy.set_rule(move |request| match request.is_write() {
        true if request.path.ends_with("/a") && !std::mem::replace(&mut has_dropped, true) => Verdict::Drop,
        true if has_dropped && request.path.contains("/moorline-app-") => Verdict::Hold(held.clone()),
        _ => Verdict::Pass,
    });
    let run = rig.start(&config_maps("a"), |options| options.lease = Duration::from_secs(600));
    renewal.reached().await;
    assert!(!rig.exists("configmaps/a").await);
    renewal.open();
    assert_eq!(run.finish().await.into_result().unwrap().created, 1);
}
