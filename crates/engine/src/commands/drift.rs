//! Noticing that someone else has changed or deleted a member of an app.
//!
//! A member is suspect when a watch shows another UID or fingerprint than the inventory records. A run's
//! own write looks like that too, until the run records it. So nothing is said before the inventory is
//! unlocked and has been read again, which makes the runs of other processes just as quiet.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    convert::Infallible,
    mem,
    panic::{RefUnwindSafe, UnwindSafe},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures::{
    Stream, StreamExt,
    future::try_join_all,
    stream::{self, AbortHandle, BoxStream, SelectAll},
    task::AtomicWaker,
};
use moorline_manifest::{Meta, ObjectId};
use moorline_plan::{App, Digest, Live, Members};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    ApiError, Cluster, Error,
    cluster::{
        Session,
        api::Detail,
        discovery::Resource,
        watch::{Follower, Query, Update},
    },
    record::inventory::{ROLE_LABEL, head_name, load_when_free},
    terms::Doing,
};

/// Changes that come together are told together.
const SETTLING_TIME: Duration = Duration::from_millis(250);
const RETRY_AFTER: Duration = Duration::from_secs(10);

/// Members of an app that are no longer as they were applied.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Drifted {
    /// The app.
    pub app: App,
    /// The members that were changed or deleted. Empty if only a status may have moved, which is told by
    /// [`Cluster::drift_and_status`] alone.
    pub objects: Vec<ObjectId>,
}

/// The endless stream of an app's drift. Dropping it stops the watching.
///
/// All that is found while nobody reads comes as one item.
#[derive(Debug)]
#[must_use = "dropping it stops the watching"]
pub struct Drift {
    app: App,
    unread: Arc<Unread>,
    _task: AbortOnDropHandle<()>,
}

// A panic leaves no half-made change behind the lock, and callers of the first release may rely on these.
impl UnwindSafe for Drift {}
impl RefUnwindSafe for Drift {}

/// What was found and not yet read. However slow the reader is, it holds each member at most once.
#[derive(Debug, Default)]
struct Unread {
    objects: Mutex<Option<BTreeSet<ObjectId>>>,
    reader: AtomicWaker,
}

impl Unread {
    fn add(&self, objects: Vec<ObjectId>, is_member: impl Fn(&ObjectId) -> bool) {
        let mut unread = self.objects.lock();
        let all = unread.get_or_insert_default();
        all.retain(is_member);
        all.extend(objects);
        drop(unread);
        self.reader.wake();
    }

    fn poll(&self, context: &Context<'_>) -> Poll<Vec<ObjectId>> {
        self.reader.register(context.waker());
        self.objects.lock().take().map_or(Poll::Pending, |objects| Poll::Ready(objects.into_iter().collect()))
    }
}

impl Cluster {
    /// Tells when someone else changes or deletes a member of `app`, once for each change.
    ///
    /// It follows the app's inventory, so one stream serves for all its runs, and may precede the first.
    /// Status updates, moorline's own writes and Jobs that are cleared away do not count. An autoscaler's
    /// write does, and the run that follows finds nothing to do. Errors are logged and retried.
    pub fn drift(&self, app: App) -> Drift {
        self.post_sentry(app, false)
    }

    /// As [`drift`](Self::drift), and also tells, with no objects, when a member's status may have moved.
    pub fn drift_and_status(&self, app: App) -> Drift {
        self.post_sentry(app, true)
    }

    fn post_sentry(&self, app: App, tells_status: bool) -> Drift {
        let (cluster, unread) = (self.clone(), Arc::new(Unread::default()));
        let (told, listener) = (app.clone(), Arc::clone(&unread));
        let task = tokio::spawn(async move {
            loop {
                let Err(error) = Sentry::new(&cluster, &app, tells_status).guard(&listener).await;
                tracing::warn!(%app, namespace = app.namespace(), %error, "cannot watch for drift");
                sleep(RETRY_AFTER).await;
            }
        });
        Drift { app: told, unread, _task: AbortOnDropHandle::new(task) }
    }
}

impl Stream for Drift {
    type Item = Drifted;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Drifted>> {
        self.unread.poll(context).map(|objects| Some(Drifted { app: self.app.clone(), objects }))
    }
}

/// What tells one state of a member from another.
#[derive(Clone, PartialEq)]
enum Mark {
    Present { uid: String, fingerprint: Option<Digest> },
    Gone,
}

