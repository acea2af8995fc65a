//! Lists, which the server gives a page at a time.

use std::collections::HashSet;

use moorline_manifest::Meta;
use serde::{Deserialize, de::DeserializeOwned};

use super::Request;
use crate::{ApiError, cluster::Session};

/// For a caller that keeps every item, so that only the number of round trips matters.
const LARGE_PAGE: &str = "2000";
/// For a caller that drops most items, and should not hold many of them at once.
const SMALL_PAGE: &str = "500";

/// How often a list may start again and get no further.
const MAX_RESTARTS: u32 = 3;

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

/// An item of a list, of which only the fields of `metadata` that `M` names are kept.
#[derive(Deserialize)]
pub(crate) struct Item<M> {
    pub(crate) metadata: M,
}

/// A list that is being read.
///
/// The server forgets a list after some minutes, and answers 410. Then it is read again from its start.
pub(crate) struct Pages {
    first: Request,
    next: Option<Request>,
    version: Option<String>,
    /// The namespace and name of each item that the caller has had.
    given: HashSet<(String, String)>,
    restarts: u32,
}

impl Pages {
    pub(crate) fn of(list: Request) -> Self {
        Self::sized(list, SMALL_PAGE)
    }

    fn sized(list: Request, size: &str) -> Self {
        let first = list.query("limit", size);
        Self { next: Some(first.clone()), first, version: None, given: HashSet::new(), restarts: 0 }
    }

    /// The items of the next page, if there is one. No object is given twice.
    pub(crate) async fn next<T: DeserializeOwned + Meta>(
        &mut self,
        session: &Session,
    ) -> Result<Option<Vec<T>>, ApiError> {
        let Some(Step { mut items, .. }) = self.step::<T>(session).await? else { return Ok(None) };
        if self.next.is_some() || !self.given.is_empty() {
            items.retain(|item| self.given.insert((item.namespace().to_owned(), item.name().to_owned())));
        }
        if !items.is_empty() {
            self.restarts = 0;
        }
        Ok(Some(items))
    }

    /// The items of the next page, if there is one. After a new start, objects come again.
    pub(crate) async fn next_with_repeats<T: DeserializeOwned>(
        &mut self,
        session: &Session,
    ) -> Result<Option<Vec<T>>, ApiError> {
        Ok(self.step(session).await?.map(|step| step.items))
    }

    async fn step<T: DeserializeOwned>(&mut self, session: &Session) -> Result<Option<Step<T>>, ApiError> {
        let Some(request) = self.next.take() else { return Ok(None) };
        let (mut page, began_again): (Page<T>, _) = match session.call(&request).await {
            Err(error) if error.code() == Some(410) && self.restarts < MAX_RESTARTS => {
                self.restarts += 1;
                (session.call(&self.first).await?, true)
            }
            page => (page?, false),
        };
        self.next = page.continuation().map(|token| self.first.clone().query("continue", token));
        // The earliest stays, so that a watch from it tells what became of the items that were given first.
        let version = page.metadata.resource_version.take().filter(|version| !version.is_empty());
        self.version = self.version.take().or(version);
        Ok(Some(Step { items: page.into_items(), began_again }))
    }

    /// The `resourceVersion` from which a watch can go on.
    pub(crate) fn into_version(self) -> Option<String> {
        self.version
    }

    /// All the items, as they were at one moment.
    async fn all<T: DeserializeOwned>(mut self, session: &Session) -> Result<Vec<T>, ApiError> {
        let mut all = Vec::new();
        while let Some(Step { items, began_again }) = self.step(session).await? {
            if began_again {
                all.clear();
            }
            all.extend(items);
        }
        Ok(all)
    }
}

struct Step<T> {
    items: Vec<T>,
    began_again: bool,
}

impl Session {
    /// Reads every page of a list.
    pub(crate) async fn list<T: DeserializeOwned>(&self, list: Request) -> Result<Vec<T>, ApiError> {
        Pages::sized(list, LARGE_PAGE).all(self).await
    }
}

#[cfg(test)]
mod tests {
    use moorline_sandbox::testing::{self, PATIENCE, Proxy, Verdict};
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        Cluster,
        cluster::{api::Detail, discovery::Resource},
    };

    #[tokio::test]
    async fn a_list_that_the_server_has_forgotten_starts_again() {
        let (namespace, maps) = (testing::namespace("pages").await, Resource::config_maps());
        let proxy = Proxy::new(&namespace);
        let session = Session::new(&Cluster::new(proxy.client()), PATIENCE);
        let expected = ["a", "b", "c", "d", "e"];
        for name in expected {
            let object = json!({"metadata": {"name": name, "labels": {"listed": "yes"}}});
            session.send(&Request::create(&maps, namespace.name(), &object)).await.unwrap();
        }
        let list = Request::list(&maps, namespace.name(), Detail::Metadata).query("labelSelector", "listed");
        let forgetting = |is_forgotten: fn(u32) -> bool| {
            let mut count = 0..;
            proxy.set_rule(move |request| match request.parameter("continue") {
                Some(_) if count.next().is_some_and(is_forgotten) => Verdict::Answer(410),
                _ => Verdict::Pass,
            });
            Pages::sized(list.clone(), "2")
        };

        let all: Vec<Value> = forgetting(|count| count == 1).all(&session).await.unwrap();
        assert_eq!(all.iter().map(Meta::name).collect::<Vec<_>>(), expected);

        let (mut pages, mut streamed) = (forgetting(|count| count == 1), Vec::<Value>::new());
        while let Some(page) = pages.next(&session).await.unwrap() {
            streamed.extend(page);
        }
        assert_eq!(streamed.iter().map(Meta::name).collect::<Vec<_>>(), expected);

        assert_eq!(forgetting(|_| true).all::<Value>(&session).await.unwrap_err().code(), Some(410));
    }
}
