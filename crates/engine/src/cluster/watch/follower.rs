//! Some objects of one type in one namespace: first as they are, then each change.

use std::{collections::BTreeSet, mem, sync::Arc, time::Duration};

use futures::{
    StreamExt,
    future::try_join_all,
    stream::{self, BoxStream},
};
use moorline_manifest::Meta;
use moorline_plan::{APP_LABEL, App};
use serde_json::Value;
use tokio::time::Instant;

use super::{
    Update,
    hub::{Address, Subscription, Topic},
    may_be_later, wire,
};
use crate::{
    ApiError,
    cluster::{
        Session,
        api::{Detail, Pages, Request},
        discovery::Resource,
    },
};

/// So many names are asked for one by one, rather than listing a namespace that may be large.
const FEW_NAMES: usize = 4;
const SHORTEST_REST: Duration = Duration::from_millis(100);
const LONGEST_REST: Duration = Duration::from_secs(10);

/// Which objects to follow.
pub(crate) struct Query {
    topic: Topic,
    namespace: String,
    selector: Option<String>,
    names: Option<BTreeSet<String>>,
}

impl Query {
    /// The objects with these names.
    pub(crate) fn named(
        resource: Arc<Resource>,
        namespace: &str,
        detail: Detail,
        names: BTreeSet<String>,
    ) -> Self {
        Self {
            topic: Topic { resource, detail, label: None },
            namespace: namespace.to_owned(),
            selector: None,
            names: Some(names),
        }
    }

    /// The objects that a label selector matches. Changes come for the others in the namespace too.
    pub(crate) fn selected(resource: Arc<Resource>, namespace: &str, detail: Detail, selector: &str) -> Self {
        Self {
            topic: Topic { resource, detail, label: None },
            namespace: namespace.to_owned(),
            selector: Some(selector.to_owned()),
            names: None,
        }
    }

    /// Narrows the watch to a label that the named objects are expected to have.
    pub(crate) fn labelled(mut self, label: &'static str) -> Self {
        self.topic.label = Some(label);
        self
    }

    /// Narrows the list and the watch to an app, whose label the named objects are expected to have.
    pub(crate) fn of_app(self, app: &App) -> Self {
        Self { selector: Some(app.selector()), ..self.labelled(APP_LABEL) }
    }

    fn only_name(&self) -> Option<&String> {
        self.names.as_ref().filter(|names| names.len() == 1)?.first()
    }

    fn address(&self) -> Address {
        Address { namespace: self.namespace.clone(), name: self.only_name().cloned() }
    }

    fn wants(&self, object: &Value) -> bool {
        self.names.as_ref().is_none_or(|names| names.contains(object.name()))
    }
}

/// Follows a [`Query`] by watch or, if the user may not watch or list, by reading again and again.
pub(crate) struct Follower {
    session: Session,
    query: Query,
    began: Instant,
    step: Step,
    subscription: Option<Subscription>,
}

enum Step {
    Read,
    /// For what comes after this `resourceVersion`.
    Listen(String),
    Rest,
}

/// Objects, and the `resourceVersion` from which a watch can go on.
type Listing = (Vec<Value>, Option<String>);

impl Follower {
    pub(crate) fn new(session: &Session, query: Query) -> Self {
        Self { session: session.clone(), query, began: Instant::now(), step: Step::Read, subscription: None }
    }

    /// The next update. The first starts no watch. After an error, it goes on by reading again.
    pub(crate) async fn next(&mut self) -> Result<Update, ApiError> {
        loop {
            match mem::replace(&mut self.step, Step::Rest) {
                Step::Read => return Box::pin(self.read()).await.map(Update::Listed),
                Step::Listen(version) => {
                    if let Some(update) = self.listen(version).await? {
                        return Ok(update);
                    }
                }
                Step::Rest => {
                    self.subscription = None;
                    // A wait that has been long already can bear a longer rest.
                    let rest = (self.began.elapsed() / 10).clamp(SHORTEST_REST, LONGEST_REST);
                    self.session.pause(rest.mul_f64(0.5 + fastrand::f64() / 2.0)).await?;
                    self.step = Step::Read;
                }
            }
        }
    }

