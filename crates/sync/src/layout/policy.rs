//! What a Namespace's annotations say about its app. One that is malformed is an error, never a default.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
    time::Duration,
};

use moorline_app::{DEFAULT_HISTORY, Spec, annotations};
use moorline_engine::Options;
use moorline_manifest::{GroupKind, Origin, Reader};
use moorline_plan::annotations::{Holder, Unknown, is_ours};

use crate::{
    Identity, Settings,
    status::Fault,
    syntax::{is_name, parse_bool, parse_kind},
};

pub(crate) const ENABLED: &str = "kube-applier.io/enabled";
const DRY_RUN: &str = "kube-applier.io/dry-run";
const PRUNE: &str = "kube-applier.io/prune";
pub(crate) const PRUNE_WHITELIST: &str = "kube-applier.io/prune-whitelist";
const SERVICE_ACCOUNT: &str = "moorline.dev/service-account";
const DELEGATE_SECRET: &str = "moorline.dev/delegate-secret";

const DEFAULT_PRUNE_LIST: [(&str, &str); 11] = [
    ("apps", "DaemonSet"),
    ("apps", "Deployment"),
    ("apps", "StatefulSet"),
    ("autoscaling", "HorizontalPodAutoscaler"),
    ("batch", "Job"),
    ("", "ConfigMap"),
    ("", "Pod"),
    ("", "Service"),
    ("", "ServiceAccount"),
    ("networking.k8s.io", "Ingress"),
    ("networking.k8s.io", "NetworkPolicy"),
];

/// Shorter than the engine's default, so that even the apps that a dead replica had locked move in time.
const LEASE_AMONG_REPLICAS: Duration = Duration::from_secs(9);

pub(crate) type Annotations = BTreeMap<String, String>;

/// How one namespace's app is run.
#[derive(Debug)]
pub(crate) struct Policy {
    pub(crate) dry_run: bool,
    pub(crate) identity: Identity,
    pub(crate) spec: Spec,
    /// Kinds that someone named, and that the server must therefore serve.
    pub(crate) named_kinds: BTreeSet<GroupKind>,
    pub(crate) warnings: Vec<String>,
}

impl Settings {
    /// What the runs of all layouts have in common.
    pub(crate) fn options(&self) -> Options {
        let mut options = Options::default();
        options.timeout = self.run_timeout;
        options.stable_for = self.stable_for;
        (options.diff, options.history, options.obeys_rollback) = (true, DEFAULT_HISTORY, true);
        options.prunable.except = self.never_prune.iter().cloned().collect();
        if self.replicas.is_some() {
            options.lease = LEASE_AMONG_REPLICAS;
        }
        options
    }
}

impl Policy {
    /// The daemon's settings, and the annotations that a Namespace and a Waybill both take.
    pub(crate) fn new(
        settings: &Settings,
        namespace: &str,
        holder: Holder,
        annotations: &Annotations,
    ) -> Result<Self, Fault> {
        let warnings = unknown_keys(holder, annotations)?;
        let mut spec =
            annotations::read(|key| annotations.get(key).map(String::as_str)).map_err(Fault::new)?;
        (spec.namespace, spec.release) = (Some(namespace.to_owned()), Some(namespace.to_owned()));
        spec.prunable = Some(settings.options().prunable);
        let (dry_run, identity) = (settings.dry_run, settings.identity.clone());
        Ok(Self { dry_run, identity, spec, named_kinds: BTreeSet::new(), warnings })
    }

