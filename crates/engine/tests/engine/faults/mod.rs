//! Runs that are cut off, refused and left without answers. A later run has to converge.

mod discovery;
mod warnings;

use std::time::Duration;

use futures::{StreamExt, stream};
use moorline_engine::{Cluster, Error, ErrorKind, Options};
use moorline_sandbox::{
    Sandbox,
    testing::{Gate, Namespace, Proxy, Verdict, Webhook, eventually},
};
use serde_json::json;

use crate::support::{Rig, config_maps};

const OLDER: &str = "kept changed=1 dropped";
const NEWER: &str = "kept changed=2 added";
const THIRD: &str = "kept third";
/// The lock, two objects, the record, the lock again, the delete and the record.
const WRITES: usize = 7;

fn short_lease(options: &mut Options) {
    options.lease = Duration::from_millis(1_500);
}

impl Rig<'_> {
    /// Expects exactly these ConfigMaps, each tracked, and the stranger's untouched.
    async fn assert_holds(&self, words: &str, case: &str) {
        let mut wanted: Vec<_> =
            words.split(' ').map(|word| word.split_once('=').unwrap_or((word, "0"))).collect();
        wanted.sort_unstable();
        assert_eq!(
            self.config_maps().await,
            wanted.iter().map(|(name, _)| *name).collect::<Vec<_>>(),
            "{case}"
        );
        for (name, value) in wanted {
            assert_eq!(self.get(&format!("configmaps/{name}")).await["data"]["value"], value, "{case}");
        }
        let tracked = self.cluster.preview_delete(self.app.clone(), self.options.clone()).finish().await;
        assert_eq!(tracked.into_result().unwrap().pruned, words.split(' ').count(), "{case}");
    }

    async fn uid_of(&self, name: &str) -> serde_json::Value {
        self.get(&format!("configmaps/{name}")).await["metadata"]["uid"].clone()
    }
}

#[tokio::test]
async fn a_run_cut_off_at_any_write_is_finished_by_any_later_one() {
    let cases = (0..WRITES).flat_map(|passed| [OLDER, NEWER, THIRD].map(|next| (passed, next)));
    let case = async |(passed, next): (usize, &str)| {
        let rig = Rig::new("cut").await;
        rig.apply(&config_maps(OLDER)).await;
        let uid = rig.uid_of("kept").await;

        let doomed = Proxy::new(&rig.ns);
        let cut = doomed.cut_off_after(passed);
        let run = Cluster::new(doomed.client()).apply(
            rig.app.clone(),
            rig.objects(&config_maps(NEWER)),
            rig.options_with(short_lease),
        );
        cut.reached().await;
        doomed.settle().await;
        drop(run);

        rig.apply(&config_maps(next)).await;
        rig.assert_holds(next, &format!("cut after {passed} writes, then {next}")).await;
        assert_eq!(rig.uid_of("kept").await, uid);
    };
    stream::iter(cases).for_each_concurrent(7, case).await;
}

#[tokio::test]
async fn a_run_gets_past_one_fault_at_any_write() {
    let cases = (0..WRITES).flat_map(|at| {
        [Verdict::Answer(429), Verdict::Answer(500), Verdict::Drop, Verdict::LoseReply]
            .map(|fault| (at, fault))
    });
    let case = async |(at, fault): (usize, Verdict)| {
        let (rig, case) = (Rig::new("fault").await, format!("{fault:?} at write {at}"));
        rig.apply(&config_maps(OLDER)).await;
        rig.proxy.take_requests();
        let mut writes = 0..;
        rig.proxy.set_rule(move |request| {
            if request.is_write() && writes.next() == Some(at) { fault.clone() } else { Verdict::Pass }
        });
        let mut told = 0;
        let run = rig.start(&config_maps(NEWER), |_| {});
        let report =
            run.follow(|event| told += usize::from(matches!(event, moorline_engine::Event::Throttled))).await;
        assert!(told > 0 || !case.contains("429"), "{case}: nothing was said");
        assert!(report.error.is_none() && rig.proxy.writes().len() > WRITES, "{case}: {report:?}");
        rig.assert_holds(NEWER, &case).await;
        rig.assert_settled(&config_maps(NEWER)).await;
    };
    stream::iter(cases).for_each_concurrent(7, case).await;
}

