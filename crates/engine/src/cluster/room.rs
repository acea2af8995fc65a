//! How much large objects may weigh together while they are compared with the cluster.
//!
//! A comparison holds an object a dozen times over: as sent, as it is and as it would be, each as text and parsed.

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Session;
use crate::ApiError;

/// Anything smaller takes no room, and is bounded by the number of requests in flight alone.
const UNIT: usize = 64 << 10;
const UNITS: u32 = 48;

struct Room(Arc<Semaphore>);

impl Default for Room {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(UNITS as usize)))
    }
}

impl Session {
    /// Waits until there is room for a manifest, and holds that until the result is dropped.
    pub(crate) async fn room_for(&self, manifest: &Value) -> Result<Option<OwnedSemaphorePermit>, ApiError> {
        let units = u32::try_from(text_size(manifest) / UNIT).unwrap_or(UNITS).min(UNITS);
        if units == 0 {
            return Ok(None);
        }
        let room = Arc::clone(&self.cluster().shared::<Room>().0);
        Ok(Box::pin(self.within_run(room.acquire_many_owned(units))).await?.ok())
    }
}

fn text_size(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(text_size).sum(),
        Value::Object(fields) => fields.iter().map(|(key, field)| key.len() + text_size(field)).sum(),
        _ => 1,
    }
}