    /// Every update from here on. It does not end by itself.
    pub(crate) fn into_stream(self) -> BoxStream<'static, Result<Update, ApiError>> {
        stream::unfold(self, |mut follower| async move { Some((follower.next().await, follower)) }).boxed()
    }

    async fn listen(&mut self, version: String) -> Result<Option<Update>, ApiError> {
        if self.subscription.is_none() {
            self.subscription = Subscription::open(
                self.session.cluster(),
                &self.query.topic,
                &self.query.address(),
                &version,
            );
            if self.subscription.as_ref().is_some_and(|subscription| !subscription.covers(&version)) {
                self.step = Step::Read;
                return Ok(None);
            }
        }
        let Some(subscription) = &mut self.subscription else { return Ok(None) };
        let update = loop {
            let Some(update) = self.session.within_run(subscription.next()).await? else { return Ok(None) };
            if let Update::Changed(object) | Update::Deleted(object) = &update
                && self.query.wants(object)
                && may_be_later(object.resource_version(), &version)
            {
                break update;
            }
        };
        // To a watch by label, an object that loses the label is deleted.
        if let Update::Deleted(object) = &update
            && self.query.topic.label.is_some()
            && Box::pin(self.get(object.name())).await?.is_some_and(|now| now.uid() == object.uid())
        {
            self.step = Step::Read;
            return Ok(None);
        }
        self.step = Step::Listen(version);
        Ok(Some(update))
    }

    async fn read(&mut self) -> Result<Vec<Arc<Value>>, ApiError> {
        if self.subscription.is_none() {
            self.subscription =
                Subscription::join(self.session.cluster(), &self.query.topic, &self.query.address());
        }
        let (mut objects, version) = match self.list().await {
            Err(error) if error.is_forbidden() && self.query.names.is_some() => (Vec::new(), None),
            listing => listing?,
        };
        if self.query.selector.is_some() || version.is_none() {
            objects.extend(self.get_unlisted(&objects).await?);
        }
        if self
            .query
            .topic
            .label
            .take_if(|label| objects.iter().any(|object| object.label(label).is_none()))
            .is_some()
        {
            self.subscription = None;
        }
        self.step = version.map_or(Step::Rest, Step::Listen);
        Ok(self.tidy(objects))
    }

    /// Listed objects, as an update has them.
    pub(crate) fn tidy(&self, objects: Vec<Value>) -> Vec<Arc<Value>> {
        let Topic { resource, detail, .. } = &self.query.topic;
        objects.into_iter().map(|object| wire::tidy(object, resource, *detail)).collect()
    }

    async fn list(&self) -> Result<Listing, ApiError> {
        let Query { topic, namespace, selector, names } = &self.query;
        let all = Request::list(&topic.resource, namespace, topic.detail);
        let requests = match (selector, names) {
            // A list by label would bring all the others of its type, again for each one that is awaited alone.
            _ if let Some(name) = self.query.only_name() => {
                vec![all.query("fieldSelector", &wire::named(name))]
            }
            (Some(selector), _) => vec![all.query("labelSelector", selector)],
            (None, Some(names)) if names.len() <= FEW_NAMES => {
                names.iter().map(|name| all.clone().query("fieldSelector", &wire::named(name))).collect()
            }
            (None, _) => vec![all],
        };
        let lists: Vec<_> = requests.into_iter().map(|request| self.pages(request)).collect();
        let (objects, versions): (Vec<_>, Vec<_>) = try_join_all(lists).await?.into_iter().unzip();
        let earliest = versions
            .into_iter()
            .flatten()
            .reduce(|one, other| if may_be_later(&one, &other) { other } else { one });
        Ok((objects.into_iter().flatten().collect(), earliest))
    }

    async fn pages(&self, list: Request) -> Result<Listing, ApiError> {
        let (mut pages, mut objects) = (Pages::of(list), Vec::new());
        while let Some(page) = pages.next(&self.session).await? {
            objects.extend(page.into_iter().filter(|object| self.query.wants(object)));
        }
        Ok((objects, pages.into_version()))
    }

    /// Absence from a list by label proves nothing.
    async fn get_unlisted(&self, listed: &[Value]) -> Result<Vec<Value>, ApiError> {
        let listed: BTreeSet<_> = listed.iter().map(Meta::name).collect();
        let unlisted = self.query.names.iter().flatten().filter(|name| !listed.contains(name.as_str()));
        let gets: Vec<_> = unlisted.map(|name| self.get(name)).collect();
        Ok(try_join_all(gets).await?.into_iter().flatten().collect())
    }

    async fn get(&self, name: &str) -> Result<Option<Value>, ApiError> {
        let Query { topic, namespace, .. } = &self.query;
        self.session.find(&Request::get(&topic.resource, namespace, name).detail(topic.detail)).await
    }
}