impl Mark {
    /// None for an object that is being deleted: it cannot be put back until it has gone.
    fn of(object: &Value, app: &App) -> Option<Self> {
        let live = Live::from_value(object).ok().filter(|live| !live.is_terminating())?;
        Some(Self::Present { uid: live.uid().to_owned(), fingerprint: live.fingerprint(app) })
    }

    async fn read(
        session: &Session,
        app: &App,
        id: &ObjectId,
        resource: &Resource,
    ) -> Result<Option<Self>, ApiError> {
        match session.call(&resource.get(id).detail(Detail::Metadata)).await {
            Err(error) if error.is_not_found() => Ok(Some(Self::Gone)),
            object => Ok(Self::of(&object?, app)),
        }
    }
}

struct Guarded {
    resource: Arc<Resource>,
    recorded: Mark,
    /// The state that was last told as drift.
    told: Option<Mark>,
}

/// A type and a namespace.
type Place = (Arc<Resource>, String);

/// An update of the members in a place, or else of the inventory.
type News = (Option<Place>, Result<Update, ApiError>);

struct Sentry {
    session: Session,
    app: App,
    news: SelectAll<BoxStream<'static, News>>,
    followed: HashMap<Place, (BTreeSet<String>, AbortHandle)>,
    members: BTreeMap<ObjectId, Guarded>,
    /// Each as it was last seen.
    suspects: BTreeMap<ObjectId, Mark>,
    inventory_changed: bool,
    /// A member was written in any way, or may have been.
    touched: bool,
    tells_status: bool,
}

impl Sentry {
    fn new(cluster: &Cluster, app: &App, tells_status: bool) -> Self {
        let session = Session::new(cluster, Duration::MAX);
        let head = Query::named(
            Arc::new(Resource::config_maps()),
            app.namespace(),
            Detail::Metadata,
            [head_name(app)].into(),
        );
        let head = Follower::new(&session.custodian(), head.labelled(ROLE_LABEL))
            .into_stream()
            .map(|update| (None, update));
        Self {
            session,
            app: app.clone(),
            news: stream::select_all([head.boxed()]),
            followed: HashMap::new(),
            members: BTreeMap::new(),
            suspects: BTreeMap::new(),
            inventory_changed: false,
            touched: false,
            tells_status,
        }
    }

    async fn guard(mut self, listener: &Unread) -> Result<Infallible, Error> {
        let tells_status = self.tells_status;
        loop {
            while !(self.has_doubts() || tells_status && self.touched) {
                self.listen().await?;
            }
            let settled = Instant::now() + SETTLING_TIME;
            while let Ok(listened) = timeout_at(settled, self.listen()).await {
                listened?;
            }
            let objects = if self.has_doubts() { Box::pin(self.examine()).await? } else { Vec::new() };
            if mem::take(&mut self.touched) && tells_status || !objects.is_empty() {
                listener.add(objects, |id| self.members.contains_key(id));
            }
        }
    }

    fn has_doubts(&self) -> bool {
        self.inventory_changed || !self.suspects.is_empty()
    }

    async fn listen(&mut self) -> Result<(), Error> {
        match self.news.next().await.ok_or(Error::Stopped)? {
            (None, update) => {
                update.doing("follow the inventory")?;
                self.inventory_changed = true;
            }
            (Some(place), Ok(update)) => self.note(&place, update),
            // One type that cannot be read must not blind us to the others. Its follower tries again.
            (Some((resource, _)), Err(error)) => {
                tracing::debug!(kind = resource.kind, %error, "cannot follow members")
            }
        }
        Ok(())
    }

    fn note(&mut self, place: &Place, update: Update) {
        self.touched = true;
        let mut seen = BTreeMap::new();
        match &update {
            Update::Changed(object) => drop(seen.insert(object.name(), Mark::of(object, &self.app))),
            Update::Deleted(object) => drop(seen.insert(object.name(), Some(Mark::Gone))),
            Update::Listed(objects) => {
                let names = self.followed.get(place).into_iter().flat_map(|(names, _)| names);
                seen.extend(names.map(|name| (name.as_str(), Some(Mark::Gone))));
                seen.extend(objects.iter().map(|object| (object.name(), Mark::of(object, &self.app))));
            }
        }
        for (name, mark) in seen {
            let id = place.0.id(&place.1, name);
            let (Some(member), Some(mark)) = (self.members.get_mut(&id), mark) else { continue };
            if mark == member.recorded {
                member.told = None;
            } else if member.told.as_ref() != Some(&mark) {
                self.suspects.insert(id, mark);
            }
        }
    }

