//! The Waybill, and what its fields mean for a run.

use std::{borrow::Cow, path::PathBuf, time::Duration};

use jiff::Timestamp;
use k8s_openapi::{NamespaceResourceScope, apimachinery::pkg::apis::meta::v1::Condition};
use kube::{Resource, ResourceExt, api::ObjectMeta};
use moorline_manifest::GroupKind;
use moorline_plan::annotations::Holder;
use serde::{Deserialize, Deserializer, Serialize};

use crate::{
    Identity, Settings,
    layout::{Policy, relevant},
    status::Fault,
    syntax::parse_kind,
};

const DEFAULT_TIMEOUT: u64 = 900;

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Waybill {
    pub(crate) metadata: ObjectMeta,
    #[serde(default)]
    pub(crate) spec: Spec,
    #[serde(default, deserialize_with = "readable_or_empty")]
    pub(super) status: Status,
}

/// The CRD admits statuses that this daemon would not write, and one Waybill that cannot be read would fail the
/// list of all. The next run replaces such a status.
fn readable_or_empty<'de, D: Deserializer<'de>>(input: D) -> Result<Status, D::Error> {
    Ok(serde_json::from_value(Deserialize::deserialize(input)?).unwrap_or_default())
}

/// `serverSideApply` is not here, since every apply is server-side.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Spec {
    pub(crate) auto_apply: bool,
    delegate_service_account_secret_ref: String,
    pub(crate) dry_run: bool,
    #[serde(rename = "gitSSHSecretRef")]
    pub(super) git_ssh_secret_ref: Option<SecretRef>,
    pub(super) strongbox_keyring_secret_ref: Option<SecretRef>,
    prune: bool,
    prune_cluster_resources: bool,
    prune_blacklist: Vec<String>,
    repository_path: String,
    pub(crate) run_interval: i64,
    run_timeout: i64,
}

