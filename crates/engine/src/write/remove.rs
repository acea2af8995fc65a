//! Deleting an object of the input, to make it anew or because it is a spent hook.

use std::sync::Arc;

use moorline_manifest::ObjectId;
use moorline_plan::Live;
use serde::de::IgnoredAny;

use super::{MAX_TRIES, Trouble, Writer};
use crate::{
    ApiError,
    api::Detail,
    discovery::Resource,
    session::Session,
    wait::{self, Target},
};

impl Writer<'_> {
    /// Deletes the object if it still has this UID, and waits until it is gone.
    pub(crate) async fn remove(self, uid: &str) -> Result<(), Trouble> {
        let Some(live) = self.scope.session.delete_uid(self.resource(), self.id(), uid).await? else {
            return Ok(());
        };
        self.outwait(live).await
    }

    pub(super) async fn outwait(self, live: Arc<Live>) -> Result<(), Trouble> {
        let target = Target { id: self.id().clone(), resource: Arc::clone(&self.of_type.resource), live };
        let held = wait::until_gone(self.scope, &[target]).await?.pop().flatten();
        held.map_or(Ok(()), |reason| Err(Trouble::InTheWay(reason)))
    }
}

impl Session {
    /// Deletes an object if it has this UID, and gives it as it was. Gives nothing if it is gone already.
    pub(crate) async fn delete_uid(
        &self,
        resource: &Resource,
        id: &ObjectId,
        uid: &str,
    ) -> Result<Option<Arc<Live>>, ApiError> {
        let mut tries = 0..MAX_TRIES;
        loop {
            let live = self.find::<Live>(&resource.get(id).detail(Detail::Metadata)).await?;
            let Some(live) = live.filter(|live| live.uid() == uid) else { return Ok(None) };
            match self.find::<IgnoredAny>(&resource.get(id).delete(&live)).await {
                Err(error) if error.is_conflict() && tries.next().is_some() => {}
                reply => return reply.map(|_| Some(Arc::new(live))),
            }
        }
    }
}
