//! Lists, which the server gives a page at a time.

use serde::{Deserialize, de::DeserializeOwned};

use super::{ApiError, Request};
use crate::session::Session;

/// For a caller that keeps every item, so that only the number of round trips matters.
const LARGE_PAGE: &str = "2000";
/// For a caller that drops most items, and should not hold many of them at once.
const SMALL_PAGE: &str = "500";

/// One page of a list.
#[derive(Deserialize)]
pub(crate) struct Page<T> {
    metadata: kube::core::ListMeta,
    items: Option<Vec<T>>,
}

impl<T> Page<T> {
    pub(crate) fn is_last(&self) -> bool {
        self.continuation().is_none()
    }

    fn continuation(&self) -> Option<&str> {
        self.metadata.continue_.as_deref().filter(|token| !token.is_empty())
    }

    pub(crate) fn into_items(self) -> Vec<T> {
        self.items.unwrap_or_default()
    }
}

/// A list that is being read.
pub(crate) struct Pages {
    first: Request,
    next: Option<Request>,
    version: Option<String>,
}

impl Pages {
    pub(crate) fn of(list: Request) -> Self {
        Self::sized(list, SMALL_PAGE)
    }

    fn sized(list: Request, size: &str) -> Self {
        let first = list.query("limit", size);
        Self { next: Some(first.clone()), first, version: None }
    }

    /// The items of the next page, if there is one.
    pub(crate) async fn next<T: DeserializeOwned>(
        &mut self,
        session: &Session,
    ) -> Result<Option<Vec<T>>, ApiError> {
        let Some(request) = self.next.take() else { return Ok(None) };
        let mut page: Page<T> = session.call(&request).await?;
        self.next = page.continuation().map(|token| self.first.clone().query("continue", token));
        self.version = page.metadata.resource_version.take().filter(|version| !version.is_empty());
        Ok(Some(page.into_items()))
    }

    /// The `resourceVersion` from which a watch can go on.
    pub(crate) fn into_version(self) -> Option<String> {
        self.version
    }
}

impl Session {
    /// Reads every page of a list.
    pub(crate) async fn list<T: DeserializeOwned>(&self, list: Request) -> Result<Vec<T>, ApiError> {
        let (mut pages, mut items) = (Pages::sized(list, LARGE_PAGE), Vec::new());
        while let Some(page) = pages.next(self).await? {
            items.extend(page);
        }
        Ok(items)
    }
}
