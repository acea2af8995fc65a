//! Working only while this replica holds the Lease.

use std::sync::Arc;

use kube_lease_manager::{LeaseManagerBuilder, LeaseManagerError};
use moorline_engine::ApiError;
use tokio_util::sync::CancellationToken;

use super::{ControllerError, NAME, SHUTDOWN_GRACE, Shared, lead};

const LEASE_SECONDS: u64 = 15;
/// The leader renews its Lease when this much of it is left.
const LEASE_GRACE_SECONDS: u64 = 10;

/// Leads whenever it holds the Lease. Two leaders for a moment do no harm, since each app has its own lock.
pub(super) async fn campaign(shared: &Arc<Shared>, stop: &CancellationToken) -> Result<(), ControllerError> {
    let namespace = &shared.settings.inventory_namespace;
    let manager = LeaseManagerBuilder::new(shared.client(), NAME)
        .with_namespace(namespace)
        .with_duration(LEASE_SECONDS)
        .with_grace(LEASE_GRACE_SECONDS);
    let Some(manager) = stop.run_until_cancelled(manager.build()).await else { return Ok(()) };
    let manager = manager.map_err(|error| ControllerError::Api {
        doing: format!("use the Lease {namespace}/{NAME}"),
        cause: match error {
            LeaseManagerError::KubeError(cause) => cause.into(),
            other => ApiError::Client(other.to_string()),
        },
    })?;
    let (mut is_leader, releasing) = manager.watch().await;
    let mut outcome = Ok(());
    while outcome.is_ok() && !stop.is_cancelled() {
        shared.set_ready(true);
        tracing::info!("waiting for the Lease {namespace}/{NAME}");
        if stop.run_until_cancelled(is_leader.wait_for(|leads| *leads)).await.is_none_or(|seen| seen.is_err())
        {
            break;
        }
        let term = stop.child_token();
        let lost = async {
            term.run_until_cancelled(is_leader.wait_for(|leads| !leads)).await;
            term.cancel();
        };
        let led = async {
            let outcome = lead(shared, &term).await;
            term.cancel();
            outcome
        };
        outcome = tokio::join!(led, lost).0;
    }
    drop(is_leader);
    if !matches!(tokio::time::timeout(SHUTDOWN_GRACE, releasing).await, Ok(Ok(Ok(_)))) {
        tracing::warn!("cannot release the Lease; it will expire");
    }
    outcome
}