    /// `None` if the Namespace has not opted in.
    pub(crate) fn of_namespace(
        settings: &Settings,
        namespace: &str,
        annotations: &Annotations,
    ) -> Result<Option<Self>, Fault> {
        if read(annotations, ENABLED, parse_bool)? != Some(true) {
            return Ok(None);
        }
        let mut policy = Self::new(settings, namespace, Holder::Namespace, annotations)?;
        policy.dry_run |= read(annotations, DRY_RUN, parse_bool)?.unwrap_or(false);
        policy.spec.prune = read(annotations, PRUNE, parse_bool)?;
        if policy.spec.prune != Some(false) {
            policy.named_kinds = read(annotations, PRUNE_WHITELIST, kinds)?.unwrap_or_default();
        }
        policy.spec.prunable.get_or_insert_default().only = Some(if policy.named_kinds.is_empty() {
            DEFAULT_PRUNE_LIST.into_iter().map(|(group, kind)| GroupKind::new(group, kind)).collect()
        } else {
            policy.named_kinds.clone()
        });
        match (read(annotations, SERVICE_ACCOUNT, name)?, read(annotations, DELEGATE_SECRET, name)?) {
            (Some(_), Some(_)) => {
                return Err(Fault::new(format!("set {SERVICE_ACCOUNT} or {DELEGATE_SECRET}, not both")));
            }
            (Some(account), None) => policy.identity = Identity::ServiceAccount(account),
            (None, Some(secret)) => policy.identity = Identity::Delegate(secret),
            (None, None) => {}
        }
        Ok(Some(policy))
    }
}

/// The warnings about keys that mean nothing. To pass over one that was meant to set an identity or a dry run
/// would be to run with more rights, or for real, so that is an error.
fn unknown_keys(holder: Holder, annotations: &Annotations) -> Result<Vec<String>, Fault> {
    let check = |unknown: Unknown| match unknown.is_restraint() {
        true => Err(Fault::new(format!("{unknown}; nothing runs until it is corrected or removed"))),
        false => Ok(unknown.to_string()),
    };
    annotations.keys().filter_map(|key| holder.check(key)).map(check).collect()
}

/// Why a Namespace that has not opted in is off. A misspelled key may be the cause.
pub(crate) fn why_off(annotations: &Annotations) -> String {
    let unknown = annotations.keys().filter_map(|key| Holder::Namespace.check(key));
    let advice = format!("to turn it on, annotate the Namespace with {ENABLED}=true");
    unknown.fold(advice, |advice, unknown| format!("{advice}; {unknown}"))
}