    /// The suspects that have drifted indeed.
    async fn examine(&mut self) -> Result<Vec<ObjectId>, Error> {
        let inventory = load_when_free(&self.session, &self.app).await?;
        self.inventory_changed = false;
        self.enlist(&inventory.members).await.doing("discover the cluster's types")?;
        self.suspects.retain(|id, seen| self.members.get(id).is_some_and(|member| member.recorded != *seen));
        if self.suspects.is_empty() {
            return Ok(Vec::new());
        }

        // A watch can lag behind the inventory, and a run can begin while we read.
        let reads: Vec<_> = self
            .suspects
            .keys()
            .map(|id| Mark::read(&self.session, &self.app, id, &self.members[id].resource))
            .collect();
        let marks = try_join_all(reads).await.doing("read the members")?;
        if inventory.peek(&self.session).await?.is_none_or(|(_, state)| state != inventory.state) {
            return Ok(Vec::new());
        }

        let mut drifted = Vec::new();
        for (id, mark) in mem::take(&mut self.suspects).into_keys().zip(marks) {
            let (Some(member), Some(mark)) = (self.members.get_mut(&id), mark) else { continue };
            // Putting back a failed Job that its time to live cleared away would run it for ever.
            let is_cleared_job = mark == Mark::Gone && id.type_parts() == ("batch", "Job");
            if mark != member.recorded && member.told.replace(mark.clone()) != Some(mark) && !is_cleared_job {
                drifted.push(id);
            }
        }
        Ok(drifted)
    }

    /// Guards the members whose last apply is on record, and no others.
    async fn enlist(&mut self, members: &Members) -> Result<(), ApiError> {
        let began = Instant::now();
        let mut discovery = self.session.discovery().await?;
        if members.keys().any(|id| discovery.preferred(&id.group_kind()).is_none()) {
            discovery = self.session.discovery_since(began).await?;
        }
        let mut before = mem::take(&mut self.members);
        let mut places = HashMap::<Place, BTreeSet<String>>::new();
        for (id, member) in
            members.iter().filter(|(_, member)| member.digest.is_some() && !member.leaving && !member.hook)
        {
            let (Some(uid), Some(resource)) = (&member.uid, discovery.preferred(&id.group_kind())) else {
                continue;
            };
            let recorded = Mark::Present { uid: uid.clone(), fingerprint: member.fingerprint };
            let told =
                before.remove(id).filter(|known| known.recorded == recorded).and_then(|known| known.told);
            self.members.insert(id.clone(), Guarded { resource: Arc::clone(resource), recorded, told });
            places.entry((Arc::clone(resource), id.namespace.clone())).or_default().insert(id.name.clone());
        }
        self.follow(places);
        Ok(())
    }

    fn follow(&mut self, places: HashMap<Place, BTreeSet<String>>) {
        for (_, (_, follower)) in
            self.followed.extract_if(|place, (names, _)| places.get(place) != Some(names))
        {
            follower.abort();
        }
        for (place, names) in places {
            self.followed.entry(place).or_insert_with_key(|place| {
                // The former follower may have been dropped with news of a repair unread, so forget what was reported.
                for name in &names {
                    self.members.entry(place.0.id(&place.1, name)).and_modify(|member| member.told = None);
                }
                let query = Query::named(Arc::clone(&place.0), &place.1, Detail::Metadata, names.clone());
                let (updates, handle) =
                    stream::abortable(Follower::new(&self.session, query.of_app(&self.app)).into_stream());
                let place = place.clone();
                self.news.push(updates.map(move |update| (Some(place.clone()), update)).boxed());
                (names, handle)
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use std::task::Waker;

    use super::*;

    #[test]
    fn what_nobody_reads_is_merged_and_never_outgrows_the_members() {
        let (unread, context) = (Unread::default(), Context::from_waker(Waker::noop()));
        let id = |name: &str| ObjectId::new("", "ConfigMap", "shop", name);
        unread.add(vec![id("early")], |_| true);
        for round in 0..1000 {
            let hashed = id(&format!("hashed-{round}"));
            unread.add(vec![id("again"), hashed], |member| !member.name.starts_with("hashed"));
            unread.add(Vec::new(), |_| true);
        }
        assert_eq!(unread.poll(&context), Poll::Ready(["again", "early", "hashed-999"].map(id).into()));
        assert_eq!(unread.poll(&context), Poll::Pending);
    }
}
