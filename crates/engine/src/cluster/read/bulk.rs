//! The cheapest way that RBAC allows to learn the metadata of known objects.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use futures::future::try_join_all;
use moorline_manifest::ObjectId;
use moorline_plan::Live;

use crate::{
    ApiError,
    cluster::census::Subject,
    cluster::{
        Scope,
        api::{Detail, Page, Request},
        discovery::Resource,
    },
};

/// So few objects are read one by one, which costs the same however full the cluster is.
const FEW: usize = 8;
/// In more namespaces than this, one list over the whole cluster is cheaper than one in each.
const FEW_NAMESPACES: usize = 4;
/// A list without the app's label may bring this many strangers for each object that is sought.
const STRANGERS_PER_OBJECT: usize = 10;

/// An object to read.
#[derive(Clone, Copy)]
pub(crate) struct Sought<'a> {
    pub(crate) id: &'a ObjectId,
    pub(crate) resource: &'a Resource,
    /// It is expected to carry the app's label.
    pub(crate) is_member: bool,
}

/// The object, its absence, or why neither is known.
pub(crate) type Read = Result<Option<Arc<Live>>, ApiError>;

type Reads<'a> = Vec<(&'a ObjectId, Read)>;

/// Reads each object. `secrets` is how much of a member Secret is needed. Fails only if the run has to end.
pub(crate) async fn read<'a>(
    scope: Scope<'_>,
    sought: &[Sought<'a>],
    secrets: Detail,
) -> Result<HashMap<&'a ObjectId, Read>, ApiError> {
    let mut by_type = HashMap::<_, Vec<_>>::new();
    sought.iter().for_each(|one| by_type.entry(one.resource).or_default().push(*one));
    let types: Vec<_> = (by_type.into_iter())
        .map(|(resource, sought)| {
            let detail = if sought.iter().any(|one| one.id.is_secret()) { secrets } else { Detail::Metadata };
            Reader { scope, resource, detail }.all(sought)
        })
        .collect();
    Ok(try_join_all(types).await?.into_iter().flatten().collect())
}

/// Reads objects of one type.
#[derive(Clone, Copy)]
struct Reader<'s> {
    scope: Scope<'s>,
    resource: &'s Resource,
    detail: Detail,
}

impl Reader<'_> {
    async fn all<'a>(self, sought: Vec<Sought<'a>>) -> Result<Reads<'a>, ApiError> {
        if !self.scope.session.has_census() {
            return self.ask(sought).await;
        }
        let (subject, mut counted) = (Subject::members(self.resource, self.detail), Vec::new());
        for one in &sought {
            counted.extend(self.scope.session.counted::<Live>(&subject, one.id).await);
        }
        let (mut reads, rest) = pick(sought, counted);
        reads.extend(self.ask(rest).await?);
        Ok(reads)
    }

    async fn ask<'a>(self, sought: Vec<Sought<'a>>) -> Result<Reads<'a>, ApiError> {
        let members = by_namespace(sought.iter().copied().filter(|one| one.is_member));
        let listed = match members.values().map(Vec::len).sum() {
            ..=FEW => Vec::new(),
            _ => self.labelled(members.into_keys().collect()).await?,
        };
        let (mut reads, rest) = pick(sought, listed);
        let rest = match rest.len() {
            ..=FEW => self.each(rest).await?,
            _ => {
                let namespaces = by_namespace(rest.into_iter()).into_iter();
                let lists: Vec<_> =
                    namespaces.map(|(namespace, sought)| self.unlabelled(namespace, sought)).collect();
                try_join_all(lists).await?.concat()
            }
        };
        reads.extend(rest);
        Ok(reads)
    }

    /// What carries the app's label in these namespaces, as far as it can be listed.
    async fn labelled(self, namespaces: Vec<&str>) -> Result<Vec<Live>, ApiError> {
        if namespaces.len() > FEW_NAMESPACES
            && let Some(all) = self.labelled_in("").await?
        {
            return Ok(all);
        }
        let lists: Vec<_> = namespaces.into_iter().map(|namespace| self.labelled_in(namespace)).collect();
        Ok(try_join_all(lists).await?.into_iter().flatten().flatten().collect())
    }

    async fn labelled_in(self, namespace: &str) -> Result<Option<Vec<Live>>, ApiError> {
        let request = Request::list(self.resource, namespace, self.detail)
            .query("labelSelector", &self.scope.app.selector());
        Ok(unless_fatal(self.scope.session.list(request).await)?.ok())
    }

    /// Lists a namespace whole if it is small, which shows that new objects are absent in one request.
    async fn unlabelled<'a>(self, namespace: &str, sought: Vec<Sought<'a>>) -> Result<Reads<'a>, ApiError> {
        // A member may be compared by its content, and strangers' Secrets are none of our business.
        let needs_content = self.detail == Detail::Whole && sought.iter().any(|one| one.is_member);
        if sought.len() <= 2 || needs_content {
            return self.each(sought).await;
        }
        let limit = (sought.len() * STRANGERS_PER_OBJECT).to_string();
        let request = Request::list(self.resource, namespace, Detail::Metadata).query("limit", &limit);
        let Ok(page) = unless_fatal(self.scope.session.call::<Page<Live>>(&request).await)? else {
            return self.each(sought).await;
        };
        let is_complete = page.is_last();
        let (mut reads, rest) = pick(sought, page.into_items());
        match is_complete {
            true => reads.extend(rest.iter().map(|one| (one.id, Ok(None)))),
            false => reads.extend(self.each(rest).await?),
        }
        Ok(reads)
    }

    async fn each<'a>(self, sought: Vec<Sought<'a>>) -> Result<Reads<'a>, ApiError> {
        try_join_all(sought.into_iter().map(|one| self.one(one.id)).collect::<Vec<_>>()).await
    }

    async fn one(self, id: &ObjectId) -> Result<(&ObjectId, Read), ApiError> {
        let reply = self.scope.session.find(&self.resource.get(id).detail(self.detail)).await;
        Ok((id, unless_fatal(reply)?.map(|live| live.map(Arc::new))))
    }
}

fn unless_fatal<T>(reply: Result<T, ApiError>) -> Result<Result<T, ApiError>, ApiError> {
    match reply {
        Err(error) if error.ends_run() => Err(error),
        reply => Ok(reply),
    }
}

fn by_namespace<'a>(sought: impl Iterator<Item = Sought<'a>>) -> BTreeMap<&'a str, Vec<Sought<'a>>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    sought.for_each(|one| groups.entry(one.id.namespace.as_str()).or_default().push(one));
    groups
}

/// Parts the sought objects into those that are in a list and those that are not.
fn pick(sought: Vec<Sought<'_>>, listed: Vec<Live>) -> (Reads<'_>, Vec<Sought<'_>>) {
    let listed: Vec<_> = listed.into_iter().map(Arc::new).collect();
    let by_name: HashMap<_, _> =
        listed.iter().map(|live| ((&live.metadata.namespace, &live.metadata.name), live)).collect();
    let (mut reads, mut rest) = (Vec::new(), Vec::new());
    for one in sought {
        match by_name.get(&(&one.id.namespace, &one.id.name)) {
            Some(live) => reads.push((one.id, Ok(Some(Arc::clone(live))))),
            None => rest.push(one),
        }
    }
    (reads, rest)
}
