//! Reading an app's revisions.

use std::collections::BTreeMap;

use moorline_manifest::ObjectId;
use moorline_plan::{App, Diff};
use serde_json::Value;

use crate::{
    Cluster, Error, Options, Revised, Revision, RevisionDiff,
    cluster::Session,
    record::{
        history::{Entry, Shelf, Storage},
        inventory::Inventory,
    },
    terms::Doing,
};

/// An object in one revision: its manifest as it may be shown, and all of it if that is more and can be read.
type Side = Option<(Value, Option<Value>)>;

impl Cluster {
    /// The revisions of `app` that are kept, oldest first.
    pub async fn history(&self, app: &App, options: &Options) -> Result<Vec<Revision>, Error> {
        let session = Session::new(self, options.timeout);
        let (shelf, entries) = kept(&session, app, options).await?;
        let headers =
            shelf.headers(&session, &Vec::from_iter(entries.iter().map(|entry| entry.revision))).await?;
        let revisions =
            entries.into_iter().zip(headers).map(|(Entry { revision, result, .. }, header)| Revision {
                revision,
                result,
                signature: header.signature,
                ancestry: header.ancestry,
                restores: header.restores,
            });
        Ok(revisions.collect())
    }

    /// How the manifests of a revision differ from those of the one before it. No secret value is shown.
    pub async fn revision_diff(
        &self,
        app: &App,
        revision: u32,
        options: &Options,
    ) -> Result<RevisionDiff, Error> {
        let session = Session::new(self, options.timeout);
        let (shelf, entries) = kept(&session, app, options).await?;
        if !entries.iter().any(|entry| entry.revision == revision) {
            return Err(Error::Usage(format!("app {app} has no revision {revision}, or no longer keeps it")));
        }
        let since = entries.iter().map(|entry| entry.revision).rfind(|earlier| *earlier < revision);
        let mut pairs = BTreeMap::<ObjectId, [Side; 2]>::new();
        for (side, revision) in [since, Some(revision)].into_iter().enumerate() {
            let Some(revision) = revision else { continue };
            for stored in shelf.open(&session, revision).await?.manifests()? {
                let pair = pairs.entry(ObjectId::of(&stored.shown)).or_default();
                // A hook for another occasion may have the same name, and comes later.
                pair[side].get_or_insert((stored.shown, stored.whole.and_then(Result::ok)));
            }
        }
        let revised = |(object, pair): (ObjectId, [Side; 2])| {
            let fields = match &pair {
                [Some((_, Some(before))), Some((_, Some(after)))] if before == after => return None,
                // Which keys have changed is for those who may read the Secret.
                [Some((_, Some(before))), Some((_, Some(after)))] if object.is_secret() => {
                    Diff::between(app, &object, before, after, false).fields
                }
                [Some(before), Some(after)]
                    if before.0 == after.0 && (before.1.is_none() || after.1.is_none()) =>
                {
                    return None;
                }
                [Some((before, _)), Some((after, _))] => {
                    Diff::between(app, &object, before, after, false).fields
                }
                [None, Some((after, _))] => Diff::of_new(&object, after).fields,
                [_, None] => Vec::new(),
            };
            Some(Revised { object, removed: pair[1].is_none(), fields })
        };
        Ok(RevisionDiff { since, diffs: pairs.into_iter().filter_map(revised).collect() })
    }
}

async fn kept(session: &Session, app: &App, options: &Options) -> Result<(Shelf, Vec<Entry>), Error> {
    let inventory = Inventory::load(session, app).await?;
    inventory.check_exists(options.expected_namespace.as_deref())?;
    let shelf = Shelf::list(session, app).await.doing("list the app's revisions")?;
    let mut entries = inventory.state.history.map_or_else(|| shelf.entries(), |trail| trail.revisions);
    entries.retain(|entry| {
        entry.storage == Storage::Stored || entry.storage == Storage::Pending && shelf.has(entry.revision)
    });
    Ok((shelf, entries))
}