impl Default for Spec {
    fn default() -> Self {
        Self {
            auto_apply: true,
            delegate_service_account_secret_ref: "kube-applier-delegate-token".to_owned(),
            dry_run: false,
            git_ssh_secret_ref: None,
            strongbox_keyring_secret_ref: None,
            prune: true,
            prune_cluster_resources: false,
            prune_blacklist: Vec::new(),
            repository_path: String::new(),
            run_interval: 3600,
            run_timeout: DEFAULT_TIMEOUT.cast_signed(),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
pub(super) struct SecretRef {
    pub(super) name: String,
    #[serde(default)]
    pub(super) namespace: String,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Status {
    pub(super) last_run: Option<LastRun>,
    pub(super) conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct LastRun {
    pub(super) command: String,
    pub(super) commit: String,
    pub(super) error_message: String,
    pub(super) output: String,
    pub(super) started: Option<Timestamp>,
    pub(crate) finished: Option<Timestamp>,
    pub(crate) success: bool,
    #[serde(rename = "type")]
    pub(super) kind: String,
}

impl Waybill {
    pub(crate) fn last_run(&self) -> Option<&LastRun> {
        self.status.last_run.as_ref()
    }

    pub(crate) fn home(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    /// Whether both ask for the same. A new status is no reason to run.
    pub(crate) fn asks_the_same_as(&self, other: &Self) -> bool {
        let wish = |it: &Self| (it.uid(), it.metadata.generation, relevant(it.annotations()));
        wish(self) == wish(other)
    }

    /// The app's directory, from the directory that the layout starts from.
    pub(crate) fn path(&self) -> Result<PathBuf, Fault> {
        let path =
            Some(self.spec.repository_path.as_str()).filter(|path| !path.is_empty()).unwrap_or(self.home());
        let segments = || path.split('/').filter(|segment| !matches!(*segment, "" | "."));
        let is_plain =
            |segment: &str| segment.bytes().all(|it| it.is_ascii_alphanumeric() || b"._-".contains(&it));
        match segments().find(|segment| *segment == ".." || !is_plain(segment)) {
            None => Ok(segments().collect()),
            Some(segment) => Err(Fault::new(format!(
                "spec.repositoryPath may not hold {segment:?}: write a plain path that stays in the repository"
            ))),
        }
    }

    /// The time between scheduled runs; zero or less means that there are none.
    pub(crate) fn interval(&self) -> Option<Duration> {
        positive(self.spec.run_interval).map(Duration::from_secs)
    }

    /// How much of that time has passed since the last run began, which may have been under another daemon.
    pub(crate) fn since_last_run(&self) -> Option<Duration> {
        Timestamp::now().duration_since(self.last_run()?.started?).try_into().ok()
    }

    pub(crate) fn policy(&self, settings: &Settings) -> Result<Policy, Fault> {
        let spec = &self.spec;
        let mut policy = Policy::new(settings, self.home(), Holder::Waybill, self.annotations())?;
        policy.dry_run |= spec.dry_run;
        if policy.identity == Identity::Daemon {
            policy.identity = Identity::Delegate(spec.delegate_service_account_secret_ref.clone());
        }
        policy.spec.timeout =
            Some(Duration::from_secs(positive(spec.run_timeout).unwrap_or(DEFAULT_TIMEOUT)));
        policy.spec.prune = Some(spec.prune);
        let prunable = policy.spec.prunable.get_or_insert_default();
        prunable.namespaced_only = !spec.prune_cluster_resources;
        prunable.except.insert(GroupKind::new("apps", "ControllerRevision"));
        for entry in &spec.prune_blacklist {
            let kind =
                parse_kind(entry).map_err(|error| Fault::new(format!("spec.pruneBlacklist: {error}")))?;
            prunable.except.insert(kind);
        }
        Ok(policy)
    }
}

fn positive(number: i64) -> Option<u64> {
    u64::try_from(number).ok().filter(|number| *number > 0)
}

impl Resource for Waybill {
    type DynamicType = ();
    type Scope = NamespaceResourceScope;

    fn kind((): &()) -> Cow<'_, str> {
        "Waybill".into()
    }

    fn group((): &()) -> Cow<'_, str> {
        "kube-applier.io".into()
    }

    fn version((): &()) -> Cow<'_, str> {
        "v1alpha1".into()
    }

    fn plural((): &()) -> Cow<'_, str> {
        "waybills".into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::Source;

    fn waybill(spec: Value) -> Waybill {
        serde_json::from_value(json!({"metadata": {"name": "main", "namespace": "team"}, "spec": spec}))
            .unwrap()
    }

    #[test]
    fn a_path_stays_in_the_repository() {
        let cases = [
            ("", Some("team")),
            ("/prod/team/", Some("prod/team")),
            ("./a..b", Some("a..b")),
            ("..", None),
            ("prod/../../etc", None),
            ("prod\\team", None),
        ];
        for (path, expected) in cases {
            assert_eq!(
                waybill(json!({"repositoryPath": path})).path().ok(),
                expected.map(PathBuf::from),
                "{path}"
            );
        }
    }

    #[test]
    fn a_status_from_another_hand_does_not_hide_the_waybill() {
        for status in [json!(null), json!({"conditions": [{"type": "Approved", "status": "True"}]})] {
            let waybill = json!({"metadata": {}, "spec": {"dryRun": true}, "status": status});
            assert!(serde_json::from_value::<Waybill>(waybill).unwrap().spec.dry_run);
        }
    }

    #[test]
    fn a_waybill_never_runs_as_the_daemon_and_survives_senseless_numbers() {
        let waybill = waybill(json!({"runInterval": 0, "runTimeout": -1}));
        let policy = waybill.policy(&Settings::new(Source::Checkout("/".into()))).unwrap();
        assert_eq!(policy.identity, Identity::Delegate("kube-applier-delegate-token".to_owned()));
        assert_eq!((waybill.interval(), policy.spec.timeout.unwrap().as_secs()), (None, 900));
    }

    #[test]
    fn an_annotation_that_would_hold_back_a_namespace_fails_a_waybill() {
        let policy = |key: &str| {
            let mut waybill = waybill(json!({}));
            waybill.annotations_mut().insert(key.to_owned(), "1m".to_owned());
            waybill.policy(&Settings::new(Source::Checkout("/".into())))
        };
        assert!(policy("kube-applier.io/dry-run").unwrap_err().message.contains("spec.dryRun"));
        assert!(policy("moorline.dev/service-account").is_err());
        assert!(policy("moorline.dev/stablefor").unwrap().warnings[0].ends_with("moorline.dev/stable-for"));
        assert_eq!(policy("moorline.dev/stable-for").unwrap().spec.stable_for.unwrap().as_secs(), 60);
    }
}
