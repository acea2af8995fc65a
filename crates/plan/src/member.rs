//! What an inventory remembers of each object.

use std::{collections::BTreeMap, ops::Not};

use moorline_manifest::ObjectId;
use serde::{Deserialize, Serialize};

use crate::{APP_LABEL, App, Desired, Digest, Live, Owner, Tool};

/// The members of an app.
pub type Members = BTreeMap<ObjectId, Member>;

/// One object of an app. Its serialised form is part of the inventory format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Member {
    /// Absent from the moment a run sets out to create or adopt the object until it knows that it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// Of the manifest that was applied. Absent while a write may be under way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
    /// The [`Live::fingerprint`] of the server's reply to that apply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<Digest>,
    /// A run has set out to prune it, so a run that wants it back has to say so in the inventory.
    #[serde(skip_serializing_if = "Not::not")]
    pub leaving: bool,
    /// A Job that was seen to succeed, and is not run again once it is cleaned up.
    #[serde(skip_serializing_if = "Not::not")]
    pub succeeded: bool,
    /// When the server made a Job. A Namespace that is younger is not the one in which it ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created: Option<String>,
    /// A hook, which may come and go.
    #[serde(skip_serializing_if = "Not::not")]
    pub hook: bool,
    /// It was imported, and still carries the marks of this owner.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imported_from: Option<Owner>,
}

impl Member {
    /// The record of an apply, from the server's reply to it.
    pub fn applied(app: &App, desired: &Desired, reply: &Live) -> Self {
        let is_job = desired.id().type_parts() == ("batch", "Job");
        Self {
            uid: Some(reply.uid().to_owned()),
            digest: Some(desired.digest()),
            fingerprint: reply.fingerprint(app),
            created: reply.metadata.creation_timestamp.clone().filter(|_| is_job),
            ..Self::default()
        }
    }

    /// The record of an object that another tool's record lists.
    pub fn imported(live: &Live, from: Owner) -> Self {
        Self { uid: Some(live.uid().to_owned()), imported_from: Some(from), ..Self::default() }
    }

    /// The record of a hook. It gets no UID, since each phase may make it anew.
    pub fn hook() -> Self {
        Self { hook: true, ..Self::default() }
    }

    /// Whether `live` is the very object that this member records, and not a namesake.
    pub fn is(&self, app: &App, live: &Live) -> bool {
        // While a write is under way the object may have been made anew, under a UID not yet recorded.
        let being_written = self.digest.is_none() && self.imported_from.is_none();
        self.uid.as_deref() == Some(live.uid()) || being_written && live.entry_of(app).is_some()
    }

    /// Whether `live` is not the recorded object but has its app's label, as a copy from a backup does.
    pub fn is_restored(&self, app: &App, live: &Live) -> bool {
        if self.uid.is_none() && !self.hook || self.is(app, live) || live.label(APP_LABEL).is_none() {
            return false;
        }
        // With the label of another app, it has a rival.
        Owner::rival(app, live)
            .is_none_or(|rival| rival.tool() == Tool::Moorline && self.imported_from.as_ref() == Some(&rival))
    }
}
