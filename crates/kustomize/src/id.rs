//! What kustomize takes for an object's type and identity.

use std::fmt;

use crate::{error::Result, fields::Fields};

/// The namespace under which kustomize files objects that have none. Targets can match it.
pub(crate) const NO_NAMESPACE: &str = "_non_namespaceable_";

/// An object's group, version and kind.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Gvk<'a> {
    pub(crate) group: &'a str,
    pub(crate) version: &'a str,
    pub(crate) kind: &'a str,
}

impl<'a> Gvk<'a> {
    pub(crate) fn new(api_version: &'a str, kind: &'a str) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        Self { group, version, kind }
    }

    /// Kustomize knows the scope of the kinds of Kubernetes 1.21, and takes all others for namespaced.
    pub(crate) fn is_cluster_scoped(self) -> bool {
        let both = matches!(self.version, "v1" | "v1beta1");
        match (self.group.strip_suffix(".k8s.io").unwrap_or("other"), self.kind) {
            (_, "Namespace" | "Node" | "PersistentVolume" | "ComponentStatus") => {
                (self.group, self.version) == ("", "v1")
            }
            (_, "PodSecurityPolicy") => (self.group, self.version) == ("policy", "v1beta1"),
            ("flowcontrol.apiserver", "FlowSchema" | "PriorityLevelConfiguration") => {
                self.version == "v1beta1"
            }
            ("admissionregistration", "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration")
            | ("apiextensions", "CustomResourceDefinition")
            | ("apiregistration", "APIService")
            | ("certificates", "CertificateSigningRequest")
            | ("networking", "IngressClass")
            | ("node", "RuntimeClass")
            | ("rbac.authorization", "ClusterRole" | "ClusterRoleBinding")
            | ("scheduling", "PriorityClass")
            | ("storage", "CSIDriver" | "CSINode" | "StorageClass" | "VolumeAttachment") => both,
            _ => false,
        }
    }

    /// The text by which types of the same rank are ordered.
    pub(crate) fn sort_text(self) -> String {
        let or = |part: &'a str, blank| if part.is_empty() { blank } else { part };
        [or(self.group, "~G"), or(self.version, "~V"), or(self.kind, "~K")].join("_")
    }
}

/// A choice of types, in which an empty part matches anything.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Types {
    pub(crate) group: String,
    pub(crate) version: String,
    pub(crate) kind: String,
}

impl Types {
    pub(crate) fn read(fields: &mut Fields) -> Result<Self> {
        Ok(Self {
            group: fields.string("group")?,
            version: fields.string("version")?,
            kind: fields.string("kind")?,
        })
    }

    pub(crate) fn gvk(&self) -> Gvk<'_> {
        Gvk { group: &self.group, version: &self.version, kind: &self.kind }
    }

    pub(crate) fn admit(&self, gvk: Gvk) -> bool {
        let admits = |wanted: &str, part| wanted.is_empty() || wanted == part;
        admits(&self.kind, gvk.kind) && admits(&self.group, gvk.group) && admits(&self.version, gvk.version)
    }
}

/// An identity that an object has or had.
#[derive(Clone, Copy)]
pub(crate) struct Id<'a> {
    pub(crate) gvk: Gvk<'a>,
    pub(crate) name: &'a str,
    /// As written.
    pub(crate) namespace: &'a str,
    /// The namespace that counts when identities are compared.
    pub(crate) home: &'a str,
}

impl<'a> Id<'a> {
    pub(crate) fn new(gvk: Gvk<'a>, name: &'a str, namespace: &'a str) -> Self {
        let home = if gvk.is_cluster_scoped() { NO_NAMESPACE } else { or_default(namespace) };
        Self { gvk, name, namespace, home }
    }

    /// Equal for equal identities, and free of the object.
    pub(crate) fn key(self) -> String {
        [self.gvk.group, self.gvk.version, self.gvk.kind, self.home, self.name].join("\0")
    }
}

pub(crate) fn or_default(namespace: &str) -> &str {
    if namespace.is_empty() { "default" } else { namespace }
}

impl PartialEq for Id<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.gvk == other.gvk && self.home == other.home
    }
}

impl fmt::Display for Id<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Gvk { group, version, kind } = self.gvk;
        let slash = |part: &str| if part.is_empty() { "" } else { "/" };
        write!(
            f,
            "{kind} {}{}{} ({group}{}{version})",
            self.namespace,
            slash(self.namespace),
            self.name,
            slash(group)
        )
    }
}
