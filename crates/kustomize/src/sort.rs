//! The order of the output.

use std::cmp::Reverse;

use crate::{
    error::{Error, Result},
    fields::Fields,
    id::Gvk,
    resource::Resource,
};

const FIRST: [&str; 22] = [
    "Namespace",
    "ResourceQuota",
    "StorageClass",
    "CustomResourceDefinition",
    "ServiceAccount",
    "PodSecurityPolicy",
    "Role",
    "ClusterRole",
    "RoleBinding",
    "ClusterRoleBinding",
    "ConfigMap",
    "Secret",
    "Endpoints",
    "Service",
    "LimitRange",
    "PriorityClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "Deployment",
    "StatefulSet",
    "CronJob",
    "PodDisruptionBudget",
];
const LAST: [&str; 2] = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];

/// The `sortOptions`.
#[derive(Default)]
pub(crate) enum Order {
    #[default]
    Legacy,
    Custom {
        first: Vec<String>,
        last: Vec<String>,
    },
    Fifo,
}

impl Order {
    /// The error is kept for later, since only the options of the outermost kustomization count.
    pub(crate) fn read(fields: &mut Fields) -> Result<Result<Self>> {
        let custom = fields.nested("legacySortOptions", |fields| {
            Ok(Self::Custom { first: fields.strings("orderFirst")?, last: fields.strings("orderLast")? })
        })?;
        Ok(match (fields.string("order")?.as_str(), custom) {
            ("legacy", custom) => Ok(custom.unwrap_or_default()),
            ("fifo", None) => Ok(Self::Fifo),
            ("fifo", Some(_)) => Err(Error::invalid(fields.spot, "legacySortOptions need the order legacy")),
            _ => Err(Error::invalid(fields.spot, "the order has to be fifo or legacy")),
        })
    }

    pub(crate) fn sort(&self, resources: &mut [Resource]) {
        match self {
            Self::Legacy => sort_by_kind(resources, &FIRST, &LAST),
            Self::Custom { first, last } => sort_by_kind(resources, first, last),
            Self::Fifo => {}
        }
    }
}

fn sort_by_kind(resources: &mut [Resource], first: &[impl AsRef<str>], last: &[impl AsRef<str>]) {
    resources.sort_by_cached_key(|resource| {
        let id = resource.id();
        let rank = rank(id.gvk.kind, first, last);
        // The real Namespaces go before custom kinds of that name.
        let is_core = Reverse(id.gvk.kind == "Namespace" && id.gvk.group.is_empty() && rank.0 != 1);
        let namespace = if id.namespace.is_empty() { "~X" } else { id.namespace };
        (rank, is_core, id.gvk.sort_text(), format!("{namespace}|{}", id.name))
    });
}

fn rank(kind: &str, first: &[impl AsRef<str>], last: &[impl AsRef<str>]) -> (u8, usize) {
    let late = last.iter().rposition(|listed| listed.as_ref() == kind).map(|place| (2, place));
    late.or_else(|| first.iter().rposition(|listed| listed.as_ref() == kind).map(|place| (0, place)))
        .unwrap_or((1, 0))
}

/// Orders types as the default order of the output does.
pub(crate) fn type_key(gvk: Gvk) -> impl Ord + use<> {
    (rank(gvk.kind, &FIRST, &LAST), gvk.sort_text())
}