/// The annotations whose change calls for a run.
pub(crate) fn relevant(annotations: &Annotations) -> Annotations {
    annotations
        .iter()
        .filter(|(key, _)| is_ours(key))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

fn read<T, E: Display>(
    annotations: &Annotations,
    key: &'static str,
    parse: impl FnOnce(&str) -> Result<T, E>,
) -> Result<Option<T>, Fault> {
    annotations::value(|key| annotations.get(key).map(String::as_str), key, parse).map_err(Fault::new)
}

fn kinds(yaml: &str) -> Result<BTreeSet<GroupKind>, String> {
    let malformed =
        || format!("{yaml:?} is not a YAML list, such as [core/v1/ConfigMap, apps/v1/Deployment]");
    let mut documents =
        Reader::new().document(yaml, &Origin::new("")).into_result().map_err(|_| malformed())?;
    let Some(list) = documents.pop() else { return Ok(BTreeSet::new()) };
    let entries: Vec<String> = serde_json::from_value(list.value).map_err(|_| malformed())?;
    entries.iter().map(|entry| parse_kind(entry).map_err(|error| error.to_string())).collect()
}

fn name(text: &str) -> Result<String, String> {
    is_name(text).then(|| text.to_owned()).ok_or_else(|| format!("{text:?} is not the name of an object"))
}

#[cfg(test)]
mod tests {
    use moorline_app::annotations::{ALLOW, MAX_PRUNE};

    use super::*;
    use crate::Source;

    const VALIDATE: &str = "moorline.dev/validate";
    const STABLE_FOR: &str = "moorline.dev/stable-for";

    fn policy(global_dry_run: bool, pairs: &[(&str, &str)]) -> Result<Option<Policy>, Fault> {
        let settings = Settings { dry_run: global_dry_run, ..Settings::new(Source::Checkout("/".into())) };
        let pairs =
            [(ENABLED, "true")].iter().chain(pairs).map(|(key, value)| (key.to_string(), value.to_string()));
        Policy::of_namespace(&settings, "team", &pairs.collect())
    }

    fn prune_list(yaml: &str) -> Vec<String> {
        let policy = policy(false, &[(PRUNE_WHITELIST, yaml)]).unwrap().unwrap();
        policy.spec.prunable.unwrap().only.unwrap().iter().map(ToString::to_string).collect()
    }

    #[test]
    fn a_malformed_annotation_is_an_error_that_names_it() {
        let cases = [
            (ENABLED, "yes"),
            (DRY_RUN, "ture"),
            (DRY_RUN, ""),
            (PRUNE, "no"),
            (PRUNE_WHITELIST, "core/v1/Pod"),
            (PRUNE_WHITELIST, "[v1/Pod]"),
            (PRUNE_WHITELIST, "[core/v1/Pod"),
            (PRUNE_WHITELIST, "- [core/v1/Pod]"),
            (ALLOW, "everything"),
            (MAX_PRUNE, "lots"),
            (VALIDATE, "off"),
            (STABLE_FOR, "5"),
            (SERVICE_ACCOUNT, ""),
            (SERVICE_ACCOUNT, "other:admin"),
            (DELEGATE_SECRET, "../../other/secrets/token"),
        ];
        for (key, value) in cases {
            assert!(policy(false, &[(key, value)]).unwrap_err().message.contains(key), "{key}: {value}");
        }
    }

    #[test]
    fn the_prune_list_is_read_in_either_style_and_ignores_versions() {
        for yaml in
            ["- core/v1/Secret\r\n- batch/v1beta1/CronJob\r\n", "[\"batch/v1/CronJob\", core/v1/Secret]"]
        {
            assert_eq!(prune_list(yaml), ["Secret", "CronJob.batch"]);
        }
        for yaml in ["", "[]", " \n"] {
            assert_eq!(prune_list(yaml).len(), 11, "{yaml:?}");
        }
        assert!(policy(false, &[(PRUNE, "F"), (PRUNE_WHITELIST, "unused")]).is_ok());
    }

    #[test]
    fn an_annotation_cannot_turn_the_global_dry_run_off() {
        for (global, annotation, expected) in [(true, "false", true), (false, "1", true), (false, "0", false)]
        {
            assert_eq!(policy(global, &[(DRY_RUN, annotation)]).unwrap().unwrap().dry_run, expected);
        }
    }

    #[test]
    fn a_namespace_must_opt_in_and_hears_of_misspelled_keys() {
        assert!(policy(false, &[(ENABLED, "False"), (PRUNE, "?")]).unwrap().is_none());
        let warnings = policy(false, &[("moorline.dev/maxprune", "1")]).unwrap().unwrap().warnings;
        assert!(warnings[0].contains("moorline.dev/maxprune") && warnings[0].ends_with(MAX_PRUNE));
        assert!(
            why_off(&[("kube-applier.io/enable".into(), "true".into())].into()).contains("/enable means")
        );
    }

    #[test]
    fn a_near_miss_of_an_identity_or_a_dry_run_is_an_error() {
        for (key, meant) in [
            ("kube-applier.io/dryrun", DRY_RUN),
            ("moorline.dev/dry-run", DRY_RUN),
            ("moorline.dev/serviceaccount", SERVICE_ACCOUNT),
            ("moorline.io/delegate-secret", DELEGATE_SECRET),
        ] {
            let message = policy(false, &[(key, "true")]).unwrap_err().message;
            assert!(message.contains(key) && message.contains(meant), "{message}");
            assert_eq!(relevant(&[(key.into(), "true".into())].into()).len(), 1);
        }
    }

    #[test]
    fn every_key_that_is_read_is_known() {
        let keys = [ENABLED, DRY_RUN, PRUNE, PRUNE_WHITELIST, ALLOW, MAX_PRUNE, VALIDATE, STABLE_FOR];
        for key in keys.into_iter().chain([SERVICE_ACCOUNT, DELEGATE_SECRET]) {
            assert_eq!(Holder::Namespace.check(key), None);
        }
    }

    #[test]
    fn a_namespace_may_say_how_long_a_pod_must_run() {
        for (pairs, seconds) in [(&[][..], 5), (&[(STABLE_FOR, "1m")], 60), (&[(STABLE_FOR, "0s")], 0)] {
            assert_eq!(
                policy(false, pairs).unwrap().unwrap().spec.options(&Options::default()).stable_for.as_secs(),
                seconds
            );
        }
    }
}