#[tokio::test]
async fn a_create_that_lands_after_a_take_over_is_still_pruned() {
    let rig = Rig::new("late").await;
    let (doomed, gate) = (Proxy::new(&rig.ns), Gate::new());
    let (held, mut is_dead) = (gate.clone(), false);
    doomed.set_rule(move |request| match (is_dead, request.is_write() && request.path.ends_with("/late")) {
        (true, _) => Verdict::Drop,
        (false, true) => {
            is_dead = true;
            Verdict::Hold(held.clone())
        }
        (false, false) => Verdict::Pass,
    });
    let run = Cluster::new(doomed.client()).apply(
        rig.app.clone(),
        rig.objects(&config_maps("late")),
        rig.options_with(short_lease),
    );
    gate.reached().await;
    drop(run);

    assert_eq!(rig.apply(&config_maps("a")).await.held, 1);
    gate.open();
    doomed.settle().await;
    assert_eq!(rig.apply(&config_maps("a")).await.pruned, 1);
    rig.assert_holds("a", "").await;
}

#[tokio::test]
async fn a_stopped_run_records_and_unlocks() {
    let rig = Rig::new("stop").await;
    rig.apply(&config_maps(OLDER)).await;
    let gate = Gate::new();
    let held = gate.clone();
    rig.proxy.set_rule(move |request| {
        if request.is_write() && request.path.ends_with("/added") {
            Verdict::HoldReply(held.clone())
        } else {
            Verdict::Pass
        }
    });
    let run = rig.start(&config_maps(NEWER), |_| {});
    gate.reached().await;
    run.stopper().stop();
    gate.open();
    assert_eq!(run.finish().await.error.unwrap().kind(), ErrorKind::Stopped);
    assert!(rig.exists("configmaps/dropped").await);
    assert_eq!(rig.cluster.apps(Some(rig.ns.name())).await.unwrap()[0].locked_by, None);
    rig.apply(&config_maps(OLDER)).await;
    rig.assert_holds(OLDER, "").await;
}

#[tokio::test]
async fn a_member_that_cannot_be_read_stays_tracked() {
    let rig = Rig::new("unread").await;
    rig.apply(&config_maps("a b")).await;
    rig.proxy
        .set_rule(|request| if request.path.ends_with("/b") { Verdict::Answer(503) } else { Verdict::Pass });
    assert_eq!(rig.apply(&config_maps("a=1")).await.held, 1);
    rig.proxy.clear_rule();
    assert_eq!(rig.apply(&config_maps("a=1")).await.pruned, 1);
}

#[tokio::test]
async fn a_webhook_that_is_not_serving_yet_is_waited_for_and_a_denial_is_final() {
    let sandbox = Sandbox::start(moorline_sandbox::Options::default().webhooks(true)).await.unwrap();
    let (rig, webhook) = (Rig::within(Namespace::new(&sandbox, "webhook").await), Webhook::new(&sandbox));
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration", "metadata": {"name": "own"},
        "webhooks": [{
            "name": "own.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"], "clientConfig": webhook.client_config(),
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]}],
        }],
    });
    let secret = |name: &str| {
        format!(
            "{configuration}\n---\n{{apiVersion: v1, kind: Secret, metadata: {{name: {name}}}, stringData: {{key: canary-value}}}}"
        )
    };
    rig.apply(&configuration.to_string()).await;
    eventually("the webhook is called", async || rig.diff(&secret("good")).await.error).await;

    let calls = webhook.calls();
    // The words by which the failure is known to pass may also be a Secret's value.
    let run = rig.start(&secret("good").replace("canary-value", "'occurred: failed calling'"), |_| {});
    eventually("the write is retried", async || (webhook.calls() > calls + 6).then_some(())).await;
    webhook.serve(|request| json!({"allowed": request["name"] == "good", "status": {"message": format!("no: {}", request["object"]["data"])}}));
    assert_eq!(run.finish().await.into_result().unwrap().created, 1);

    let calls = webhook.calls();
    let Error::Failed(failures) = rig.error(&secret("bad")).await else { panic!() };
    assert!(failures[0].message.ends_with(r#"no: {"key":"(hidden)"}"#), "{failures:?}");
    assert_eq!(webhook.calls(), calls + 1);
}
