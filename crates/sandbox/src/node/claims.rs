//! Provisions a volume for each claim. The controller manager does the binding.

use std::sync::Arc;

use futures::StreamExt;
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim, Pod};
use k8s_openapi::api::storage::v1::StorageClass;
use kube::api::{Api, DeleteParams, ListParams, Patch, PatchParams};
use kube::runtime::controller::{Action, Controller};
use kube::runtime::reflector::ObjectRef;
use kube::runtime::watcher;
use kube::{Client, ResourceExt};
use serde_json::json;

use super::retry;

const DRIVER: &str = "sandbox.moorline.dev";
const PROVISIONED: &str = "sandbox.moorline.dev/provisioned";

pub(super) async fn run(client: Client) {
    let context = Arc::new(client.clone());
    let claims = Controller::new(Api::all(client.clone()), watcher::Config::default())
        .watches(Api::<Pod>::all(client.clone()), watcher::Config::default(), |pod| claims_of(&pod))
        .run(provision, |_, error, _| retry(error), Arc::clone(&context));
    let volumes = Controller::new(Api::all(client), watcher::Config::default().labels(PROVISIONED)).run(
        reclaim,
        |_, error, _| retry(error),
        context,
    );
    tokio::join!(claims.for_each(|_| async {}), volumes.for_each(|_| async {}));
}

async fn provision(claim: Arc<PersistentVolumeClaim>, client: Arc<Client>) -> kube::Result<Action> {
    let unbound = claim.spec.as_ref().filter(|spec| spec.volume_name.is_none());
    let Some(spec) = unbound.filter(|_| claim.metadata.deletion_timestamp.is_none()) else {
        return Ok(Action::await_change());
    };
    let class = spec.storage_class_name.as_deref();
    if binds_late(&client, class).await? && !is_used(&client, &claim).await? {
        return Ok(Action::await_change());
    }
    let name = format!("pvc-{}", claim.uid().unwrap_or_default());
    let volume = json!({
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name, "labels": {PROVISIONED: "true"}},
        "spec": {
            "capacity": spec.resources.as_ref().map(|resources| &resources.requests),
            "accessModes": spec.access_modes,
            "volumeMode": spec.volume_mode,
            "storageClassName": class.unwrap_or_default(),
            "claimRef": {"namespace": claim.namespace(), "name": claim.name_any(), "uid": claim.uid()},
            "csi": {"driver": DRIVER, "volumeHandle": name},
        },
    });
    let volumes = Api::<PersistentVolume>::all(Client::clone(&client));
    volumes.patch(&name, &PatchParams::apply("sandbox-node").force(), &Patch::Apply(volume)).await?;
    Ok(Action::await_change())
}

async fn reclaim(volume: Arc<PersistentVolume>, client: Arc<Client>) -> kube::Result<Action> {
    let phase = volume.status.as_ref().and_then(|status| status.phase.as_deref());
    if phase == Some("Released") && volume.metadata.deletion_timestamp.is_none() {
        let volumes = Api::<PersistentVolume>::all(Client::clone(&client));
        volumes.delete(&volume.name_any(), &DeleteParams::default()).await?;
    }
    Ok(Action::await_change())
}

async fn binds_late(client: &Client, class: Option<&str>) -> kube::Result<bool> {
    let Some(name) = class.filter(|name| !name.is_empty()) else { return Ok(false) };
    let class = Api::<StorageClass>::all(client.clone()).get_opt(name).await?;
    Ok(class.and_then(|class| class.volume_binding_mode).as_deref() == Some("WaitForFirstConsumer"))
}

async fn is_used(client: &Client, claim: &PersistentVolumeClaim) -> kube::Result<bool> {
    let pods = Api::<Pod>::namespaced(client.clone(), &claim.namespace().unwrap_or_default());
    let claim = ObjectRef::from_obj(claim);
    Ok(pods.list(&ListParams::default()).await?.iter().any(|pod| claims_of(pod).contains(&claim)))
}

fn claims_of(pod: &Pod) -> Vec<ObjectRef<PersistentVolumeClaim>> {
    let namespace = pod.namespace().unwrap_or_default();
    let volumes = pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
    volumes
        .filter_map(|volume| volume.persistent_volume_claim.as_ref())
        .map(|source| ObjectRef::new(&source.claim_name).within(&namespace))
        .collect()
}
