//! `helmCharts`. The host renders each chart.

use std::{path::PathBuf, sync::Arc};

use moorline_manifest::{Document, Reader};

use crate::{
    directory::Directory,
    error::{Error, Result},
    fields::{Fields, Text},
    files::File,
    host::Pulled,
    resource::Resource,
    yaml::Spot,
};

/// A chart that a kustomization asks for, with the settings that it would give to `helm template`.
#[derive(Clone)]
#[non_exhaustive]
pub struct Chart {
    /// Its directory or its archive, free of symbolic links.
    pub path: PathBuf,
    /// What messages call the directory that it is in, if it was fetched.
    pub remote_parent: Option<String>,
    /// `.Release.Name`.
    pub release: String,
    /// `.Release.Namespace`, if a kustomization names one.
    pub namespace: Option<String>,
    /// The documents of each file of values, in rising rank.
    pub values: Vec<Vec<Document>>,
    /// The version of Kubernetes, if it is named.
    pub kube_version: Option<String>,
    /// What is served beyond what Helm takes for granted.
    pub api_versions: Vec<String>,
    /// Whether the objects of `crds/` are wanted.
    pub includes_crds: bool,
    /// Whether all hooks are left out.
    pub skips_hooks: bool,
    /// Whether the hooks that are tests are.
    pub skips_tests: bool,
}

/// An entry of `helmCharts`.
pub(crate) struct Inflation {
    chart: Chart,
    spot: Spot,
}

impl Inflation {
    pub(crate) fn read(fields: &mut Fields, home: &str, directory: &Directory) -> Result<Self> {
        let spot = fields.spot.clone();
        let name = fields.text("name")?.ok_or_else(|| Error::invalid(&spot, "the chart needs a name"))?.value;
        let (repository, version) = (fields.text("repo")?, fields.text("version")?);
        let path = match repository.as_ref().and(version.as_ref()) {
            Some(version) => format!("{home}/{name}-{}/{name}", version.value),
            None => format!("{home}/{name}"),
        };
        let entry = |path: String| Text { value: path, spot: spot.clone() };
        if let Some(template) = fields.text("nameTemplate")? {
            return Err(Error::unsupported(&template.spot, "the field nameTemplate"));
        }
        fields.flag("debug")?;
        let is_devel = fields.flag("devel")?;

        let (path, remote_parent, own_values) = match repository.filter(|_| !directory.has(&path)) {
            Some(repository) => {
                let range = version.map(|version| version.value).or(is_devel.then(|| ">0.0.0-0".into()));
                let Pulled { path, name, values } =
                    directory.pull(&repository, &name, &range.unwrap_or_default())?;
                let values = File::new(values, Spot::file(&format!("{name}values.yaml")));
                (path, Some(name), Some(Arc::new(values)))
            }
            None => {
                let values = Some(format!("{path}/values.yaml")).filter(|path| directory.has(path));
                let values = values.map(|path| directory.file(&entry(path))).transpose()?;
                (directory.subdirectory(&entry(path.clone()))?, directory.remote_parent(&path), values)
            }
        };
        let mut values = vec![main_values(fields, own_values, directory)?];
        for file in fields.texts("additionalValuesFiles")? {
            values.push(read_values(&*directory.file(&file)?)?);
        }
        let chart = Chart {
            path,
            remote_parent,
            release: fields.text("releaseName")?.map_or_else(|| "release-name".to_owned(), |name| name.value),
            namespace: fields.text("namespace")?.map(|name| name.value),
            values,
            kube_version: fields.text("kubeVersion")?.map(|version| version.value),
            api_versions: fields.strings("apiVersions")?,
            includes_crds: fields.flag("includeCRDs")?,
            skips_hooks: fields.flag("skipHooks")?,
            skips_tests: fields.flag("skipTests")?,
        };
        Ok(Self { chart, spot })
    }

    pub(crate) fn objects(&self, directory: &Directory) -> Result<Vec<Resource>> {
        let namespace = self.chart.namespace.clone().or_else(|| directory.nearest_namespace());
        let documents = directory.inflate(&Chart { namespace, ..self.chart.clone() }, &self.spot)?;
        let objects = documents.into_iter().map(Resource::from_chart).collect::<Result<Vec<_>>>()?;
        directory.count(objects.iter().map(|object| object.weight).sum(), &self.spot).map(|()| objects)
    }
}

/// `valuesFile`, or else the chart's own values, with `valuesInline`.
fn main_values(fields: &mut Fields, own: Option<Arc<File>>, directory: &Directory) -> Result<Vec<Document>> {
    let named = fields.text("valuesFile")?.map(|entry| directory.file(&entry)).transpose()?;
    let (file, how) = (named.or(own), fields.string("valuesMerge")?);
    let read = || file.as_deref().map_or(Ok(Vec::new()), read_values);
    let Some(inline) = fields.take("valuesInline").filter(|node| !node.is_empty()) else { return read() };
    let mut merged =
        Document { value: inline.to_json()?, locator: moorline_manifest::Origin::from(inline).into() };
    let of_file = || read().map(|documents| documents.into_iter().next().map(|document| document.value));
    match how.as_str() {
        "" | "override" => {
            if let Some(below) = of_file()? {
                let inline = std::mem::replace(&mut merged.value, below);
                json_patch::merge(&mut merged.value, &inline);
            }
        }
        "merge" => of_file()?.iter().for_each(|above| json_patch::merge(&mut merged.value, above)),
        "replace" => {}
        _ => return Err(Error::invalid(fields.spot, "valuesMerge has to be override, merge or replace")),
    }
    Ok(vec![merged])
}

/// It is Helm that reads these, by other rules than kustomize.
fn read_values(file: &File) -> Result<Vec<Document>> {
    let mut found = Reader::new().last_key_wins(true).documents(file.text()?, &(&file.top).into());
    match found.errors.drain(..).next() {
        Some(problem) => Err(Error::invalid(problem.origin, problem.message)),
        None => Ok(found.items),
    }
}
