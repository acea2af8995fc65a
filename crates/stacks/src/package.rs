//! A stack as it is published: the output of Crossplane's package tool, or the directory that it read.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use moorline_manifest::{Document, Findings, Meta, Object, Origin, Problem, Problems, Reader, read_text};
use serde_json::{Value, json};

use crate::{
    Definition,
    definition::{GROUPS, KIND, VERSION},
    source::REGISTRY_DIRECTORY,
};

/// Stands in for the name that the package tool leaves out.
const NO_NAME: &str = "unnamed-stack";

/// One StackDefinition, and the CRDs that come with it.
#[derive(Clone, Debug)]
pub struct Package {
    pub(crate) object: Object,
    pub(crate) crds: Vec<Object>,
    definition: Definition,
    root: Option<PathBuf>,
}

impl Package {
    /// Reads a file (`-` is standard input), a directory with `.registry/`, or one with a `stack.yaml`.
    pub fn read(path: &Path) -> Result<Self, Problems> {
        let (registry, file) = (path.join(REGISTRY_DIRECTORY), path.join("stack.yaml"));
        let package = match () {
            () if !path.is_dir() => return Self::from_documents(documents(path)?, path),
            () if registry.join("behavior.yaml").is_file() => Self::from_registry(&registry),
            () if file.is_file() => Self::from_documents(documents(&file)?, &file),
            () => {
                let message = format!(
                    "is no template stack: it has neither {REGISTRY_DIRECTORY}/behavior.yaml nor stack.yaml"
                );
                Err(Problem::new(origin(path), message).into())
            }
        };
        Ok(Self { root: Some(path.to_owned()), ..package? })
    }

    /// The checked definition.
    pub fn definition(&self) -> &Definition {
        &self.definition
    }

    /// The definition's name, if it has one.
    pub fn name(&self) -> Option<&str> {
        Some(self.object.name()).filter(|name| *name != NO_NAME)
    }

    /// The definition's namespace, if it has one.
    pub fn namespace(&self) -> Option<&str> {
        Some(self.object.namespace()).filter(|namespace| !namespace.is_empty())
    }

    /// The directory that stands for the image's root, if the package is a directory.
    pub fn root(&self) -> Option<&Path> {
        self.root.as_deref()
    }

    /// Reads the claims in a file. One that names no namespace gets `namespace`, unless its type has none.
    pub fn read_claims(&self, path: &Path, namespace: &str) -> Result<Vec<Object>, Problems> {
        let mut claims = Reader::new().objects(text(path)?, &origin(path)).into_result()?;
        for claim in &mut claims {
            if self.has_cluster_scoped_claims() {
                claim.set_namespace("");
            } else if claim.namespace().is_empty() {
                claim.set_namespace(namespace);
            }
        }
        if claims.is_empty() { Err(Problem::new(origin(path), "holds no claim").into()) } else { Ok(claims) }
    }

    pub(crate) fn has_cluster_scoped_claims(&self) -> bool {
        self.crds.iter().any(|crd| self.defines_claims(crd) && crd.value()["spec"]["scope"] == "Cluster")
    }

    pub(crate) fn defines_claims(&self, crd: &Object) -> bool {
        let (spec, claims) = (&crd.value()["spec"], &self.definition.claim_type.kind);
        spec["group"] == claims.group && spec["names"]["kind"] == claims.kind
    }

    fn from_documents(documents: Vec<Document>, path: &Path) -> Result<Self, Problems> {
        let objects = documents.into_iter().map(|document| named(document).into_objects());
        let objects = objects.collect::<Findings<_>>().into_result()?;
        let (definitions, crds): (Vec<_>, Vec<_>) = objects.into_iter().partition(Definition::is_one);
        if let Some(other) = crds.iter().find(|object| !object.id().is_crd()) {
            let message = format!("{} does not belong in a stack, which is CRDs and a {KIND}", other.id());
            return Err(Problem::new(other.origin().clone(), message).into());
        }
        match <[Object; 1]>::try_from(definitions) {
            Ok([object]) => Ok(Self { definition: Definition::read(&object)?, object, crds, root: None }),
            Err(found) => {
                Err(Problem::new(origin(path), format!("must hold one {KIND}, and holds {}", found.len()))
                    .into())
            }
        }
    }

