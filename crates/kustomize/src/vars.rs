//! `vars`: `$(NAME)` in known fields, filled in from the finished objects.

use std::collections::HashMap;

use crate::{
    config::{Config, Create},
    error::{Error, Result},
    fields::Fields,
    id::{Gvk, Id, Types, or_default},
    limits::Written,
    resource::Resource,
    resources::Resources,
    transform::FieldPath,
    yaml::{Node, Spot, Style, Tag},
};

#[derive(Clone)]
pub(crate) struct Var {
    name: String,
    types: Types,
    api_version: String,
    object: String,
    namespace: String,
    field: String,
    spot: Spot,
}

impl Var {
    pub(crate) fn read(fields: &mut Fields) -> Result<Self> {
        let object = fields.nested("objref", |fields| {
            Ok((
                Types::read(fields)?,
                fields.string("apiVersion")?,
                fields.string("name")?,
                fields.string("namespace")?,
            ))
        })?;
        let (types, api_version, object, namespace) = object.unwrap_or_default();
        let field =
            fields.nested("fieldref", |fields| fields.string("fieldPath"))?.filter(|path| !path.is_empty());
        let field = field.unwrap_or_else(|| "metadata.name".to_owned());
        Ok(Self {
            name: fields.string("name")?,
            types,
            api_version,
            object,
            namespace,
            field,
            spot: fields.spot.clone(),
        })
    }

    /// Ties the variable to its object, which later layers may rename.
    pub(crate) fn bind(&self, resources: &mut Resources) -> Result<()> {
        let gvk = match self.api_version.as_str() {
            "" => self.types.gvk(),
            version if !version.contains('/') => Gvk { version, ..self.types.gvk() },
            api_version => Gvk::new(api_version, &self.types.kind),
        };
        let is_meant = |id: Id| {
            id.name == self.object
                && id.gvk == gvk
                && (self.namespace.is_empty() || id.home == or_default(&self.namespace))
        };
        match *resources.named(&self.object, |resource| resource.all_ids().any(is_meant)) {
            [] => Ok(()),
            [position] => resources.edit(position, |resource| {
                resource.vars.push(self.name.clone());
                Ok(())
            }),
            _ => Err(Error::invalid(&self.spot, format!("the var {} fits several objects", self.name))),
        }
    }

    /// The value, or `None` if it is of a type that is never filled in.
    fn value(&self, source: Option<&&Resource>) -> Result<Option<Node>> {
        let missing =
            |what| Error::invalid(&self.spot, format!("the var {} names no {what} that exists", self.name));
        let source = source.ok_or_else(|| missing("object"))?;
        let path = FieldPath::with_subscripts(&self.field, &self.spot)?;
        let field = path.lookup(&source.node)?.ok_or_else(|| missing("field"))?;
        let text = field.text();
        let tag = match field.tag() {
            None => return Ok(None),
            Some(Tag::Int) if text.parse::<i64>().is_ok_and(|number| number.to_string() == text) => Tag::Int,
            Some(Tag::Bool) if matches!(text, "true" | "false") => Tag::Bool,
            Some(Tag::Str | Tag::Untyped | Tag::Timestamp) => Tag::Str,
            Some(_) => {
                return Err(Error::unsupported(&self.spot, format_args!("a var that is {}", field.shape())));
            }
        };
        Ok(Some(Node::scalar(text, tag, &field.spot)))
    }
}

/// Adds `more` to the variables gathered so far.
pub(crate) fn gather(
    vars: &mut indexmap::IndexMap<String, Var>,
    more: impl IntoIterator<Item = Var>,
) -> Result<()> {
    for var in more {
        if vars.contains_key(&var.name) {
            return Err(Error::invalid(&var.spot, format!("the var {} is declared twice", var.name)));
        }
        vars.insert(var.name.clone(), var);
    }
    Ok(())
}

pub(crate) fn fill_in<'a>(
    resources: &mut [Resource],
    vars: impl Iterator<Item = &'a Var>,
    config: &Config,
) -> Result<()> {
    let names =
        resources.iter().rev().flat_map(|resource| resource.vars.iter().map(move |name| (name, resource)));
    let sources: HashMap<_, _> = names.collect();
    let value = |var: &'a Var| Ok((var.name.as_str(), var.value(sources.get(&var.name))?));
    let values = Values { by_name: vars.map(value).collect::<Result<_>>()?, written: Written::default() };
    if values.by_name.is_empty() {
        return Ok(());
    }
    for resource in resources {
        for spec in &config.vars {
            spec.apply(resource, Create::Nothing, &mut |field| values.fill(field))?;
        }
    }
    Ok(())
}

struct Values<'a> {
    by_name: HashMap<&'a str, Option<Node>>,
    written: Written,
}

impl Values<'_> {
    fn fill(&self, field: &mut Node) -> Result<()> {
        if let Some(entries) = field.entries_mut() {
            entries.iter_mut().try_for_each(|entry| self.fill_string(&mut entry.value))
        } else if let Some(other) = field.items().iter().find(|item| !item.is_string()) {
            Err(other.mismatch("a string, since vars are filled in here"))
        } else if let Some(items) = field.items_mut() {
            items.iter_mut().try_for_each(|item| self.fill_string(item))
        } else {
            self.fill_string(field)
        }
    }

    fn fill_string(&self, field: &mut Node) -> Result<()> {
        if field.is_string() {
            let whole = field.text().strip_prefix("$(").and_then(|rest| rest.strip_suffix(')'));
            let filled = match whole.map_or(Ok(None), |name| self.get(name, field))? {
                Some(value) => Node::new(value.data.clone(), &field.spot),
                None => Node::string(self.expand(field)?, &field.spot),
            };
            field.overwrite(filled);
            field.style = Style::Plain;
        }
        Ok(())
    }

    /// The value that `field` asks for.
    fn get(&self, name: &str, field: &Node) -> Result<Option<&Node>> {
        let Some(Some(value)) = self.by_name.get(name) else { return Ok(None) };
        self.written.add(value.text().len(), &field.spot)?;
        Ok(Some(value))
    }

    fn expand(&self, field: &Node) -> Result<String> {
        let (mut text, mut out) = (field.text(), String::new());
        while let Some((before, after)) = text.split_once('$') {
            out.push_str(before);
            text = match after.strip_prefix('(').and_then(|rest| rest.split_once(')')) {
                Some((name, rest)) => {
                    out.push_str(self.get(name, field)?.map_or(&format!("$({name})"), Node::text));
                    rest
                }
                None => {
                    out.push('$');
                    after.strip_prefix('$').unwrap_or(after)
                }
            };
        }
        Ok(out + text)
    }
}
