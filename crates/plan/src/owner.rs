//! Who manages a live object, by the marks that tools leave on it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{APP_LABEL, App, Live, app::MANAGER_PREFIX, fields::set};

/// A tool that tracks the objects it applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Tool {
    /// Names an owner by the value of its label.
    Moorline,
    /// Names an owner by its application.
    ArgoCd,
    /// Names an owner `NAMESPACE/NAME`.
    Flux,
    /// Names an owner `NAMESPACE/RELEASE`.
    Helm,
    /// Names an owner by the value of its label.
    Kapp,
    /// Names an owner by its inventory ID.
    CliUtils,
    /// Names an owner by the ApplySet's ID.
    ApplySet,
}

/// One app, release or set of some tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    tool: Tool,
    name: String,
}

/// The two maps in `metadata` that hold marks.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    Labels,
    Annotations,
}

impl Place {
    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Labels => "labels",
            Self::Annotations => "annotations",
        }
    }

    pub(crate) fn read<'a>(self, live: &'a Live, key: &str) -> Option<&'a str> {
        match self {
            Self::Labels => live.label(key),
            Self::Annotations => live.annotation(key),
        }
    }
}

/// A label or annotation by which a tool claims an object.
pub(crate) struct Mark {
    tool: Tool,
    pub(crate) place: Place,
    pub(crate) key: &'static str,
    /// Further keys of the same tool; one that ends in `namespace` qualifies the owner's name.
    pub(crate) companions: &'static [&'static str],
}

