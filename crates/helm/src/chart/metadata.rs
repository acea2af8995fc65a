//! `Chart.yaml`.

use std::collections::{BTreeMap, HashSet};

use moorline_gotemplate::{
    semver::{Range, Version},
    unicode,
};
use moorline_manifest::{Document, go_yaml::float_text};
use serde_json::Value;

use crate::error::{Error, Result};

#[derive(Default)]
pub(crate) struct Metadata {
    pub(crate) name: String,
    pub(crate) home: String,
    pub(crate) sources: Vec<String>,
    pub(crate) version: String,
    pub(crate) description: String,
    pub(crate) keywords: Vec<String>,
    /// Each one's name, address and URL.
    pub(crate) maintainers: Vec<[String; 3]>,
    pub(crate) icon: String,
    pub(crate) api_version: String,
    pub(crate) condition: String,
    pub(crate) tags: String,
    pub(crate) app_version: String,
    pub(crate) is_deprecated: bool,
    pub(crate) annotations: Option<BTreeMap<String, String>>,
    pub(crate) kube_version: String,
    /// Without the key, even the dependencies of subcharts are taken as they come, with no condition or alias.
    pub(crate) dependencies: Option<Vec<Dependency>>,
    pub(crate) kind: String,
}

#[derive(Clone)]
pub(crate) struct Dependency {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) repository: String,
    pub(crate) condition: String,
    pub(crate) tags: Vec<String>,
    /// Each a path in the subchart's values, and one in the parent's.
    pub(crate) imports: Vec<[String; 2]>,
    pub(crate) alias: String,
}

impl Dependency {
    pub(crate) fn is_met_by(&self, chart: &Metadata) -> bool {
        self.name == chart.name && is_in_range(&chart.version, &self.version)
    }

    pub(crate) fn local_name(&self) -> &str {
        if self.alias.is_empty() { &self.name } else { &self.alias }
    }
}

pub(crate) fn is_in_range(version: &str, range: &str) -> bool {
    Range::parse(range).zip(Version::parse(version)).is_some_and(|(range, version)| range.allows(&version))
}

/// A part of a document, which knows its way there.
struct Node<'a> {
    document: &'a Document,
    pointer: String,
    value: &'a Value,
}

impl<'a> Node<'a> {
    fn top(document: &'a Document) -> Self {
        Self { document, pointer: String::new(), value: &document.value }
    }

    fn fault(&self, complaint: &str) -> Error {
        let name = self.pointer.trim_start_matches('/').replace('/', ".");
        Error::invalid(&self.document.origin_of(&self.pointer), format_args!("{name} {complaint}"))
    }

    /// Go takes a key in any letter case.
    fn field(&self, name: &str) -> Self {
        let found =
            self.value.as_object().into_iter().flatten().rfind(|(key, _)| key.eq_ignore_ascii_case(name));
        let (key, value) = found.map_or((name, &Value::Null), |(key, value)| (key, value));
        Self { document: self.document, pointer: format!("{}/{key}", self.pointer), value }
    }

    /// Helm takes a number for a string, but only after reading it: `appVersion: 1.10` is `1.1`.
    fn raw_text(&self) -> Result<String> {
        match self.value {
            Value::Null => Ok(String::new()),
            Value::String(text) => Ok(text.clone()),
            Value::Number(number) if number.is_f64() => {
                Ok(float_text(number.as_f64().unwrap_or_default() as f32))
            }
            Value::Number(_) | Value::Bool(_) => Ok(self.value.to_string()),
            _ => Err(self.fault("has to be a string")),
        }
    }

    /// On one line, and with nothing that cannot be printed.
    fn text(&self) -> Result<String> {
        let plain =
            |c: char| if c.is_whitespace() { Some(' ') } else { unicode::is_printable(c).then_some(c) };
        Ok(self.raw_text()?.chars().filter_map(plain).collect())
    }

