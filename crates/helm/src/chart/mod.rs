//! From files to a chart with its subcharts.

mod dependencies;
mod files;
mod ignore;
mod metadata;

use std::{collections::BTreeMap, rc::Rc, sync::OnceLock};

use moorline_gotemplate as gotemplate;
use moorline_manifest::{Document, Findings, Object, Origin, Reader, decode, parallel};

pub use self::{dependencies::Missing, files::Files, ignore::Ignore};
pub(crate) use self::{
    files::{File, within},
    metadata::{Dependency, Metadata, is_in_range},
};
use crate::{
    Major,
    error::{Error, Result},
    functions::FUNCTIONS,
    values::Schema,
};

const MAX_NESTING: usize = 16;

/// A chart and its subcharts. Each template is parsed when it is first needed, and only then.
pub struct Chart {
    /// What errors call its directory.
    pub(crate) origin: Origin,
    pub(crate) metadata: Metadata,
    /// The text of `values.yaml`, and what Helm 3 and Helm 4 read in it.
    defaults: (String, [OnceLock<Result<Vec<Document>>>; 2]),
    reader: Reader,
    pub(crate) schema: Option<Schema>,
    pub(crate) templates: Vec<Template>,
    /// What templates see as `.Files`.
    pub(crate) files: Vec<File>,
    crds: OnceLock<Findings<Object>>,
    /// `Chart.lock`, or that of Helm 2.
    lock: Option<File>,
    pub(crate) subcharts: Vec<Chart>,
}

pub(crate) struct Template {
    pub(crate) file: File,
    pub(crate) origin: Origin,
    parsed: OnceLock<Result<gotemplate::Template>>,
}

impl Template {
    pub(crate) fn parsed(&self) -> Result<&gotemplate::Template> {
        let parse = || gotemplate::Template::parse(self.origin.file(), &self.file.content, &FUNCTIONS);
        let parsed =
            self.parsed.get_or_init(|| parse().map_err(|error| Error::of_template(&error, &self.origin)));
        parsed.as_ref().map_err(Error::clone)
    }

    /// A file that is never run, and only defines templates.
    pub(crate) fn is_partial(&self) -> bool {
        self.file.path.rsplit('/').next().is_some_and(|name| name.starts_with('_'))
    }
}

impl Chart {
    /// Such as `shop-1.2.0`.
    pub fn name_and_version(&self) -> String {
        format!("{}-{}", self.metadata.name, self.metadata.version)
    }

    /// The file that makes a directory a chart.
    pub const FILE_NAME: &str = "Chart.yaml";

    /// Loads a chart, with the subcharts that are among its files.
    pub fn load(files: Files) -> Result<Self> {
        Self::load_at(files, &Reader::new().last_key_wins(true).with_shared_limit(), 0)
    }

    fn load_at(Files { origin, files, used }: Files, reader: &Reader, depth: usize) -> Result<Self> {
        if depth > MAX_NESTING {
            return Err(Error::invalid(
                &origin,
                format_args!("subcharts nest deeper than the limit of {MAX_NESTING}"),
            ));
        }
        let text = |path: &str| {
            let file = files.iter().rfind(|file| file.path == path);
            file.map_or(Ok("".into()), |file| decode(&file.content, &within(&origin, path)))
        };
        let first = |path| {
            checked(reader.first_document(&text(path)?, &within(&origin, path))).map(|mut all| all.pop())
        };
        let missing =
            || Error::invalid(&origin, "this is no chart, since its Chart.yaml is missing or empty");
        let metadata = Metadata::read(
            &first(Self::FILE_NAME)?.ok_or_else(missing)?,
            first("requirements.yaml")?.as_ref(),
        )?;
        let defaults = (text("values.yaml")?.into_owned(), Default::default());

        let (templates, subcharts) = (Vec::new(), Vec::new());
        let mut chart = Self {
            origin,
            metadata,
            defaults,
            reader: reader.clone(),
            schema: None,
            templates,
            files: Vec::new(),
            crds: OnceLock::new(),
            lock: None,
            subcharts,
        };
        let mut nested = BTreeMap::<String, Vec<File>>::new();
        for file in files {
            match file.path.strip_prefix("charts/").filter(|path| !path.ends_with(".prov")) {
                Some(path) if path.starts_with(['_', '.']) => {}
                Some(path) => {
                    let (name, below) = path.split_once('/').unwrap_or((path, ""));
                    nested
                        .entry(name.into())
                        .or_default()
                        .push(File { path: below.into(), content: file.content });
                }
                None => chart.add(file),
            }
        }
        for (name, files) in nested {
            let origin = within(&chart.origin, &format!("charts/{name}"));
            let empty = Files { origin, files: Vec::new(), used: Rc::clone(&used) };
            let files = match files.first() {
                Some(archive) if name.ends_with(".tgz") => empty.with_archive(&*archive.content)?,
                _ => Files { files, ..empty },
            };
            chart.subcharts.push(Self::load_at(files, reader, depth + 1)?);
        }
        Ok(chart)
    }

    fn add(&mut self, file: File) {
        let origin = within(&self.origin, &file.path);
        if file.path == "Chart.lock" || file.path == "requirements.lock" && self.lock.is_none() {
            self.lock = Some(File { path: file.path.clone(), content: file.content.clone() });
        }
        match file.path.as_str() {
            Self::FILE_NAME | "Chart.lock" | "values.yaml" => {}
            "requirements.yaml" | "requirements.lock" if self.metadata.api_version != "v1" => {}
            "values.schema.json" => self.schema = Some(Schema::new(origin, file.content)),
            path if path.starts_with("templates/") => {
                self.templates.push(Template { file, origin, parsed: OnceLock::new() })
            }
            _ => self.files.push(file),
        }
    }

    /// The documents of `values.yaml`. Helm 3 reads only the first, and does not end its last line.
    pub(crate) fn defaults(&self, helm: Major) -> Result<&[Document]> {
        let (text, [three, four]) = &self.defaults;
        let is_plain = text.ends_with('\n') && !text.contains("\n---");
        let (helm, file) = (if is_plain { Major::Four } else { helm }, within(&self.origin, "values.yaml"));
        let read = || {
            let documents = checked(match helm {
                Major::Three => self.reader.first_document(text, &file),
                Major::Four => self.reader.documents(text, &file),
            })?;
            match documents.iter().find(|document| !document.value.is_object()) {
                Some(document) => {
                    Err(Error::invalid(document.origin(), "expected values in the form `name: value`"))
                }
                None => Ok(documents),
            }
        };
        helm.choose(three, four).get_or_init(read).as_deref().map_err(Error::clone)
    }

    /// The objects in `crds/`, whose files are no templates.
    pub(crate) fn crds(&self) -> &Findings<Object> {
        self.crds.get_or_init(|| {
            let is_manifest =
                |path: &str| [".yaml", ".yml", ".json"].iter().any(|end| path.to_lowercase().ends_with(end));
            let files =
                self.files.iter().filter(|file| file.path.starts_with("crds/") && is_manifest(&file.path));
            let read = |file: &&File| {
                let origin = within(&self.origin, &file.path);
                decode(&file.content, &origin)
                    .map_or_else(Findings::from, |text| self.reader.objects(text + "\n", &origin))
            };
            parallel::map(&files.collect::<Vec<_>>(), read).into_iter().collect()
        })
    }
}

fn checked(found: Findings<Document>) -> Result<Vec<Document>> {
    found.into_result().map_err(|problems| Error::unreadable(problems.0))
}
