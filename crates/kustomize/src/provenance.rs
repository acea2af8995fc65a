//! `buildMetadata`: the annotations and the label that tell how an object was built.

use std::path::{Path, PathBuf};

use crate::{
    error::{Error, Result},
    fields::Text,
    files::join,
    remote::Repository,
    resource::{MARK, Resource},
    yaml::{self, Entry, Spot},
};

pub(crate) const ORIGIN: &str = "config.kubernetes.io/origin";
const TRANSFORMATIONS: &str = "alpha.config.kubernetes.io/transformations";

/// What other tools of the kustomize family leave behind, and a build removes.
const LEFTOVERS: [&str; 7] = [
    "config.k8s.io/id",
    "config.kubernetes.io/index",
    "config.kubernetes.io/path",
    "internal.config.kubernetes.io/id",
    "internal.config.kubernetes.io/index",
    "internal.config.kubernetes.io/path",
    "internal.config.kubernetes.io/seqindent",
];

/// The options of the outermost kustomization, which hold for all layers.
#[derive(Clone, Copy, Default)]
pub(crate) struct BuildMetadata {
    origins: bool,
    transformations: bool,
    managed_by: bool,
}

impl BuildMetadata {
    pub(crate) fn read(options: &[Text]) -> Result<Self> {
        let mut metadata = Self::default();
        for Text { value, spot } in options {
            match value.as_str() {
                "originAnnotations" => metadata.origins = true,
                "transformerAnnotations" => metadata.transformations = true,
                "managedByLabel" => metadata.managed_by = true,
                _ => return Err(Error::unsupported(spot, format_args!("the buildMetadata option {value}"))),
            }
        }
        Ok(metadata)
    }

    /// Under any option objects carry their origin during the build, where patches can see it.
    pub(crate) fn note_origin(
        self,
        resource: &mut Resource,
        origin: impl FnOnce() -> Provenance,
    ) -> Result<()> {
        if self.is_on() {
            let origin = origin();
            resource.set_string("annotations", ORIGIN, &origin.to_yaml(&resource.node.spot)?);
            resource.provenance = Some(origin.into());
        }
        Ok(())
    }

    pub(crate) fn is_on(self) -> bool {
        self.origins || self.transformations || self.managed_by
    }

    /// Adds a transformer to those that the object has been through. An object that has lost its origin
    /// passes for one that the transformer made.
    pub(crate) fn note_transformation(self, resource: &mut Resource, transformer: &Provenance) -> Result<()> {
        if resource.annotation(ORIGIN).is_none() {
            return self.note_origin(resource, || transformer.clone());
        }
        let item = transformer.to_yaml(&resource.node.spot)?.trim_end().replace('\n', "\n  ");
        let text = format!("{}- {item}\n", resource.annotation(TRANSFORMATIONS).unwrap_or_default());
        resource.set_string("annotations", TRANSFORMATIONS, &text);
        Ok(())
    }

    /// Takes the bookkeeping off a finished object, and leaves what was asked for.
    pub(crate) fn settle(self, resource: &mut Resource) {
        if self.managed_by {
            resource.set_string("labels", "app.kubernetes.io/managed-by", "kustomize-v5.8.1");
        }
        let stays = |entry: &&Entry| match &*entry.key {
            MARK => false,
            ORIGIN => self.origins,
            TRANSFORMATIONS => self.transformations,
            key => !LEFTOVERS.contains(&key),
        };
        resource.set_strings(
            "annotations",
            resource.strings("annotations").iter().filter(stays).cloned().collect(),
        );
    }
}

/// Where a file, generator or transformer is, in the terms of the annotations.
#[derive(Clone, Default)]
pub(crate) struct Provenance {
    repository: String,
    reference: String,
    path: PathBuf,
    /// The kind, name and namespace of the generator or transformer that `path` configures.
    configures: Option<[String; 3]>,
}

impl Provenance {
    pub(crate) fn remote(repository: &Repository, path: &Path) -> Self {
        let reference = repository.reference.clone().unwrap_or_default();
        Self { repository: repository.url.clone(), reference, path: path.to_owned(), configures: None }
    }

    pub(crate) fn below(&self, path: &str) -> Self {
        Self { path: join(&self.path, path.trim_start_matches('/')), ..self.clone() }
    }

    pub(crate) fn configuring(&self, kind: &str, name: &str, namespace: &str) -> Self {
        Self { configures: Some([kind, name, namespace].map(str::to_owned)), ..self.clone() }
    }

    fn to_yaml(&self, spot: &Spot) -> Result<String> {
        let path = self.path.to_string_lossy();
        let mut lines = vec![("repo", self.repository.as_str()), ("ref", &self.reference)];
        match &self.configures {
            None => lines.insert(0, ("path", &path)),
            Some([kind, name, namespace]) => lines.extend([
                ("configuredIn", &*path),
                ("configuredBy:\n  apiVersion", "builtin"),
                ("  kind", kind),
                ("  name", name),
                ("  namespace", namespace),
            ]),
        }
        let line = |(key, value): (&str, &str)| match yaml::needs_quotes(value) {
            true => Err(Error::unsupported(spot, "buildMetadata for a name that needs quotes")),
            false => Ok(format!("{key}: {value}\n")),
        };
        lines.into_iter().filter(|(_, value)| !value.is_empty()).map(line).collect()
    }
}
