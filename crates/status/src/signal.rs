//! What a CRD promises that its controller will report.

use moorline_manifest::{
    GroupKind,
    field::{items, text},
};
use serde_json::Value;

use crate::machine;

/// What replaced `status.ready` in Cluster API's providers.
const PROVIDER_FLAGS: [&str; 3] = ["provisioned", "controlPlaneInitialized", "dataSecretCreated"];

/// The part of a status that says whether a custom object is ready.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Signal {
    /// A boolean, at this JSON pointer below `status`.
    Flag(String),
    /// A condition of this type.
    Condition(&'static str),
    /// `status.readyReplicas`, against the number at this JSON pointer.
    Replicas(String),
    /// There may be a status, but nothing is promised about it.
    Unpromised,
    /// The schema has no room for a status.
    NoStatus,
}

/// What one version of a CRD says about the status of its objects.
#[derive(Clone, Debug)]
pub(crate) struct Promise {
    pub(crate) signal: Signal,
    pub(crate) has_status_subresource: bool,
}

impl Promise {
    /// Reads one entry of a CRD's `spec.versions`.
    pub(crate) fn of(kind: &GroupKind, version: &Value) -> Self {
        Self {
            signal: signal(kind, version),
            has_status_subresource: version["subresources"]["status"].is_object(),
        }
    }
}

fn signal(kind: &GroupKind, version: &Value) -> Signal {
    let schema = &version["schema"]["openAPIV3Schema"];
    let status = &schema["properties"]["status"];
    let fields = &status["properties"];
    let initialization = &fields["initialization"]["properties"];
    if machine::in_cluster_api(kind)
        && let Some(flag) = PROVIDER_FLAGS.iter().find(|flag| initialization[**flag]["type"] == "boolean")
    {
        return Signal::Flag(format!("/initialization/{flag}"));
    }
    if fields["ready"]["type"] == "boolean" {
        return Signal::Flag("/ready".into());
    }
    let columns = items(&version["additionalPrinterColumns"]);
    let is_shown =
        |condition: &&str| columns.iter().any(|column| shows(text(&column["jsonPath"]), condition));
    if let Some(condition) = ["Ready", "Available"].into_iter().find(is_shown) {
        return Signal::Condition(condition);
    }
    if fields["readyReplicas"]["type"] == "integer" {
        let wanted =
            version["subresources"]["scale"]["specReplicasPath"].as_str().unwrap_or(".spec.replicas");
        return Signal::Replicas(wanted.replace('.', "/"));
    }
    let is_closed =
        schema["properties"].is_object() && schema["x-kubernetes-preserve-unknown-fields"] != true;
    if status.is_null() && is_closed { Signal::NoStatus } else { Signal::Unpromised }
}

/// Whether a printer column reads the condition, however its path is quoted and spaced.
fn shows(path: &str, condition: &str) -> bool {
    let path = path.replace([' ', '"', '\'', '\\'], "");
    path.starts_with(&format!(".status.conditions[?(@.type=={condition})]"))
}
