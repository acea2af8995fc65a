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

use crate::binary::{Binary, output, workspace};

const LATENCY_SAMPLES: usize = 15;
/// As many as the controller has workers.
const HELM_AT_ONCE: usize = 8;
const PATIENCE: Duration = Duration::from_secs(20 * 60);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The number of claims, of two children each
    #[arg(long, default_value_t = 500)]
    claims: usize,
    #[command(flatten)]
    binary: Binary,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let (moorline, helm) = (args.binary.get()?, Store::from_env().fetch(Program::Helm3).await?);
    let stack = workspace().join("crates/stacks/tests/sample-stack");
    let bare = bare_helm(&helm, &stack.join("resources"), args.claims).await?;

    let sandbox = Sandbox::start(Options::default().controllers(false)).await?;
    let command = |verb| {
        let mut command = Command::new(&moorline);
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
            latencies.push(claims.time_to_children(&format!("single-{index}")).await?.as_millis());
        }
        latencies.sort();
        anyhow::Ok((latencies, claims.time_to_settle(args.claims).await?))
    };
    let (latencies, settled) =
        tokio::time::timeout(PATIENCE, measuring).await.context("the claims did not settle")??;
    // The last claims' drift watches start a moment after they are ready.
    tokio::time::sleep(Duration::from_secs(3)).await;
    let peak = peak_memory(controller.id().context("the controller has ended")?)?;

    let count = args.claims;
    println!("| Measure | Result |\n|---|---|");
    let (median, slowest) = (latencies[LATENCY_SAMPLES / 2], latencies[LATENCY_SAMPLES - 1]);
    println!(
        "| From a new claim to its children, median and slowest of {LATENCY_SAMPLES} | {median} ms, {slowest} ms |"
    );
    println!("| {count} claims, until all are ready | {settled:.1?} |");
    println!("| {count} runs of `helm template`, {HELM_AT_ONCE} at once | {bare:.1?} |");
    println!("| Ratio of the two | {:.2} |", settled.div_duration_f64(bare));
    println!("| Peak memory of the controller, without Helm's | {peak} MiB |");
    Ok(())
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
        for child in ["settings", "extra"] {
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

/// In MiB.
fn peak_memory(process: u32) -> Result<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM in /proc")?;
    Ok(line.trim().trim_end_matches(" kB").parse::<u64>()? / 1024)
}
