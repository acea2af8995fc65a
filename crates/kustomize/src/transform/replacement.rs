//! `replacements`: a field of one object, copied into fields of others.

use super::field_path::{FieldPath, Visit};
use crate::{
    directory::Directory,
    error::{Error, Result},
    fields::{Fields, Text},
    id::{Id, Types, or_default},
    limits::Written,
    resource::{self, Resource},
    resources::Resources,
    select::Selector,
    yaml::{Data, Node, Spot, Tag},
};

const DEFAULT_PATH: &str = "metadata.name";

pub(crate) struct Replacement {
    source: Option<Source>,
    value: Option<Node>,
    targets: Option<Vec<Target>>,
    spot: Spot,
}

struct Source {
    types: Types,
    name: String,
    namespace: String,
    path: FieldPath,
    options: Options,
    spot: Spot,
}

struct Target {
    select: Selector,
    reject: Vec<Selector>,
    paths: Vec<FieldPath>,
    options: Options,
}

#[derive(Default)]
struct Options {
    delimiter: String,
    index: i64,
    create: bool,
}

impl Replacement {
    /// Reads the field `replacements`, and the files that it names.
    pub(crate) fn read_all(fields: &mut Fields, directory: &Directory) -> Result<Vec<Self>> {
        let entries =
            fields.list("replacements", |fields| match (fields.text("path")?, Self::read(fields)?) {
                (None, inline) => Ok(vec![inline]),
                (Some(path), Self { source: None, targets: None, .. }) => Self::read_file(&path, directory),
                (Some(path), _) => {
                    Err(Error::invalid(&path.spot, "a replacement has either a path or a source and targets"))
                }
            })?;
        Ok(entries.into_iter().flatten().collect())
    }

    fn read_file(path: &Text, directory: &Directory) -> Result<Vec<Self>> {
        let file = directory.file(path)?;
        let node = &directory.settings(&file)?;
        let all = if node.is_list() { node.items() } else { std::slice::from_ref(node) };
        all.iter().map(|node| Fields::read_leniently(node, Self::read)).collect()
    }

    fn read(fields: &mut Fields) -> Result<Self> {
        let value = fields.has("sourceValue").then(|| fields.string("sourceValue")).transpose()?;
        let targets = fields.has("targets").then(|| fields.list("targets", Target::read)).transpose()?;
        Ok(Self {
            source: fields.nested("source", Source::read)?,
            value: value.map(|text| Node::untyped(text, fields.spot)),
            targets,
            spot: fields.spot.clone(),
        })
    }

    pub(super) fn run(&self, resources: &mut Resources) -> Result<()> {
        let (value, targets) = match (&self.source, &self.value, &self.targets) {
            (Some(source), None, Some(targets)) => (source.value(resources)?, targets),
            (None, Some(value), Some(targets)) => (value.clone(), targets),
            _ => {
                return Err(Error::invalid(
                    &self.spot,
                    "a replacement needs targets, and a source or a sourceValue",
                ));
            }
        };
        for target in targets {
            for position in target.select.filter(resources, |resource| target.admits(resource)) {
                resources.edit(position, |resource| target.fill(resource, &value))?;
            }
        }
        Ok(())
    }
}

impl Options {
    fn read(fields: &mut Fields) -> Result<Self> {
        let options = fields.nested("options", |fields| {
            fields.string("encoding")?;
            Ok(Self {
                delimiter: fields.string("delimiter")?,
                index: fields.integer("index")?,
                create: fields.flag("create")?,
            })
        });
        Ok(options?.unwrap_or_default())
    }
}

impl Source {
    fn read(fields: &mut Fields) -> Result<Self> {
        let path = fields.text("fieldPath")?;
        let (path, spot) =
            path.as_ref().map_or((DEFAULT_PATH, fields.spot), |path| (&path.value, &path.spot));
        Ok(Self {
            path: FieldPath::parse(path, spot)?,
            types: Types::read(fields)?,
            name: fields.string("name")?,
            namespace: fields.string("namespace")?,
            options: Options::read(fields)?,
            spot: fields.spot.clone(),
        })
    }

