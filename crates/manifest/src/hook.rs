//! What Helm's and Argo CD's annotations say of when an object is run.

use serde_json::Value;

use crate::{Meta, field::text};

/// The annotation that lists the events of a Helm hook.
pub const HELM: &str = "helm.sh/hook";
/// The annotation that lists the phases of an Argo CD hook.
pub const ARGO_CD: &str = "argocd.argoproj.io/hook";

const HELM_APPLIES: [&str; 5] = ["pre-install", "post-install", "pre-upgrade", "post-upgrade", "crd-install"];
const HELM_DEFERRED: [&str; 4] = ["pre-delete", "post-delete", "pre-rollback", "post-rollback"];

/// As many characters as the API server adds to a `generateName`, and as many as it keeps of that.
const SUFFIX_LENGTH: usize = 5;
const PREFIX_LENGTH: usize = 58;

/// Whether an annotation of the object lists `word`, in any letter case.
pub fn lists(object: &impl Meta, key: &str, word: &str) -> bool {
    let entries = object.annotation(key).unwrap_or_default().split([',', '\n']);
    entries.map(str::trim).any(|entry| entry.eq_ignore_ascii_case(word))
}

/// Whether the object is marked as a hook of either tool.
pub fn is_hook(object: &impl Meta) -> bool {
    // Helm 2 marked CRDs as hooks only to have them applied first, which they are anyway.
    object.annotation(HELM).is_some() && !lists(object, HELM, "crd-install")
        || object.annotation(ARGO_CD).is_some()
}

/// Whether the object is a Helm hook for nothing but tests.
pub fn is_unused(object: &impl Meta) -> bool {
    let mut events = HELM_APPLIES.iter().chain(&HELM_DEFERRED);
    object.annotation(HELM).is_some() && !events.any(|event| lists(object, HELM, event))
}

/// Whether the object is a hook that runs at a rollback or at the deletion of its app, and at no apply.
pub fn is_deferred(object: &impl Meta) -> bool {
    let any = |key, words: &[&str]| words.iter().any(|word| lists(object, key, word));
    match object.annotation(HELM) {
        Some(_) => any(HELM, &HELM_DEFERRED) && !any(HELM, &HELM_APPLIES),
        None => {
            any(ARGO_CD, &["PreDelete", "PostDelete"])
                && !any(ARGO_CD, &["PreSync", "Sync", "PostSync", "SyncFail"])
        }
    }
}

/// Whether the object is one of Helm's rollback hooks.
pub fn is_for_rollback(object: &impl Meta) -> bool {
    lists(object, HELM, "pre-rollback") || lists(object, HELM, "post-rollback")
}

/// Names a hook that has only a `generateName`, since a name has to be recorded before its object is made.
///
/// The same manifest always gets the same name, so that a run finds the hook which an earlier one has started.
pub(crate) fn give_name(object: &mut Value) {
    let prefix = text(&object.metadata()["generateName"]);
    if prefix.is_empty() || !object.name().is_empty() || !is_hook(object) {
        return;
    }
    // A name must not tell anything of a Secret's values.
    let source = if object["kind"] == "Secret" { object.metadata() } else { &*object };
    let digest = ring::digest::digest(&ring::digest::SHA256, source.to_string().as_bytes());
    let alphabet = b"bcdfghjklmnpqrstvwxz2456789";
    let suffix = digest.as_ref().iter().map(|byte| char::from(alphabet[usize::from(*byte) % alphabet.len()]));
    let name: String = prefix.chars().take(PREFIX_LENGTH).chain(suffix.take(SUFFIX_LENGTH)).collect();
    object["metadata"]["name"] = name.into();
}
