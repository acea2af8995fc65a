//! Choosing objects by type, name, labels and annotations.

use moorline_manifest::Selector as Requirements;
use regex::Regex;

use crate::{
    error::{Error, Result},
    fields::{Fields, Text},
    id::{Gvk, Id},
    resource::Resource,
    resources::Resources,
    yaml::{Node, Spot},
};

/// A regular expression. Most are plain words, which are not worth compiling.
#[derive(Clone)]
pub(crate) enum Pattern {
    /// Text in which only `.` is special.
    Word(String),
    Regex(Regex),
}

impl Pattern {
    /// A pattern for a whole text.
    pub(crate) fn whole(pattern: &str, spot: &Spot) -> Result<Self> {
        if is_word(pattern) {
            return Ok(Self::Word(pattern.to_owned()));
        }
        compile(&format!("^(?:{pattern})$"), spot).map(Self::Regex)
    }

    pub(crate) fn matches(&self, text: &str) -> bool {
        match self {
            Self::Word(word) => word.is_empty() || after_word(word, text) == Some(""),
            Self::Regex(regex) => regex.is_match(text),
        }
    }

    /// The only text that matches, if there is just one.
    fn literal(&self) -> Option<&str> {
        match self {
            Self::Word(word) if !word.is_empty() && !word.contains('.') => Some(word),
            _ => None,
        }
    }
}

pub(crate) fn is_word(pattern: &str) -> bool {
    pattern.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@= ".contains(c))
}

/// What follows `word` at the start of `text`.
pub(crate) fn after_word<'a>(word: &str, text: &'a str) -> Option<&'a str> {
    let mut rest = text.chars();
    let fits = |wanted: char| rest.next().is_some_and(|c| c == wanted || (wanted == '.' && c != '\n'));
    word.chars().all(fits).then_some(rest.as_str())
}

/// Compiles what Go and Rust read alike, and leaves the rest to the program.
pub(crate) fn compile(pattern: &str, spot: &Spot) -> Result<Regex> {
    let differs =
        ["&&", "--]", "~~", "[[", "\\<", "\\>", "\\b{", "(?x", "**", "++", "*+", "+*", "?*", "?+", "^*"];
    let regex = Regex::new(pattern).ok().filter(|_| !differs.iter().any(|mark| pattern.contains(mark)));
    regex.ok_or_else(|| Error::unsupported(spot, format_args!("the regular expression {pattern}")))
}

/// A `target` of a patch, or a `select` or `reject` of a replacement.
#[derive(Clone)]
pub(crate) struct Selector {
    group: Pattern,
    version: Pattern,
    kind: Pattern,
    name: Pattern,
    namespace: Pattern,
    labels: Option<Requirements>,
    annotations: Option<Requirements>,
}

impl Selector {
    pub(crate) fn read(fields: &mut Fields) -> Result<Self> {
        let mut pattern = |name| Pattern::whole(&fields.string(name)?, fields.spot);
        Ok(Self {
            group: pattern("group")?,
            version: pattern("version")?,
            kind: pattern("kind")?,
            name: pattern("name")?,
            namespace: pattern("namespace")?,
            labels: fields.text("labelSelector")?.map(requirements).transpose()?,
            annotations: fields.text("annotationSelector")?.map(requirements).transpose()?,
        })
    }

    pub(crate) fn has_name(&self) -> bool {
        !matches!(&self.name, Pattern::Word(word) if word.is_empty())
    }

    pub(crate) fn has_id(&self) -> bool {
        let parts = [&self.group, &self.version, &self.kind, &self.name, &self.namespace];
        parts.iter().any(|part| !matches!(part, Pattern::Word(word) if word.is_empty()))
    }

    pub(crate) fn has_requirements(&self) -> bool {
        self.labels.is_some() || self.annotations.is_some()
    }

    /// The objects that a patch with this target applies to.
    pub(crate) fn patch_targets(&self, resources: &mut Resources) -> Vec<usize> {
        self.filter(resources, |resource| {
            let ids = [resource.id(), resource.original_id()];
            self.admits_type(resource.gvk())
                && ids.iter().any(|id| self.name.matches(id.name))
                && ids.iter().any(|id| self.namespace.matches(id.home))
                && self.admits_metadata(resource)
        })
    }

    /// The objects that pass `test`, which has to fail for those that never had a matching name.
    pub(crate) fn filter(&self, resources: &mut Resources, test: impl Fn(&Resource) -> bool) -> Vec<usize> {
        resources.select(self.name.literal(), test)
    }

    /// How a replacement compares: one identity at a time, with the namespace as written.
    pub(crate) fn admits_id(&self, id: Id) -> bool {
        self.admits_type(id.gvk) && self.name.matches(id.name) && self.namespace.matches(id.namespace)
    }

    fn admits_type(&self, gvk: Gvk) -> bool {
        self.kind.matches(gvk.kind) && self.group.matches(gvk.group) && self.version.matches(gvk.version)
    }

    pub(crate) fn admits_metadata(&self, resource: &Resource) -> bool {
        [(&self.labels, "labels"), (&self.annotations, "annotations")].into_iter().all(|(wanted, field)| {
            let value_of = |key: &str| resource.metadata(field)?.get(key).map(Node::text);
            wanted.as_ref().is_none_or(|wanted| wanted.matches_with(value_of))
        })
    }
}

fn requirements(text: Text) -> Result<Requirements> {
    let parsed = text.value.parse().ok().filter(|_| !text.value.contains("config.kubernetes.io/origin"));
    parsed.ok_or_else(|| Error::unsupported(&text.spot, format_args!("the selector {:?}", text.value)))
}
