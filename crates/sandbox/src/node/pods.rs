//! Binds Pods, and plays their kubelet.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use k8s_openapi::api::core::v1::{Event, Pod};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::api::{Api, DeleteParams, ObjectMeta, Patch, PatchParams, PostParams, Preconditions};
use kube::runtime::controller::{Action, Config, Controller};
use kube::runtime::watcher;
use kube::{Client, Resource, ResourceExt};
use parking_lot::Mutex;
use serde::de::IgnoredAny;
use serde_json::json;

use super::script::{Script, State};
use super::{NAME, retry, status};

const PODS_AT_ONCE: u16 = 16;

pub(super) async fn run(client: Client) {
    let kubelet = Arc::new(Kubelet { client: client.clone(), pods: Mutex::default() });
    Controller::new(Api::<Pod>::all(client), watcher::Config::default())
        .with_config(Config::default().concurrency(PODS_AT_ONCE))
        .run(|pod, kubelet| async move { kubelet.reconcile(&pod).await }, |_, error, _| retry(error), kubelet)
        .for_each(|_| async {})
        .await;
}

struct Kubelet {
    client: Client,
    /// By UID.
    pods: Mutex<HashMap<Option<String>, Memory>>,
}

/// What the Pod itself does not say: its times are in whole seconds, which is too coarse for a delay.
#[derive(Default)]
struct Memory {
    started: Option<Instant>,
    stopped: Option<Instant>,
    /// A status is written once, so one that a test writes afterwards stays.
    reported: Option<State>,
}

impl Kubelet {
    async fn reconcile(&self, pod: &Pod) -> kube::Result<Action> {
        let script = Script::of(pod);
        let node = pod.spec.as_ref().and_then(|spec| spec.node_name.as_deref());
        let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());

        if pod.metadata.deletion_timestamp.is_some() {
            let age = self.remember(pod, |memory| memory.stopped.get_or_insert_with(Instant::now).elapsed());
            if let Some(wait) = remaining(script.stop_delay, age) {
                return Ok(wait);
            }
            self.remove(pod).await?;
        } else if matches!(phase, Some("Succeeded" | "Failed")) {
            self.pods.lock().remove(&pod.metadata.uid);
        } else if script.outcome == State::Unschedulable {
            self.report(pod, State::Unschedulable).await?;
        } else if node.is_none() {
            self.bind(pod).await?;
        } else {
            let age = self.remember(pod, |memory| memory.started.get_or_insert_with(Instant::now).elapsed());
            if let Some(wait) = remaining(script.delay, age) {
                self.report(pod, State::Starting).await?;
                return Ok(wait);
            }
            self.report(pod, script.outcome).await?;
        }
        Ok(Action::await_change())
    }

    async fn bind(&self, pod: &Pod) -> kube::Result<()> {
        let binding = json!({
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {"name": pod.metadata.name, "uid": pod.metadata.uid},
            "target": {"kind": "Node", "name": NAME},
        });
        let (api, params) = (self.api(pod), PostParams::default());
        api.create_subresource::<_, IgnoredAny>("binding", &pod.name_any(), &params, &binding).await.map(drop)
    }

    async fn report(&self, pod: &Pod, state: State) -> kube::Result<()> {
        if self.remember(pod, |memory| memory.reported.as_ref() == Some(&state)) {
            return Ok(());
        }
        // The Event goes first, so that whoever sees the status finds it. A terminating namespace refuses it.
        if let Some((reason, message)) = status::warning(pod, &state)
            && let Err(error) = self.warn(pod, reason, message).await
        {
            tracing::debug!(%error, "the simulated node cannot record an Event");
        }
        // With the UID, the patch cannot land on a later Pod of the same name.
        let patch = json!({"metadata": {"uid": pod.metadata.uid}, "status": status::status(pod, &state)});
        self.api(pod).patch_status(&pod.name_any(), &PatchParams::default(), &Patch::Merge(patch)).await?;
        self.remember(pod, |memory| memory.reported = Some(state));
        Ok(())
    }

    async fn warn(&self, pod: &Pod, reason: &str, message: String) -> kube::Result<Event> {
        let now = Some(Time(Timestamp::now()));
        let event = Event {
            metadata: ObjectMeta {
                generate_name: Some(format!("{}-", pod.name_any())),
                ..ObjectMeta::default()
            },
            involved_object: pod.object_ref(&()),
            type_: Some("Warning".to_owned()),
            reason: Some(reason.to_owned()),
            message: Some(message),
            count: Some(1),
            first_timestamp: now.clone(),
            last_timestamp: now,
            reporting_component: Some("kubelet".to_owned()),
            ..Event::default()
        };
        let events = Api::namespaced(self.client.clone(), &pod.namespace().unwrap_or_default());
        events.create(&PostParams::default(), &event).await
    }

    async fn remove(&self, pod: &Pod) -> kube::Result<()> {
        // At zero, only a finalizer still holds the Pod.
        if pod.metadata.deletion_grace_period_seconds != Some(0) {
            let this_pod = Preconditions { uid: pod.uid(), resource_version: None };
            let params = DeleteParams::default().grace_period(0).preconditions(this_pod);
            self.api(pod).delete(&pod.name_any(), &params).await?;
        }
        self.pods.lock().remove(&pod.metadata.uid);
        Ok(())
    }

    fn remember<T>(&self, pod: &Pod, access: impl FnOnce(&mut Memory) -> T) -> T {
        access(self.pods.lock().entry(pod.uid()).or_default())
    }

    fn api(&self, pod: &Pod) -> Api<Pod> {
        Api::namespaced(self.client.clone(), &pod.namespace().unwrap_or_default())
    }
}

fn remaining(delay: Duration, age: Duration) -> Option<Action> {
    (age < delay).then(|| Action::requeue(delay - age))
}
