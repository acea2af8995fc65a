//! History under faults, against a model, and at what cost.

use std::{collections::BTreeSet, io::Write, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, write::GzEncoder};
use moorline_engine::{Cluster, Ending, Error, Options, Rollback, Run};
use moorline_sandbox::testing::{Proxy, eventually};
use serde_json::{Value, json};

use crate::support::{Rig, config_maps, deployment};

/// How many steps the model test takes.
const STEPS: &str = "MOORLINE_MODEL_STEPS";

async fn rig(prefix: &str, history: usize) -> Rig<'static> {
    let mut rig = Rig::new(prefix).await;
    (rig.options.history, rig.options.lease) = (history, Duration::from_millis(600));
    rig
}

/// Each number has other objects, and another value in its Secret.
fn manifests(number: u32) -> String {
    let secret = format!(
        "---\n{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, stringData: {{value: secret-{}}}}}\n",
        number / 2
    );
    config_maps(&format!("same a={number} only-{}", number % 3)) + &secret
}

fn back(wanted: Rollback) -> impl FnOnce(&mut Options) {
    move |options| options.rollback = Some(wanted)
}

impl Rig<'_> {
    async fn assert_is_at(&self, number: u32) {
        assert_eq!(self.config_maps().await, ["a", &format!("only-{}", number % 3), "same"]);
        assert_eq!(self.get("configmaps/a").await["data"]["value"], number.to_string());
        assert_eq!(
            self.get("secrets/s").await["data"]["value"],
            BASE64_STANDARD.encode(format!("secret-{}", number / 2))
        );
    }

    async fn pieces(&self) -> Vec<Value> {
        self.get("secrets?labelSelector=moorline.dev/inventory").await["items"].as_array().unwrap().clone()
    }

    /// Expects that the Secrets of history are just those that the kept revisions need.
    async fn assert_no_orphan(&self) {
        let (pieces, mut needed) = (self.pieces().await, BTreeSet::new());
        let name = |revision: &Value| format!("moorline-history-{}.v{revision}", self.app);
        for revision in self.cluster.history(&self.app, &self.options).await.unwrap() {
            let own = name(&revision.revision.into());
            let metadata = &pieces.iter().find(|piece| piece["metadata"]["name"] == own).unwrap()["metadata"];
            let index: Value = serde_json::from_str(
                metadata["annotations"]["moorline.dev/revision-index"].as_str().unwrap(),
            )
            .unwrap();
            needed.extend(index["packs"].as_array().unwrap().iter().map(name).chain([own]));
            needed.extend(
                index["companions"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|it| it["name"].as_str().unwrap().to_owned()),
            );
        }
        assert_eq!(
            BTreeSet::from_iter(pieces.iter().map(|it| it["metadata"]["name"].as_str().unwrap().to_owned())),
            needed
        );
    }

    /// Kills a run at a write, by a connection of its own that is never mended. Says whether it got that far.
    async fn kill(&self, writes: usize, start: impl FnOnce(&Cluster) -> Run) -> bool {
        let proxy = Proxy::new(&self.ns);
        let cut = proxy.cut_off_after(writes);
        let run = start(&crate::support::cluster(&proxy));
        tokio::select! {
            report = run.finish() => report.into_result().map(|_| false).unwrap(),
            () = cut.reached() => {
                proxy.settle().await;
                true
            }
        }
    }
}

#[tokio::test]
async fn wherever_a_run_is_cut_off_the_next_converges_and_leaves_history_whole() {
    let rig = rig("history-cut", 2).await;
    rig.apply(&manifests(0)).await;
    for (writes, number) in (0..).zip((2..).step_by(2)) {
        let was_cut = rig
            .kill(writes, |cluster| {
                cluster.apply(rig.app.clone(), rig.objects(&manifests(number)), rig.options.clone())
            })
            .await;
        rig.cluster.history(&rig.app, &rig.options).await.unwrap();
        rig.apply(&manifests(number)).await;
        rig.assert_is_at(number).await;
        rig.assert_no_orphan().await;
        let history = rig.cluster.history(&rig.app, &rig.options).await.unwrap();
        assert_eq!(
            Vec::from_iter(history.iter().map(|it| (it.revision, it.result))),
            [0, 1].map(|n| (number / 2 + n, Ending::Ready))
        );
        rig.assert_settled(&manifests(number)).await;
        if !was_cut {
            assert!(writes > 8, "{writes}");
            break;
        }
    }
    for writes in 0.. {
        if !rig.kill(writes, |cluster| cluster.delete(rig.app.clone(), rig.options.clone())).await {
            break;
        }
    }
    assert_eq!(rig.pieces().await, [Value::Null; 0]);
}

