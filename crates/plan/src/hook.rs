//! One model for the hooks of Helm and of Argo CD: a phase, a weight or wave, and a delete policy.

use std::fmt;

use moorline_manifest::{
    Meta, Object,
    hook::{self, ARGO_CD, HELM, lists},
};
use serde::{Deserialize, Serialize};

use crate::{Desired, Digest, Problem, fields::path::split_list, guard::keep_mark, kinds};

/// The annotation that tells for which change a hook was started.
pub const HOOK_RUN: &str = "moorline.dev/hook-run";
const WEIGHT: &str = "helm.sh/hook-weight";
pub(crate) const WAVE: &str = "argocd.argoproj.io/sync-wave";
const HELM_POLICY: &str = "helm.sh/hook-delete-policy";
const ARGO_CD_POLICY: &str = "argocd.argoproj.io/hook-delete-policy";

/// A point in a run at which hooks are run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Phase {
    /// Before the app's objects are first applied.
    PreInstall,
    /// Once they are first applied, ready or not.
    PostInstall,
    /// Before a later change.
    PreUpgrade,
    /// Once a later change is applied, ready or not.
    PostUpgrade,
    /// Before any change.
    PreSync,
    /// With the objects of the same wave.
    Sync,
    /// Once a change is ready.
    PostSync,
    /// When a change has failed.
    SyncFail,
    /// Before the app is deleted.
    PreDelete,
    /// Once its objects are gone.
    PostDelete,
    /// Before an earlier revision is put back.
    PreRollback,
    /// Once it is put back, ready or not.
    PostRollback,
}

/// Each phase, with the words that Helm and Argo CD have for it.
const PHASES: [(Phase, Option<&str>, Option<&str>); 12] = [
    (Phase::PreInstall, Some("pre-install"), None),
    (Phase::PostInstall, Some("post-install"), None),
    (Phase::PreUpgrade, Some("pre-upgrade"), None),
    (Phase::PostUpgrade, Some("post-upgrade"), None),
    (Phase::PreSync, None, Some("PreSync")),
    (Phase::Sync, None, Some("Sync")),
    (Phase::PostSync, None, Some("PostSync")),
    (Phase::SyncFail, None, Some("SyncFail")),
    (Phase::PreDelete, Some("pre-delete"), Some("PreDelete")),
    (Phase::PostDelete, Some("post-delete"), Some("PostDelete")),
    (Phase::PreRollback, Some("pre-rollback"), None),
    (Phase::PostRollback, Some("post-rollback"), None),
];

impl Phase {
    /// Helm's phases before and after a change, for an app that is installed already or is not.
    pub fn around_change(installed: bool) -> [Self; 2] {
        if installed { [Self::PreUpgrade, Self::PostUpgrade] } else { [Self::PreInstall, Self::PostInstall] }
    }

    /// Whether it belongs to the deletion of an app.
    pub fn is_of_deletion(self) -> bool {
        matches!(self, Self::PreDelete | Self::PostDelete)
    }

    /// The indexes of this phase's hooks, in the order in which they run.
    pub fn hooks(self, input: &[Desired]) -> Vec<usize> {
        self.hooks_among(input)
    }

    /// As [`hooks`](Self::hooks), for an input that is no slice.
    pub fn hooks_among<'a>(self, input: impl IntoIterator<Item = &'a Desired>) -> Vec<usize> {
        let mut hooks: Vec<_> = (input.into_iter().enumerate())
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
        let words = PHASES.iter().find(|(phase, ..)| phase == self);
        f.write_str(words.and_then(|(_, helm, argo_cd)| helm.or(*argo_cd)).unwrap_or_default())
    }
}

/// When an object is run as a hook, and when it is deleted.
#[derive(Clone, Debug)]
pub struct Hook {
    phases: Vec<Phase>,
    weight: i64,
    is_of_argo_cd: bool,
    is_made_anew: bool,
    delete_on_success: bool,
    delete_on_failure: bool,
}