    fn value(&self, resources: &mut Resources) -> Result<Node> {
        let admits = |id: Id| {
            (self.name.is_empty() || self.name == id.name)
                && (self.namespace.is_empty() || or_default(id.namespace) == self.namespace)
                && self.types.admit(id.gvk)
        };
        let name = Some(self.name.as_str()).filter(|name| !name.is_empty());
        let found = resources.select(name, |resource| resource.all_ids().any(admits));
        let source = match *found.iter().filter_map(|position| resources.get(*position)).collect::<Vec<_>>() {
            [only] => only,
            [] => return Err(Error::invalid(&self.spot, "this source fits no object")),
            [first, second, ..] => {
                return Err(Error::invalid(
                    &self.spot,
                    format!("this source fits {} and {}", first.id(), second.id()),
                ));
            }
        };
        let field = self.path.lookup(&source.node)?.filter(|field| !field.is_empty());
        let field =
            field.ok_or_else(|| self.path.error(format_args!("leads to nothing in {}", source.id())))?;
        resource::check_copy(field)?;
        if self.options.delimiter.is_empty() {
            return Ok(field.unlinked());
        }
        let tag = field.tag().ok_or_else(|| self.path.error("needs a single value for its delimiter"))?;
        let index = usize::try_from(self.options.index).ok();
        let part = index.and_then(|index| field.text().split(&self.options.delimiter).nth(index));
        let part = part.ok_or_else(|| self.path.error(format_args!("has no part {}", self.options.index)))?;
        Ok(Node { data: Data::Scalar(part.into(), tag), ..field.unlinked() })
    }
}

impl Target {
    fn read(fields: &mut Fields) -> Result<Self> {
        let mut paths = fields.texts("fieldPaths")?;
        if paths.is_empty() {
            paths.push(Text { value: DEFAULT_PATH.to_owned(), spot: fields.spot.clone() });
        }
        let select = fields.nested("select", Selector::read)?;
        Ok(Self {
            select: select.ok_or_else(|| Error::invalid(fields.spot, "this target has no select"))?,
            reject: fields.list("reject", Selector::read)?,
            paths: paths
                .iter()
                .map(|path| FieldPath::parse(&path.value, &path.spot))
                .collect::<Result<_>>()?,
            options: Options::read(fields)?,
        })
    }

    fn admits(&self, resource: &Resource) -> bool {
        let named_by = |selector: &Selector| resource.all_ids().any(|id| selector.admits_id(id));
        let rejects = |selector: &Selector| {
            (selector.has_id() && named_by(selector))
                || (selector.has_requirements() && selector.admits_metadata(resource))
        };
        named_by(&self.select) && self.select.admits_metadata(resource) && !self.reject.iter().any(rejects)
    }

    fn fill(&self, resource: &mut Resource, value: &Node) -> Result<()> {
        let blank = self.options.create.then(|| match value.data {
            Data::Scalar(..) => Node::untyped("", &value.spot),
            Data::Map(_) => Node::map(Vec::new(), &value.spot),
            Data::List(_) => Node::list(Vec::new(), &value.spot),
        });
        let written = Written::default();
        for path in &self.paths {
            let edit = &mut |field: &mut Node| {
                self.put(field, value, path)?;
                written.add(field.text().len(), path.spot())
            };
            let mut visit = Visit { blank: blank.clone(), edit };
            if path.visit(&mut resource.node, &mut visit)? == 0 {
                return Err(path.error(format_args!(
                    "leads to nothing in {}; set options.create to add it",
                    resource.id()
                )));
            }
            // First, since the spreading turns what is shared into real copies.
            if !value.is_scalar() {
                resource.node.check_size(0)?;
            }
            resource.spread_linked_edits();
        }
        resource.forget_if_unmarked();
        Ok(())
    }

    /// A single value keeps its type, and takes only the text.
    fn put(&self, field: &mut Node, value: &Node, path: &FieldPath) -> Result<()> {
        let Options { delimiter, index, .. } = &self.options;
        match field.tag() {
            None if delimiter.is_empty() => *field = value.clone(),
            None => return Err(path.error("needs a single value for its delimiter")),
            Some(tag) if delimiter.is_empty() => retext(field, value.text(), tag, value),
            Some(tag) => {
                let mut parts: Vec<_> = field.text().split(delimiter).collect();
                match usize::try_from(*index).map(|index| parts.get_mut(index)) {
                    Err(_) => parts.insert(0, value.text()),
                    Ok(Some(part)) => *part = value.text(),
                    Ok(None) => parts.push(value.text()),
                }
                let text = parts.join(delimiter);
                retext(field, &text, tag, value);
            }
        }
        Ok(())
    }
}

fn retext(field: &mut Node, text: &str, tag: Tag, source: &Node) {
    field.overwrite(Node::scalar(text, tag, &source.spot));
}