#[tokio::test]
async fn applies_rollbacks_kills_and_edits_agree_with_a_model() {
    let (rig, mut rng) = (rig("history-model", 4).await, fastrand::Rng::with_seed(7));
    // For each revision, the number of its manifests.
    let mut model = vec![0];
    rig.apply(&manifests(0)).await;
    for _ in 0..std::env::var(STEPS).map_or(24, |steps| steps.parse().unwrap()) {
        if rng.bool() {
            match rng.u8(0..3) {
                0 => rig.remove("secrets/s").await,
                1 => drop(rig.patch("secrets/s", json!({"stringData": {"value": "edited"}})).await),
                _ => drop(rig.patch("configmaps/a", json!({"data": {"value": "edited"}})).await),
            }
        }
        let history = rig.cluster.history(&rig.app, &rig.options).await.unwrap();
        let (current, target) = (history.last().unwrap(), rng.choice(&history).unwrap().revision);
        assert_eq!((current.revision as usize, current.result), (model.len(), Ending::Ready));
        let (number, options, is_new) = if rng.u8(0..3) == 0 {
            let is_there = target == current.revision
                || rig.cluster.standing(&rig.app, &rig.options).await.unwrap().rolled_back_to == Some(target);
            (model[target as usize - 1], rig.options_with(back(Rollback::To(target))), !is_there)
        } else {
            let number = rng.u32(0..6);
            (number, rig.options.clone(), model.last() != Some(&number))
        };
        let start = |cluster: &Cluster| {
            cluster.apply(rig.app.clone(), rig.objects(&manifests(number)), options.clone())
        };
        if rng.u8(0..3) == 0 {
            rig.kill(rng.usize(0..9), start).await;
        }
        start(&rig.cluster).finish().await.into_result().unwrap();
        model.extend(is_new.then_some(number));
        rig.assert_is_at(number).await;
        rig.assert_no_orphan().await;
    }
}

#[tokio::test]
async fn one_change_takes_few_writes_and_stores_little() {
    let rig = rig("history-cost", 3).await;
    let input = |changed| {
        config_maps(&Vec::from_iter((0..60).map(|n| format!("c{n}={}", u8::from(n < changed)))).join(" "))
    };
    rig.apply(&input(0)).await;
    for changed in 1..=20 {
        rig.proxy.take_requests();
        rig.apply_with(&input(changed), |options| options.lease = Options::default().lease).await;
        // Now and then a revision takes all lines in again, and those that held them go.
        assert!(rig.proxy.writes().len() <= 8 || changed > 16, "{:#?}", rig.proxy.writes());
    }
    assert!(rig.pieces().await.len() < 10);
    rig.apply_with("", back(Rollback::Previous)).await;
    rig.assert_settled(&input(19)).await;
}

#[tokio::test]
async fn a_failure_that_another_writer_has_caused_is_not_rolled_back() {
    let rig = rig("history-other", 10).await;
    rig.apply(&config_maps("a=1")).await;
    let slow = config_maps("a=2")
        + &deployment("web", "", "annotations: {sandbox.moorline.dev/outcome: never-ready}", "");
    let run = rig.start(&slow, |options| options.rollback_on_failure = true);
    eventually("the Deployment", async || rig.find("deployments/web").await).await;
    rig.remove("deployments/web").await;
    let report = run.finish().await;
    assert!(matches!(report.error, Some(Error::Failed(_))) && report.rolled_back_to.is_none(), "{report:?}");
    assert_eq!(rig.get("configmaps/a").await["data"]["value"], "2");
}

#[tokio::test]
async fn format_1_opens_whole() {
    let rig = rig("history-v1", 10).await;
    rig.apply_with(&config_maps("a=0"), |options| options.history = 0).await;
    let store = async |metadata: Value, text: &str| {
        let mut packer = GzEncoder::new(Vec::new(), Compression::default());
        packer.write_all(rig.fill(text).as_bytes()).unwrap();
        let data = json!({"lines.gz": BASE64_STANDARD.encode(packer.finish().unwrap())});
        rig.create("secrets", json!({"metadata": metadata, "type": "moorline.dev/history.v1", "data": data}))
            .await;
    };
    let index = r#"{"parts":1,"packs":[1],"companions":[{"namespace":"$NS","name":"values","parts":1}]}"#;
    let labels = json!({"moorline.dev/inventory": "history", "moorline.dev/inventory-of": "$NS", "moorline.dev/revision": "1"});
    let metadata = json!({"name": "moorline-history-$NS.v1", "labels": labels, "annotations": {"moorline.dev/revision-index": index}});
    store(metadata, include_str!("../fixtures/history-v1.jsonl")).await;
    store(json!({"name": "values"}), include_str!("../fixtures/history-v1-companion.jsonl")).await;
    rig.apply(&config_maps("a=2")).await;

    let first = json!(rig.cluster.history(&rig.app, &rig.options).await.unwrap()[0]);
    assert_eq!(
        [&first["time"], &first["note"], &first["charts"][0]],
        ["2026-01-02T03:04:05Z", "first", "shop-1.0.0"]
    );
    rig.apply_with("", back(Rollback::To(1))).await;
    assert_eq!(rig.get("configmaps/a").await["data"]["value"], "stored");
    assert_eq!(rig.get("secrets/s").await["data"]["value"], "c3RvcmVk");
}
