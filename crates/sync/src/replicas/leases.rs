//! Renewing this replica's Lease, and telling from the others' who is alive.
//!
//! No clocks are compared: a replica is dead once its Lease has been seen unchanged for long enough.

use std::{
    collections::HashMap,
    convert::Infallible,
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, ListParams, Patch, PatchParams, Preconditions},
};
use moorline_engine::ApiError;
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::{Fleet, Member, Share};
use crate::Replicas;

const RENEW_EVERY: Duration = Duration::from_secs(2);
/// While the replicas differ on who is alive, apps wait; so they look more often.
const RENEW_WHILE_SETTLING: Duration = Duration::from_millis(500);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(6);
/// A replica starts nothing, and stops what it runs, this long after its last renewal.
const VALID_FOR: Duration = Duration::from_secs(9);
const DEAD_AFTER: Duration = Duration::from_secs(12);

const GROUP_LABEL: &str = "moorline.dev/replicas-of";
const ADDRESS: &str = "moorline.dev/address";
const TOKEN: &str = "moorline.dev/token";
/// The members among which a replica divides the apps.
const SEES: &str = "moorline.dev/sees";

pub(crate) struct Leases {
    api: Api<Lease>,
    group: String,
    fleet: Arc<Fleet>,
    /// The version of each Lease, and since when it has been seen.
    seen: HashMap<String, (Option<String>, Instant)>,
}

impl Leases {
    pub(crate) fn new(client: Client, settings: &Replicas, fleet: Arc<Fleet>) -> Self {
        let namespace = settings.namespace.clone().unwrap_or_else(|| client.default_namespace().to_owned());
        Self {
            api: Api::namespaced(client, &namespace),
            group: settings.group.clone(),
            fleet,
            seen: HashMap::new(),
        }
    }

    pub(crate) async fn keep(&mut self) -> Infallible {
        loop {
            match timeout(REQUEST_TIMEOUT, self.renew()).await {
                Ok(Ok(())) => {}
                Ok(Err(error)) => tracing::warn!(%error, "cannot renew the Lease"),
                Err(_) => tracing::warn!("cannot renew the Lease: no answer in time"),
            }
            let share = self.fleet.share();
            sleep(if share.agreed || share.members.is_empty() { RENEW_EVERY } else { RENEW_WHILE_SETTLING })
                .await;
        }
    }

    /// Hands the share over at once, so that the others need not wait for the Lease to run out.
    pub(crate) async fn release(&self) {
        let _ = timeout(REQUEST_TIMEOUT, self.api.delete(&self.name(), &DeleteParams::default())).await;
    }

    fn name(&self) -> String {
        format!("{}.{}", self.group, self.fleet.me.name)
    }

    async fn renew(&mut self) -> Result<(), ApiError> {
        let (began, me, before) = (Instant::now(), &self.fleet.me, self.fleet.share());
        let lease = json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {
                "name": self.name(),
                "labels": { GROUP_LABEL: self.group },
                "annotations": { ADDRESS: me.address, TOKEN: me.token, SEES: names(&before.members) },
            },
            "spec": {
                "holderIdentity": me.name,
                "leaseDurationSeconds": DEAD_AFTER.as_secs(),
                "renewTime": MicroTime(Timestamp::now()),
            },
        });
        self.api.patch(&self.name(), &PatchParams::apply("moorline").force(), &Patch::Apply(lease)).await?;
        let selector = ListParams::default().labels(&format!("{GROUP_LABEL}={}", self.group));
        let leases = self.api.list(&selector).await?.items;

        let lapsed = self.fleet.tenure().is_none();
        if lapsed {
            // Whatever kept this replica from the API server may have kept the others too.
            self.seen.clear();
        }
        let (alive, dead) = self.sort_out(leases, began);
        let mut members: Vec<_> = alive.iter().filter_map(member).collect();
        members.sort_by(|a, b| a.name.cmp(&b.name));
        let roll = names(&members);
        let agreed = alive.iter().all(|lease| lease.annotations().get(SEES) == Some(&roll));
        if *members != *before.members {
            tracing::info!(replicas = roll, "the replicas changed");
        }
        let share = Share { members: members.into(), agreed, tenure: before.tenure + u64::from(lapsed) };
        *self.fleet.view.write() = (share, Some(began + VALID_FOR));

        for lease in dead {
            let unchanged = Preconditions { resource_version: lease.resource_version(), uid: None };
            let _ =
                self.api.delete(&lease.name_any(), &DeleteParams::default().preconditions(unchanged)).await;
        }
        Ok(())
    }

    /// The Leases of the living, and those of the dead.
    fn sort_out(&mut self, leases: Vec<Lease>, asked: Instant) -> (Vec<Lease>, Vec<Lease>) {
        let earlier = std::mem::take(&mut self.seen);
        leases.into_iter().partition(|lease| {
            let (name, version) = (lease.name_any(), lease.resource_version());
            let since =
                earlier.get(&name).filter(|seen| seen.0 == version).map_or_else(Instant::now, |seen| seen.1);
            self.seen.insert(name, (version, since));
            asked.saturating_duration_since(since) < DEAD_AFTER
        })
    }
}

fn member(lease: &Lease) -> Option<Member> {
    Some(Member {
        name: lease.spec.as_ref()?.holder_identity.clone()?,
        address: lease.annotations().get(ADDRESS)?.parse().ok()?,
        token: lease.annotations().get(TOKEN)?.clone(),
    })
}

fn names(members: &[Member]) -> String {
    members.iter().map(|member| member.name.as_str()).collect::<Vec<_>>().join(",")
}
