//! The controller of template stacks: the time to a claim's children, and time and memory for many claims.

use std::collections::HashSet;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams};
use kube::runtime::{WatchStreamExt, watcher};
use moorline_sandbox::programs::{Program, Store};
use moorline_sandbox::{Options, Sandbox};
use serde_json::json;
use tokio::process::Command;

use super::Bench;
use super::report::{median, ratio, table, time};
use super::timing::memory_mib;
use crate::binary::{output, workspace};

const CHILDREN: [&str; 2] = ["settings", "extra"];
const LATENCY_SAMPLES: usize = 15;
/// As many as the controller has workers.
const HELM_AT_ONCE: usize = 8;
const PATIENCE: Duration = Duration::from_secs(20 * 60);

/// One round only, since it is long.
pub(super) async fn run(bench: &Bench) -> Result<String> {
    let (count, helm) = (bench.objects / CHILDREN.len(), Store::from_env().fetch(Program::Helm3).await?);
    let stack = workspace().join("crates/stacks/tests/sample-stack");
    let bare = bare_helm(&helm, &stack.join("resources"), count).await?;

    let sandbox = Sandbox::start(Options::default().controllers(false)).await?;
    let command = |verb| {
        let mut command = Command::new(&bench.moorline);
        command.args(["stack", verb, "--kubeconfig"]).arg(sandbox.kubeconfig());
        command.env("PATH", helm.with_file_name("")).kill_on_drop(true);
        command
    };
    output(command("install").args(["--name=sample", "-f"]).arg(&stack).as_std_mut())?;
    let mut running = command("run");
    let controller =
        running.args(["--listen=127.0.0.1:0", "--log-level=warn"]).stdout(Stdio::null()).spawn()?;
    let claims = Claims::new(sandbox.client());

    let measuring = async {
        // The first claim also waits for the controller to start.
        claims.time_to_children("first").await?;
        let mut latencies = Vec::new();
        for index in 0..LATENCY_SAMPLES {
            tokio::time::sleep(Duration::from_millis(500)).await;
            latencies.push(claims.time_to_children(&format!("single-{index}")).await?);
        }
        anyhow::Ok((latencies, claims.time_to_settle(count).await?))
    };
    let (latencies, settled) =
        tokio::time::timeout(PATIENCE, measuring).await.context("the claims did not settle")??;
    // The last claims' drift watches start a moment after they are ready.
    tokio::time::sleep(Duration::from_secs(3)).await;
    let peak = memory_mib(controller.id().context("the controller has ended")?, "VmHWM")?;

    let row = |figure| vec![("Result".to_owned(), figure)];
    let rows = [
        ("From a new claim to its children", row(time(median(latencies.clone())))),
        ("The slowest of those", row(time(latencies.into_iter().max()))),
        ("All claims, until they are ready", row(time(Some(settled)))),
        ("As many bare runs of `helm template`", row(time(Some(bare)))),
        ("Ratio of the two", row(ratio(Some(settled), Some(bare)))),
        ("Peak memory", row(format!("{peak} MiB"))),
    ];
    Ok(table(&format!("Stacks, {count} claims"), &rows))
}

async fn bare_helm(helm: &Path, chart: &Path, runs: usize) -> Result<Duration> {
    let started = Instant::now();
    let template = async |index| {
        let mut command = Command::new(helm);
        command.args(["template", &format!("many-{index}"), "--set=extra=true"]).arg(chart);
        let status = command.env("KUBECONFIG", chart.join("none")).stdout(Stdio::null()).status().await?;
        ensure!(status.success(), "helm template failed");
        Ok(())
    };
    stream::iter(0..runs).map(template).buffer_unordered(HELM_AT_ONCE).try_collect::<()>().await?;
    Ok(started.elapsed())
}

struct Claims {
    api: Api<DynamicObject>,
    resource: ApiResource,
    children: Api<ConfigMap>,
}

impl Claims {
    fn new(client: kube::Client) -> Self {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(
            "samples.stacks.crossplane.io",
            "v1alpha1",
            "SampleClaim",
        ));
        let api = Api::namespaced_with(client.clone(), "default", &resource);
        Self { api, resource, children: Api::namespaced(client, "default") }
    }

    async fn create(&self, name: &str) -> Result<()> {
        let claim = DynamicObject::new(name, &self.resource).data(json!({"spec": {"extra": true}}));
        self.api.patch(name, &PatchParams::apply("bench"), &Patch::Apply(claim)).await?;
        Ok(())
    }

    async fn time_to_children(&self, name: &str) -> Result<Duration> {
        let started = Instant::now();
        self.create(name).await?;
        for child in CHILDREN {
            while self.children.get_metadata_opt(&format!("{name}-{child}")).await?.is_none() {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        }
        Ok(started.elapsed())
    }

    async fn time_to_settle(&self, count: usize) -> Result<Duration> {
        let started = Instant::now();
        let names: Vec<_> = (0..count).map(|index| format!("many-{index}")).collect();
        stream::iter(&names).map(|name| self.create(name)).buffer_unordered(16).try_collect::<()>().await?;
        let mut pending: HashSet<_> = names.into_iter().collect();
        let mut changes = watcher(self.api.clone(), watcher::Config::default()).applied_objects().boxed();
        while !pending.is_empty() {
            let claim = changes.try_next().await?.context("the watch has ended")?;
            let mut conditions = claim.data["status"]["conditions"].as_array().into_iter().flatten();
            if conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True") {
                pending.remove(&claim.metadata.name.unwrap_or_default());
            }
        }
        Ok(started.elapsed())
    }
}