impl Hook {
    pub(crate) fn of(object: &Object) -> Result<Option<Self>, Problem> {
        if !hook::is_hook(object) {
            return Ok(None);
        }
        // A chart that has the annotations of both tools is run as Helm would run it.
        let is_of_argo_cd = object.annotation(HELM).is_none();
        if is_of_argo_cd {
            check_argo_cd_phases(object)?;
        }
        let (key, weights) = if is_of_argo_cd { (ARGO_CD, [WAVE, WEIGHT]) } else { (HELM, [WEIGHT, WEIGHT]) };
        let phases = PHASES.into_iter().filter_map(|(phase, helm, argo_cd)| {
            lists(object, key, if is_of_argo_cd { argo_cd? } else { helm? }).then_some(phase)
        });
        let weight = weights.into_iter().find(|key| object.annotation(key).is_some());

        // A delete policy is no way round the guards against losing data.
        let id = object.id();
        let is_kept = keep_mark(|key| [object.annotation(key), object.label(key)]).is_some();
        let is_disposable = !kinds::holds_data(id) && !kinds::holds_objects(id) && !is_kept;
        let deletes = |helm, argo_cd| {
            is_disposable
                && (lists(object, HELM_POLICY, helm)
                    || is_of_argo_cd && lists(object, ARGO_CD_POLICY, argo_cd))
        };
        let is_a_run =
            kinds::runs_once(id) || kinds::is_workflow(id) || object.metadata()["generateName"].is_string();
        Ok(Some(Self {
            phases: phases.filter(|_| !is_skipped(object)).collect(),
            weight: weight.map_or(Ok(0), |key| whole_number(object, key))?,
            is_of_argo_cd,
            is_made_anew: kinds::runs_once(id)
                || is_a_run && is_disposable
                || deletes("before-hook-creation", "BeforeHookCreation"),
            delete_on_success: deletes("hook-succeeded", "HookSucceeded"),
            delete_on_failure: deletes("hook-failed", "HookFailed"),
        }))
    }

    /// Whether no run would ever start the object, as with a test or one that Argo CD is told to skip.
    pub fn is_never_run(object: &Object) -> bool {
        is_skipped(object) || hook::is_unused(object)
    }

    /// The phases in which it runs.
    pub fn phases(&self) -> &[Phase] {
        &self.phases
    }

    /// Helm's weight, or Argo CD's wave. A lower one runs first.
    pub fn weight(&self) -> i64 {
        self.weight
    }

    /// Argo CD starts the hooks of a wave together, and awaits each of any kind. Helm runs one after the other, and
    /// awaits only Jobs and Pods.
    pub fn is_of_argo_cd(&self) -> bool {
        self.is_of_argo_cd
    }

    /// Whether what an earlier run has left is deleted before the hook is run again.
    pub fn is_made_anew(&self) -> bool {
        self.is_made_anew
    }

    /// Whether the hook's delete policy removes it after this outcome.
    pub fn is_deleted_after(&self, succeeded: bool) -> bool {
        if succeeded { self.delete_on_success } else { self.delete_on_failure }
    }

    /// One digest of all the hooks in the input, if it has any.
    pub fn digest_of_all(input: &[Desired]) -> Option<Digest> {
        let mut hooks = input.iter().filter(|desired| desired.hook().is_some()).peekable();
        hooks.peek().is_some().then(|| Digest::of_all(hooks.map(Desired::digest)))
    }
}

fn is_skipped(object: &Object) -> bool {
    lists(object, ARGO_CD, "Skip")
}

/// A misspelt phase would make a hook that never runs.
fn check_argo_cd_phases(object: &Object) -> Result<(), Problem> {
    let known: Vec<_> = PHASES.iter().filter_map(|(.., argo_cd)| *argo_cd).chain(["Skip"]).collect();
    let mut words = split_list(object.annotation(ARGO_CD).unwrap_or_default()).peekable();
    if words.peek().is_some() && words.all(|word| known.iter().any(|known| known.eq_ignore_ascii_case(word)))
    {
        return Ok(());
    }
    Err(Problem::in_annotation(object, ARGO_CD, format!("write one or more of {}", known.join(", "))))
}

/// The number in an annotation. One that is absent or empty, as a chart leaves it for a value that is not set, is 0.
pub(crate) fn whole_number(object: &Object, key: &str) -> Result<i64, Problem> {
    let text = object.annotation(key).map(str::trim).filter(|text| !text.is_empty());
    text.map_or(Ok(0), str::parse).map_err(|_| Problem::in_annotation(object, key, "write a whole number"))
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
