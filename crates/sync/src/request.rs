//! Requests that the daemon makes outside a run of the engine.

use std::time::Duration;

use moorline_engine::ApiError;

const PATIENCE: Duration = Duration::from_secs(30);

/// Bounds the time of a request, and words its failure as the engine does.
pub(crate) async fn in_time<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    let silence = |_| ApiError::Connection(format!("none came within {PATIENCE:?}"));
    Ok(tokio::time::timeout(PATIENCE, request).await.map_err(silence)??)
}