const fn mark(tool: Tool, place: Place, key: &'static str, companions: &'static [&'static str]) -> Mark {
    Mark { tool, place, key, companions }
}

/// Tools that drive other tools come first, since theirs is the claim that counts.
pub(crate) const MARKS: [Mark; 8] = {
    use {Place::*, Tool::*};
    [
        mark(ArgoCd, Annotations, "argocd.argoproj.io/tracking-id", &[]),
        mark(ArgoCd, Labels, "argocd.argoproj.io/instance", &[]),
        mark(Flux, Labels, "kustomize.toolkit.fluxcd.io/name", &["kustomize.toolkit.fluxcd.io/namespace"]),
        mark(Helm, Annotations, "meta.helm.sh/release-name", &["meta.helm.sh/release-namespace"]),
        mark(Flux, Labels, "helm.toolkit.fluxcd.io/name", &["helm.toolkit.fluxcd.io/namespace"]),
        mark(Kapp, Labels, "kapp.k14s.io/app", &["kapp.k14s.io/association"]),
        mark(CliUtils, Annotations, "config.k8s.io/owning-inventory", &[]),
        mark(ApplySet, Labels, "applyset.kubernetes.io/part-of", &[]),
    ]
};

impl Mark {
    pub(crate) fn field_path(&self) -> [String; 3] {
        ["metadata", self.place.key(), self.key].map(|name| format!("f:{name}"))
    }

    /// A mark that the app applied itself is only part of its manifest.
    fn claim(&self, app: &App, live: &Live) -> Option<Owner> {
        let value = self.place.read(live, self.key)?;
        if live.entry_of(app).is_some_and(|ours| set::get(&ours.fields(), &self.field_path()).is_some()) {
            return None;
        }
        let name = value.split(':').next().unwrap_or(value);
        let namespace = self.companions.iter().find(|key| key.ends_with("namespace"));
        Some(match namespace.and_then(|key| self.place.read(live, key)) {
            Some(namespace) => Owner::new(self.tool, format!("{namespace}/{name}")),
            None => Owner::new(self.tool, name),
        })
    }
}

impl Owner {
    /// The owner of this name, written as each [`Tool`] describes.
    pub fn new(tool: Tool, name: impl Into<String>) -> Self {
        Self { tool, name: name.into() }
    }

    /// A moorline app as an owner.
    pub fn app(app: &App) -> Self {
        Self::new(Tool::Moorline, app.label())
    }

    /// Whoever other than `app` claims `live`.
    pub fn rival(app: &App, live: &Live) -> Option<Self> {
        let other_app = moorline_claim(live).filter(|label| *label != app.label());
        other_app
            .map(|label| Self::new(Tool::Moorline, label))
            .or_else(|| MARKS.iter().find_map(|mark| mark.claim(app, live)))
            .or_else(|| argo_cd_by_instance_label(live))
    }

    /// The owner's tool.
    pub fn tool(&self) -> Tool {
        self.tool
    }

    /// The owner's name within its tool.
    pub fn name(&self) -> &str {
        &self.name
    }
}

/// Either mark is enough: people remove labels, and clear `managedFields`.
pub(crate) fn moorline_claim(live: &Live) -> Option<&str> {
    let mut managers = live.metadata.managed_fields.iter().filter(|entry| entry.operation == "Apply");
    live.label(APP_LABEL).or_else(|| managers.find_map(|entry| entry.manager.strip_prefix(MANAGER_PREFIX)))
}

/// Argo CD before version 3 tracks by a label that every chart sets too, so its manager must be there.
fn argo_cd_by_instance_label(live: &Live) -> Option<Owner> {
    let instance = live.label("app.kubernetes.io/instance")?;
    let label = ["f:metadata", "f:labels", "f:app.kubernetes.io/instance"];
    let mut by_argo_cd = live.metadata.managed_fields.iter().filter(|entry| {
        matches!(entry.manager.as_str(), "argocd-controller" | "argocd-application-controller")
    });
    by_argo_cd
        .any(|entry| set::get(&entry.fields(), &label).is_some())
        .then(|| Owner::new(Tool::ArgoCd, instance))
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.name;
        match self.tool {
            Tool::Moorline => match name.split_once('.') {
                Some((namespace, app)) => write!(f, "moorline app {namespace}/{app}"),
                None => write!(f, "moorline app {name}"),
            },
            Tool::ArgoCd => write!(f, "Argo CD application {name}"),
            Tool::Flux => write!(f, "Flux's {name}"),
            Tool::Helm => write!(f, "Helm release {name}"),
            Tool::Kapp => write!(f, "kapp app {name}"),
            Tool::CliUtils => write!(f, "cli-utils inventory {name}"),
            Tool::ApplySet => write!(f, "ApplySet {name}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{app, applied_by, live};

    #[test]
    fn each_tool_is_known_by_its_marks() {
        let instance = json!({"f:metadata": {"f:labels": {"f:app.kubernetes.io/instance": {}}}});
        let kapp_label = json!({"f:metadata": {"f:labels": {"f:kapp.k14s.io/app": {}}}});
        let cases = [
            (json!({}), None),
            (json!({"labels": {APP_LABEL: "inv.shop"}}), None),
            (json!({"labels": {APP_LABEL: "inv.blog"}}), Some("moorline app inv/blog")),
            (
                json!({"managedFields": [applied_by("moorline:inv.blog", json!({}))]}),
                Some("moorline app inv/blog"),
            ),
            (
                json!({"labels": {"app.kubernetes.io/managed-by": "Helm", "app.kubernetes.io/instance": "a"}}),
                None,
            ),
            (
                json!({"labels": {APP_LABEL: "inv.shop"},
                       "annotations": {"meta.helm.sh/release-name": "a", "meta.helm.sh/release-namespace": "n"}}),
                Some("Helm release n/a"),
            ),
            (
                json!({"annotations": {"argocd.argoproj.io/tracking-id": "a:/Secret:n/s"}}),
                Some("Argo CD application a"),
            ),
            (
                json!({"labels": {"app.kubernetes.io/instance": "a"},
                       "managedFields": [applied_by("argocd-controller", instance)]}),
                Some("Argo CD application a"),
            ),
            (json!({"labels": {"kustomize.toolkit.fluxcd.io/name": "a"}}), Some("Flux's a")),
            (json!({"labels": {"kapp.k14s.io/app": "17"}}), Some("kapp app 17")),
            (
                json!({"labels": {"kapp.k14s.io/app": "17"}, "managedFields": [applied_by("moorline:inv.shop", kapp_label)]}),
                None,
            ),
            (json!({"annotations": {"config.k8s.io/owning-inventory": "i"}}), Some("cli-utils inventory i")),
            (json!({"labels": {"applyset.kubernetes.io/part-of": "s"}}), Some("ApplySet s")),
        ];
        for (metadata, expected) in cases {
            let rival = Owner::rival(&app(), &live(metadata.clone())).map(|owner| owner.to_string());
            assert_eq!(rival.as_deref(), expected, "{metadata}");
        }
    }
}