    /// Makes the definition that the package tool would have printed.
    fn from_registry(registry: &Path) -> Result<Self, Problems> {
        let behavior = registry.join("behavior.yaml");
        let mut spec = settings(&registry.join("app.yaml"))?;
        spec.retain(|key, _| !matches!(key.as_str(), "apiVersion" | "kind" | "packageType"));
        spec.insert("behavior".to_owned(), settings(&behavior)?.into());
        let value = json!({"apiVersion": format!("{}/{VERSION}", GROUPS[0]), "kind": KIND, "metadata": {"name": NO_NAME}, "spec": spec});
        let mut object = Object::located(value, origin(&behavior).into())?;

        let templates =
            registry.join(Definition::read(&object)?.source.path.trim_start_matches(".registry/"));
        let crds = crds_under(registry, &templates)?;
        let rules = generated_rules(&crds, &object.value()["spec"]["dependsOn"]);
        object.edit(|value| value["spec"]["permissions"] = json!({"rules": rules}));
        Ok(Self { definition: Definition::read(&object)?, object, crds, root: None })
    }
}

fn origin(path: &Path) -> Origin {
    Origin::new(path.display().to_string())
}

fn text(path: &Path) -> Result<String, Problem> {
    if path.as_os_str() == "-" {
        return read_text(std::io::stdin().lock(), &origin(path));
    }
    let file =
        File::open(path).map_err(|error| Problem::new(origin(path), format!("cannot be read: {error}")))?;
    read_text(file, &origin(path))
}

fn documents(path: &Path) -> Result<Vec<Document>, Problems> {
    Reader::new().documents(text(path)?, &origin(path)).into_result()
}

fn settings(path: &Path) -> Result<serde_json::Map<String, Value>, Problems> {
    match Reader::new()
        .document(text(path)?, &origin(path))
        .into_result()?
        .pop()
        .map(|document| document.value)
    {
        Some(Value::Object(fields)) => Ok(fields),
        None => Ok(serde_json::Map::new()),
        Some(_) => Err(Problem::new(origin(path), "must be a map").into()),
    }
}

fn named(mut document: Document) -> Document {
    let value = &mut document.value;
    if value["kind"] == KIND
        && value.name().is_empty()
        && (value["metadata"].is_object() || value["metadata"].is_null())
    {
        value["metadata"]["name"] = NO_NAME.into();
    }
    document
}

/// A CRD in a chart's `templates` or `crds` is not the package's own.
fn crds_under(registry: &Path, templates: &Path) -> Result<Vec<Object>, Problems> {
    let is_rendered = |path: &Path| {
        path.starts_with(templates)
            && path
                .ancestors()
                .take_while(|parent| parent.starts_with(templates))
                .any(|parent| parent.file_name().is_some_and(|name| name == "templates" || name == "crds"))
    };
    let mut crds = Vec::new();
    for entry in walkdir::WalkDir::new(registry).sort_by_file_name() {
        let entry = entry.map_err(|error| Problem::new(origin(registry), error))?;
        if entry.file_name().to_string_lossy().ends_with("crd.yaml") && !is_rendered(entry.path()) {
            crds.extend(Reader::new().objects(text(entry.path())?, &origin(entry.path())).into_result()?);
        }
    }
    crds.retain(|object| object.id().is_crd());
    Ok(crds)
}

fn generated_rules(crds: &[Object], depends_on: &Value) -> Vec<Value> {
    let rule = |group: &str, resources: &[&str]| json!({"apiGroups": [group], "resources": resources, "verbs": ["*"]});
    let dependencies = depends_on
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|entry| entry["crd"].as_str()?.split('/').next());
    let named = crds.iter().map(Meta::name).chain(dependencies).filter_map(|name| name.split_once('.'));
    let mut rules = vec![rule("", &["configmaps", "events", "secrets"])];
    rules.extend(named.map(|(plural, group)| rule(group, &[plural])));
    rules
}