    fn each<T>(&self, read: impl Fn(&Self) -> Result<T>) -> Result<Vec<T>> {
        let node = |(index, value)| Self {
            document: self.document,
            pointer: format!("{}/{index}", self.pointer),
            value,
        };
        match self.value {
            Value::Null => Ok(Vec::new()),
            Value::Array(items) => items.iter().enumerate().map(|item| read(&node(item))).collect(),
            _ => Err(self.fault("has to be a list")),
        }
    }

    fn map(&self) -> Result<&'a serde_json::Map<String, Value>> {
        self.value.as_object().ok_or_else(|| self.fault("has to be a map"))
    }

    fn if_set<T>(&self, read: impl FnOnce(&Self) -> Result<T>) -> Result<Option<T>> {
        (!self.value.is_null()).then(|| read(self)).transpose()
    }
}

impl Metadata {
    /// `requirements` is where Helm 2 kept the dependencies.
    pub(super) fn read(chart: &Document, requirements: Option<&Document>) -> Result<Self> {
        let top = Node::top(chart);
        let text = |name| top.field(name).text();
        let listed = requirements.filter(|it| it.value.get("dependencies").is_some());
        let listed = Node::top(listed.unwrap_or(chart)).field("dependencies");
        let metadata = Self {
            name: text("name")?,
            home: text("home")?,
            sources: top.field("sources").each(Node::text)?,
            version: top.field("version").raw_text()?,
            description: text("description")?,
            keywords: top.field("keywords").each(Node::text)?,
            maintainers: top.field("maintainers").each(|person| {
                person.map()?;
                Ok([person.field("name").text()?, person.field("email").text()?, person.field("url").text()?])
            })?,
            icon: text("icon")?,
            api_version: Some(text("apiVersion")?).filter(|it| !it.is_empty()).unwrap_or_else(|| "v1".into()),
            condition: text("condition")?,
            tags: text("tags")?,
            app_version: text("appVersion")?,
            is_deprecated: *top.field("deprecated").value == true,
            annotations: top.field("annotations").if_set(|all| {
                let text = |value| Node { document: chart, pointer: all.pointer.clone(), value }.raw_text();
                all.map()?.iter().map(|(key, value)| Ok((key.clone(), text(value)?))).collect()
            })?,
            kube_version: text("kubeVersion")?,
            dependencies: listed.if_set(dependencies)?,
            kind: text("type")?,
        };
        let (field, complaint) = match &metadata {
            Self { name, .. } if name.is_empty() || name.contains('/') => {
                ("name", "is required, and may hold no slash")
            }
            Self { version, .. } if Version::parse(version).is_none() => {
                ("version", "has to be a version such as 1.0.0")
            }
            Self { kind, .. } if !["", "application", "library"].contains(&&**kind) => {
                ("type", "has to be application or library")
            }
            _ => return Ok(metadata),
        };
        Err(top.field(field).fault(complaint))
    }

    pub(crate) fn is_library(&self) -> bool {
        self.kind == "library"
    }
}

fn dependencies(list: &Node<'_>) -> Result<Vec<Dependency>> {
    let all = list.each(|entry| {
        entry.map()?;
        let (text, alias) = (|name| entry.field(name).text(), entry.field("alias"));
        if !alias.raw_text()?.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_') {
            return Err(alias.fault("may hold only letters, digits, - and _"));
        }
        Ok(Dependency {
            name: text("name")?,
            version: text("version")?,
            repository: text("repository")?,
            condition: text("condition")?,
            tags: entry.field("tags").each(Node::text)?,
            imports: entry.field("import-values").each(|import| match import.value {
                Value::String(name) => Ok([format!("exports.{name}"), ".".into()]),
                _ => Ok([import.field("child").raw_text()?, import.field("parent").raw_text()?]),
            })?,
            alias: alias.raw_text()?,
        })
    })?;
    let mut names = HashSet::new();
    match all.iter().map(Dependency::local_name).find(|name| !names.insert(*name)) {
        Some(name) => Err(list.fault(&format!("has {name} twice; give one an alias"))),
        None => Ok(all),
    }
}
