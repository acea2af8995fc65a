//! Helm's install and upgrade hooks.

use std::fmt;

use moorline_manifest::{Meta, Object};
use serde::Serialize;

use crate::{Desired, Digest, Problem, fields::path::split_list, kinds};

const WEIGHT: &str = "helm.sh/hook-weight";

/// A point in a run at which hooks are run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Phase {
    /// Before the app's objects are first applied.
    PreInstall,
    /// Once they are first ready.
    PostInstall,
    /// Before a later change.
    PreUpgrade,
    /// Once a later change is ready.
    PostUpgrade,
}

impl Phase {
    const ALL: [Self; 4] = [Self::PreInstall, Self::PostInstall, Self::PreUpgrade, Self::PostUpgrade];

    /// The phases before and after a change, for an app that is installed already or is not.
    pub fn around_change(installed: bool) -> [Self; 2] {
        if installed { [Self::PreUpgrade, Self::PostUpgrade] } else { [Self::PreInstall, Self::PostInstall] }
    }

    fn name(self) -> &'static str {
        match self {
            Self::PreInstall => "pre-install",
            Self::PostInstall => "post-install",
            Self::PreUpgrade => "pre-upgrade",
            Self::PostUpgrade => "post-upgrade",
        }
    }

    /// The indexes of this phase's hooks, in the order in which they run.
    pub fn hooks(self, input: &[Desired]) -> Vec<usize> {
        let mut hooks: Vec<_> = (input.iter().enumerate())
            .filter_map(|(index, desired)| {
                let hook = desired.hook().filter(|hook| hook.phases.contains(&self))?;
                let id = desired.id();
                Some((hook.weight, kinds::is_workload(id), kinds::is_binding(id), &id.name, index))
            })
            .collect();
        hooks.sort_unstable();
        hooks.into_iter().map(|(.., index)| index).collect()
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// When an object is run as a hook, and when it is deleted.
#[derive(Clone, Debug)]
pub struct Hook {
    phases: Vec<Phase>,
    weight: i64,
    delete_on_success: bool,
    delete_on_failure: bool,
}

impl Hook {
    pub(crate) fn of(object: &Object) -> Result<Option<Self>, Problem> {
        let lists = |key, word: &str| {
            split_list(object.annotation(key).unwrap_or_default()).any(|item| item.eq_ignore_ascii_case(word))
        };
        // Helm 2 marked CRDs as hooks only to have them applied first, which they are anyway.
        if object.annotation("helm.sh/hook").is_none() || lists("helm.sh/hook", "crd-install") {
            return Ok(None);
        }
        let weight = object.annotation(WEIGHT).unwrap_or("0").trim().parse();
        // A hook's delete policy is no way round the guards against losing data.
        let disposable = !kinds::holds_data(object.id()) && !kinds::holds_objects(object.id());
        Ok(Some(Self {
            phases: Phase::ALL.into_iter().filter(|phase| lists("helm.sh/hook", phase.name())).collect(),
            weight: weight.map_err(|_| Problem::in_annotation(object, WEIGHT, "write a whole number"))?,
            delete_on_success: disposable && lists("helm.sh/hook-delete-policy", "hook-succeeded"),
            delete_on_failure: disposable && lists("helm.sh/hook-delete-policy", "hook-failed"),
        }))
    }

    /// Whether the hook's delete policy removes it after this outcome.
    pub fn is_deleted_after(&self, succeeded: bool) -> bool {
        if succeeded { self.delete_on_success } else { self.delete_on_failure }
    }

    /// One digest of all the hooks in the input, if it has any.
    pub fn digest_of_all(input: &[Desired]) -> Option<Digest> {
        let hooks = input.iter().filter(|desired| desired.hook().is_some());
        let mut digests: Vec<_> = hooks.map(|hook| hook.digest().to_string()).collect();
        digests.sort_unstable();
        (!digests.is_empty()).then(|| Digest::of_bytes(digests.concat().as_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::desired;

    fn hook(api_version: &str, kind: &str, name: &str, phases: &str, weight: &str) -> Desired {
        let annotations =
            json!({"helm.sh/hook": phases, WEIGHT: weight, "helm.sh/hook-delete-policy": "hook-succeeded"});
        desired(api_version, kind, "n", name, json!({"metadata": {"annotations": annotations}}))
    }

    #[test]
    fn hooks_run_by_weight_and_workloads_after_what_they_need() {
        let input = [
            hook("batch/v1", "Job", "a", "pre-install, pre-upgrade", "0"),
            hook("v1", "ServiceAccount", "z", "pre-install", "0"),
            hook("batch/v1", "Job", "early", "pre-install", "-5"),
            hook("batch/v1", "Job", "after", "post-install", "0"),
            desired("v1", "ConfigMap", "n", "plain", json!({})),
        ];
        assert_eq!(Phase::PreInstall.hooks(&input), [2, 1, 0]);
        assert_eq!(Phase::PreUpgrade.hooks(&input), [0]);
        assert_eq!(Phase::PostInstall.hooks(&input), [3]);
    }

    #[test]
    fn no_policy_deletes_a_claim() {
        let deleted = |kind| hook("v1", kind, "h", "pre-install", "0").hook().unwrap().is_deleted_after(true);
        assert!(deleted("ConfigMap"));
        assert!(!deleted("PersistentVolumeClaim"));
    }
}
