//! API versions that Kubernetes has removed: converted where the meaning can be kept, else named.

mod crd;
mod removed;
mod structural;
mod webhook;

use serde_json::{Map, Value};

use crate::Object;
pub use removed::RemovedApi;

/// Where the cluster's version is unknown, a version removed after this release may still be served.
const OLDEST_LIKELY_MINOR: u32 = 29;

/// Why an object cannot be brought to a version that the cluster serves.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConvertError {
    /// The version is gone, and moving to the next one takes a person's decision.
    #[error("{0}")]
    Removed(RemovedApi),
    /// The object has no equivalent in `v1`.
    #[error("cannot be converted from v1beta1 to v1: {pointer} {problem}")]
    Invalid {
        /// The field at fault, as a JSON pointer.
        pointer: String,
        /// What is wrong with it.
        problem: String,
    },
}

impl ConvertError {
    /// The field at fault, for [`Object::origin_of`].
    pub fn pointer(&self) -> &str {
        match self {
            Self::Removed(_) => "/apiVersion",
            Self::Invalid { pointer, .. } => pointer,
        }
    }

    fn invalid(pointer: impl Into<String>, problem: impl Into<String>) -> Self {
        Self::Invalid { pointer: pointer.into(), problem: problem.into() }
    }
}

/// Rewrites a `v1beta1` CRD or webhook configuration as `v1`, and refuses any other version that
/// Kubernetes 1.`kube_minor` no longer serves. Returns notices for the user: none for a current object.
///
/// Without `kube_minor`, a recently removed version passes with a notice, and the cluster decides.
/// After an error the object is as it was.
pub fn convert(object: &mut Object, kube_minor: Option<u32>) -> Result<Vec<String>, ConvertError> {
    let rewrite = match (object.api_version(), object.id().kind.as_str()) {
        ("apiextensions.k8s.io/v1beta1", "CustomResourceDefinition") => crd::to_v1,
        (
            "admissionregistration.k8s.io/v1beta1",
            "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration",
        ) => webhook::to_v1,
        (api_version, kind) => return check_served(RemovedApi::find(api_version, kind), kube_minor),
    };
    let api_version = format!("{}/v1", object.id().group);
    let mut notices = vec![format!("converted from {} to {api_version}", object.api_version())];
    let mut fields = object.value().as_object().cloned().unwrap_or_default();
    rewrite(&mut fields, &mut notices)?;
    fields.insert("apiVersion".into(), api_version.into());
    object.edit(|value| *value = fields.into());
    Ok(notices)
}

fn check_served(removed: Option<RemovedApi>, kube_minor: Option<u32>) -> Result<Vec<String>, ConvertError> {
    match removed {
        Some(api) if api.removed_in() <= kube_minor.unwrap_or(OLDEST_LIKELY_MINOR) => {
            Err(ConvertError::Removed(api))
        }
        _ => Ok(removed.iter().map(ToString::to_string).collect()),
    }
}

/// Whether generators mean "not set" by this value.
fn is_unset(value: &Value) -> bool {
    value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty)
}

/// Removes a field, and returns it if it was set.
fn take(fields: &mut Map<String, Value>, key: &str) -> Option<Value> {
    fields.remove(key).filter(|value| !is_unset(value))
}

/// Spells out a default that `v1` does not share.
fn set_default(fields: &mut Map<String, Value>, key: &str, default: impl Into<Value>) {
    let value = take(fields, key).unwrap_or_else(|| default.into());
    fields.insert(key.into(), value);
}

/// The maps in the list at `key`.
fn maps_in<'a>(
    fields: &'a mut Map<String, Value>,
    key: &str,
) -> impl Iterator<Item = &'a mut Map<String, Value>> + use<'a> {
    fields.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_object_mut)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Origin;

    fn object(api_version: &str, kind: &str) -> Object {
        let value = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}});
        Object::new(value, Origin::new("a.yaml")).unwrap()
    }

    #[test]
    fn a_removed_version_names_its_replacement() {
        for (api_version, kind, advice) in [
            ("extensions/v1beta1", "Deployment", "1.16; use apps/v1"),
            ("extensions/v1beta1", "Ingress", "1.22; use networking.k8s.io/v1"),
            ("batch/v1beta1", "CronJob", "1.25; use batch/v1"),
            ("policy/v1beta1", "PodSecurityPolicy", "1.25; use Pod Security Admission"),
            ("storage.k8s.io/v1beta1", "CSIStorageCapacity", "1.27; use storage.k8s.io/v1"),
        ] {
            let message = convert(&mut object(api_version, kind), None).unwrap_err().to_string();
            assert!(message.contains(advice), "{message}");
        }
    }

    #[test]
    fn a_version_that_the_cluster_may_still_serve_passes_with_a_notice() {
        let mut schema = object("flowcontrol.apiserver.k8s.io/v1beta3", "FlowSchema");
        assert_eq!(convert(&mut schema, None).unwrap().len(), 1);
        assert_eq!(convert(&mut schema, Some(31)).unwrap().len(), 1);
        assert!(convert(&mut schema, Some(32)).is_err());
        assert_eq!(convert(&mut object("batch/v1beta1", "CronJob"), Some(24)).unwrap().len(), 1);
    }

    #[test]
    fn other_objects_are_left_alone() {
        for (api_version, kind) in [
            ("apps/v1", "Deployment"),
            ("example.com/v1beta1", "Ingress"),
            ("storage.k8s.io/v1beta1", "VolumeAttributesClass"),
            ("admissionregistration.k8s.io/v1beta1", "MutatingAdmissionPolicy"),
        ] {
            let mut object = object(api_version, kind);
            assert_eq!(convert(&mut object, None), Ok(vec![]));
            assert_eq!(object.api_version(), api_version);
        }
    }

    #[test]
    fn conversion_changes_the_version_only_if_it_succeeds() {
        let mut webhooks = object("admissionregistration.k8s.io/v1beta1", "MutatingWebhookConfiguration");
        assert_eq!(convert(&mut webhooks, Some(34)).unwrap().len(), 1);
        assert_eq!(webhooks.api_version(), "admissionregistration.k8s.io/v1");

        let mut crd = object("apiextensions.k8s.io/v1beta1", "CustomResourceDefinition");
        assert_eq!(convert(&mut crd, None).unwrap_err().pointer(), "/spec");
        assert_eq!(crd.version(), "v1beta1");
    }
}
