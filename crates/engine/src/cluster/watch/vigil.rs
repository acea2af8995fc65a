//! Waiting until a report is out of date.

use std::{fmt, sync::Arc, time::Duration};

use moorline_manifest::ObjectId;
use moorline_plan::APP_LABEL;
use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

use super::{
    hub::Topic,
    register::{self, Condition, Key, Register},
};
use crate::{
    Cluster, Report,
    cluster::api::Detail,
    terms::seen::{Role, Seen},
};

/// No watch shows an object that lacks the label, so it is taken to have changed after one to two times this long.
const UNLABELLED_LASTS: Duration = Duration::from_mins(10);

/// What a [`Vigil`] has to tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sight {
    /// Nothing has changed, and a change would be seen.
    Clear,
    /// A change could be missed, since a watch is broken or not allowed.
    Blind,
    /// Something has changed. This is the last word.
    Changed,
}

/// A watch over all that a [`Report`] was made from: the app's inventory, and each object that was judged.
///
/// It misses no change since the run saw each of them, however late it begins. The vigils of one [`Cluster`] share a
/// list and a watch for each type, so one more costs no request.
pub struct Vigil {
    cluster: Cluster,
    posts: Vec<Post>,
    bell: Arc<Notify>,
    told: Option<Sight>,
    /// When it counts as changed in any case.
    expiry: Option<Instant>,
}

/// One object that is watched.
struct Post {
    key: Key,
    seen: Seen,
    /// With the number of its lists when this post joined it.
    register: Option<(Arc<Register>, u32)>,
}

impl Cluster {
    /// A vigil for the report of an apply that has waited, or of a status. It starts with its first [`Vigil::next`].
    pub fn vigil(&self, Report { basis, .. }: &Report) -> Vigil {
        let mut vigil = Vigil::over(self, basis.objects.clone());
        vigil.expiry = basis.is_overtaken.then(Instant::now).or(vigil.expiry);
        vigil
    }
}

impl Vigil {
    pub(crate) fn over(cluster: &Cluster, objects: impl IntoIterator<Item = (ObjectId, Seen)>) -> Self {
        let post = |(id, seen)| Post { key: register::key(&id), seen, register: None };
        let mut posts = Vec::from_iter(objects.into_iter().map(post));
        let unlabelled = posts.extract_if(.., |post| post.seen.role == Role::Unlabelled).count();
        let expiry =
            (unlabelled > 0).then(|| Instant::now() + UNLABELLED_LASTS.mul_f64(1.0 + fastrand::f64()));
        Self { cluster: cluster.clone(), posts, bell: Arc::default(), told: None, expiry }
    }

    /// How things stand, as soon as that is known and differs from the last answer. It is safe to cancel.
    pub async fn next(&mut self) -> Sight {
        loop {
            if let Some(sight) =
                self.look().filter(|sight| *sight == Sight::Changed || self.told != Some(*sight))
            {
                return *self.told.insert(sight);
            }
            match self.expiry.filter(|_| self.told != Some(Sight::Blind)) {
                Some(expiry) => timeout_at(expiry, self.bell.notified()).await.unwrap_or_default(),
                None => self.bell.notified().await,
            }
        }
    }

    fn look(&mut self) -> Option<Sight> {
        let Self { cluster, posts, bell, .. } = self;
        let sights = Vec::from_iter(posts.iter_mut().map(|post| post.look(cluster, bell)));
        if sights.contains(&Some(Sight::Blind)) {
            Some(Sight::Blind)
        } else if sights.contains(&Some(Sight::Changed)) || self.expiry.is_some_and(|it| it <= Instant::now())
        {
            Some(Sight::Changed)
        } else {
            (!sights.contains(&None)).then_some(Sight::Clear)
        }
    }
}

impl Post {
    /// Nothing before its register has been listed.
    fn look(&mut self, cluster: &Cluster, bell: &Arc<Notify>) -> Option<Sight> {
        let is_too_wide = |(register, _): &(Arc<Register>, u32)| {
            register.is_everywhere
                && self.seen.resource.namespaced
                && register.book.lock().condition == Condition::Refused
        };
        if self.register.as_ref().is_none_or(is_too_wide) {
            self.leave(bell);
            self.join(cluster, bell);
        }
        let (register, lists) = self.register.as_ref()?;
        let book = register.book.lock();
        match book.condition {
            Condition::Starting => None,
            // The next look finds the version that is served now.
            Condition::Unserved if book.lists != *lists => Some(Sight::Changed),
            Condition::Broken | Condition::Refused | Condition::Unserved => Some(Sight::Blind),
            Condition::Watching if book.has_changed(&self.key, self.seen.version.as_deref(), *lists) => {
                Some(Sight::Changed)
            }
            Condition::Watching => Some(Sight::Clear),
        }
    }

    fn join(&mut self, cluster: &Cluster, bell: &Arc<Notify>) {
        let (cluster, label) = match self.seen.role {
            Role::Record(label) => (&cluster.custodian(), label),
            Role::Member | Role::Unlabelled => (cluster, APP_LABEL),
        };
        let topic =
            Topic { resource: Arc::clone(&self.seen.resource), detail: Detail::Metadata, label: Some(label) };
        let register = Register::of(cluster, &topic, self.key.split('/').next().unwrap_or_default());
        let mut book = register.book.lock();
        book.hang(&self.key, bell);
        let lists = book.lists;
        drop(book);
        self.register = Some((register, lists));
    }

    fn leave(&mut self, bell: &Arc<Notify>) {
        if let Some((register, _)) = self.register.take() {
            register.book.lock().unhang(&self.key, bell);
        }
    }
}

impl Drop for Vigil {
    fn drop(&mut self) {
        self.posts.iter_mut().for_each(|post| post.leave(&self.bell));
    }
}

impl fmt::Debug for Vigil {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Vigil")
            .field("objects", &self.posts.len())
            .field("told", &self.told)
            .finish_non_exhaustive()
    }
}
