//! `helmCharts`. The host renders each chart.

use std::path::PathBuf;

use moorline_manifest::{Document, Reader};

use crate::{
    directory::Directory,
    error::{Error, Result},
    fields::{Fields, Text},
    resource::Resource,
    yaml::Spot,
};

/// A chart that a kustomization asks for, with the settings that it would give to `helm template`.
#[derive(Clone)]
#[non_exhaustive]
pub struct Chart {
    /// Its directory, free of symbolic links.
    pub directory: PathBuf,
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
        let path = match repository.as_ref().and(version) {
            Some(version) => format!("{home}/{name}-{}/{name}", version.value),
            None => format!("{home}/{name}"),
        };
        let entry = |path: String| Text { value: path, spot: spot.clone() };
        if repository.is_some() && !directory.has(&path) {
            let message = format!(
                "the chart is not in {path}, and moorline does not fetch it; put it there with `helm pull --untar`"
            );
            return Err(Error::invalid(&spot, message));
        }
        if let Some(template) = fields.text("nameTemplate")? {
            return Err(Error::unsupported(&template.spot, "the field nameTemplate"));
        }
        fields.flag("debug")?;
        fields.flag("devel")?;

        let own_values = Some(format!("{path}/values.yaml")).filter(|path| directory.has(path)).map(entry);
        let mut values = vec![main_values(fields, own_values, directory)?];
        for file in fields.texts("additionalValuesFiles")? {
            values.push(read_values(&file, directory)?);
        }
        let chart = Chart {
            directory: directory.subdirectory(&entry(path))?,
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
fn main_values(fields: &mut Fields, own: Option<Text>, directory: &Directory) -> Result<Vec<Document>> {
    let (file, how) = (fields.text("valuesFile")?.or(own), fields.string("valuesMerge")?);
    let read = || file.as_ref().map_or(Ok(Vec::new()), |file| read_values(file, directory));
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
fn read_values(entry: &Text, directory: &Directory) -> Result<Vec<Document>> {
    let file = directory.file(entry)?;
    let mut found = Reader::new().last_key_wins(true).documents(file.text()?, &(&file.top).into());
    match found.errors.drain(..).next() {
        Some(problem) => Err(Error::invalid(problem.origin, problem.message)),
        None => Ok(found.items),
    }
}
