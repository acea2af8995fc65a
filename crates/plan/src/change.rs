//! What each object of the input needs.

use serde::Serialize;

use crate::{App, Desired, Live, Member, Owner, owner::moorline_claim};

/// What a run does to an object of its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Action {
    /// It does not exist.
    Create,
    /// Its manifest changed, or someone changed what was applied.
    Update,
    /// It exists, and is not yet the app's.
    Adopt,
    /// It is deleted and made again, to change an immutable field.
    Replace,
    /// It is as its manifest says.
    Unchanged,
}

/// What can be told of an object from the inventory and its metadata alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Need {
    /// What to do, as far as is known.
    pub action: Action,
    /// The manifest is the one that was applied, so any difference is drift. If the action is an
    /// update, a dry run has to tell whether there really is one.
    pub same_manifest: bool,
}

impl Need {
    /// Compares an object of the input with its record and its live metadata.
    pub fn of(app: &App, desired: &Desired, member: Option<&Member>, live: Option<&Live>) -> Self {
        let member = member.filter(|member| member.digest == Some(desired.digest()));
        let changed = |action| Self { action, same_manifest: false };
        let Some(live) = live.filter(|live| !live.is_terminating()) else {
            let cleaned_up = member.is_some_and(|member| member.succeeded);
            return if cleaned_up {
                Self { action: Action::Unchanged, same_manifest: true }
            } else {
                changed(Action::Create)
            };
        };
        let member = member.filter(|member| member.is(app, live));
        let ours = live.entry_of(app).is_some() || member.is_some() && moorline_claim(live).is_some();
        if !ours || Owner::rival(app, live).is_some() {
            return changed(Action::Adopt);
        }
        match member.filter(|_| desired.secret_values_match(app, live)) {
            None => changed(Action::Update),
            Some(member) => {
                let untouched = member.fingerprint.is_some()
                    && member.fingerprint == live.fingerprint(app)
                    && !yielded_replicas(app, desired, live);
                Self {
                    action: if untouched { Action::Unchanged } else { Action::Update },
                    same_manifest: true,
                }
            }
        }
    }
}

/// Nothing on the object shows when the autoscaler to which `replicas` was left has gone.
fn yielded_replicas(app: &App, desired: &Desired, live: &Live) -> bool {
    let ours = || live.entry_of(app)?.fields_v1.as_ref();
    desired.object().value()["spec"]["replicas"].is_number()
        && ours().is_some_and(|fields| !fields.get().contains(r#""f:replicas""#))
}

impl Action {
    /// What to record before any write, so that the object is tracked wherever the run is killed.
    pub fn intent(self, before: Option<&Member>) -> Member {
        let before = before.cloned().unwrap_or_default();
        match self {
            Self::Unchanged => Member { leaving: false, ..before },
            Self::Update => Member { uid: before.uid, ..Member::default() },
            // An import has to outlive a crash, or the next run would be refused the take-over.
            Self::Adopt if before.imported_from.is_some() => Member { leaving: false, ..before },
            Self::Create | Self::Adopt | Self::Replace => Member::default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        APP_LABEL,
        fixtures::{app, applied_by, desired, live},
    };

    fn ours(uid: &str, fields: Value) -> Value {
        json!({"uid": uid, "labels": {APP_LABEL: "inv.shop"}, "managedFields": [applied_by("moorline:inv.shop", fields)]})
    }

    #[test]
    fn the_shortcut_needs_the_uid_the_digest_and_the_fingerprint() {
        let manifest = desired("v1", "ConfigMap", "n", "c", json!({"data": {"a": "1"}}));
        let applied = ours("u1", json!({"f:data": {"f:a": {}}}));
        let member = Member::applied(&app(), &manifest, &live(applied.clone()));
        let with = |key: &str, value: Value| {
            let mut metadata = applied.clone();
            metadata[key] = value;
            Some(metadata)
        };
        let cases = [
            ("untouched", Some(applied.clone()), Action::Unchanged, true),
            ("a field was taken", Some(ours("u1", json!({}))), Action::Update, true),
            ("the generation moved", with("generation", json!(2)), Action::Update, true),
            ("managedFields were cleared", with("managedFields", json!([])), Action::Update, true),
            ("restored from a backup", with("uid", json!("u2")), Action::Update, false),
            ("deleted", None, Action::Create, false),
            ("being deleted", with("deletionTimestamp", json!("now")), Action::Create, false),
            ("made again by someone else", Some(json!({"uid": "u2"})), Action::Adopt, false),
            ("taken by another app", with("labels", json!({APP_LABEL: "inv.blog"})), Action::Adopt, false),
        ];
        for (case, metadata, action, same_manifest) in cases {
            let need = Need::of(&app(), &manifest, Some(&member), metadata.map(live).as_ref());
            assert_eq!(need, Need { action, same_manifest }, "{case}");
        }
        let edited = desired("v1", "ConfigMap", "n", "c", json!({"data": {"a": "2"}}));
        let need = Need::of(&app(), &edited, Some(&member), Some(&live(applied)));
        assert_eq!(need, Need { action: Action::Update, same_manifest: false });
    }

    #[test]
    fn a_job_that_was_cleaned_up_runs_again_only_if_it_changed_or_never_succeeded() {
        let job = desired("batch/v1", "Job", "n", "j", json!({"spec": {"a": 1}}));
        let edited = desired("batch/v1", "Job", "n", "j", json!({"spec": {"a": 2}}));
        let started = Member::applied(&app(), &job, &live(ours("u1", json!({}))));
        let succeeded = Member { succeeded: true, ..started.clone() };
        assert_eq!(Need::of(&app(), &job, Some(&succeeded), None).action, Action::Unchanged);
        assert_eq!(Need::of(&app(), &edited, Some(&succeeded), None).action, Action::Create);
        assert_eq!(Need::of(&app(), &job, Some(&started), None).action, Action::Create);
    }
}
