//! Paths such as `spec/containers[]/image`, which tell a transformer where to work.

use std::sync::Arc;

use crate::{
    error::{Error, Result},
    fields::Fields,
    id::Types,
    limits,
    resource::Resource,
    yaml::{Node, Spot},
};

/// A field of some types of object.
#[derive(Clone)]
pub(crate) struct FieldSpec {
    pub(crate) types: Types,
    pub(crate) path: String,
    pub(crate) create: bool,
    steps: Vec<String>,
    is_odd: bool,
}

/// What to put where a field is missing and its spec says `create`.
#[derive(Clone, Copy)]
pub(crate) enum Create<'a> {
    Nothing,
    Scalar(&'a Spot),
    Map(&'a Spot),
}

pub(crate) type Visitor<'a> = &'a mut dyn FnMut(&mut Node) -> Result<()>;

impl FieldSpec {
    pub(crate) fn new(types: Types, path: &str, create: bool) -> Self {
        let steps = split_path(path, '/');
        Self { types, path: path.to_owned(), create, is_odd: steps.iter().any(|step| is_odd(step)), steps }
    }

    pub(crate) fn read(fields: &mut Fields) -> Result<Arc<Self>> {
        let spec = Self::new(Types::read(fields)?, &fields.string("path")?, fields.flag("create")?);
        if spec.steps.len() > limits::DEPTH {
            return Err(limits::too_deep(fields.spot));
        }
        Ok(Arc::new(spec))
    }

    /// Calls `visit` on each such field of `resource`, if it has one of the types.
    pub(crate) fn apply(&self, resource: &mut Resource, create: Create, visit: Visitor) -> Result<()> {
        if self.types.admit(resource.gvk()) { self.walk(&mut resource.node, create, visit) } else { Ok(()) }
    }

    /// Calls `visit` on each such field of an object of any type.
    pub(crate) fn walk(&self, node: &mut Node, create: Create, visit: Visitor) -> Result<()> {
        let mut has_linked_edit = false;
        self.descend(node, &self.steps, if self.create { create } else { Create::Nothing }, &mut |field| {
            visit(field)?;
            has_linked_edit |= field.has_linked_edit();
            Ok(())
        })?;
        if has_linked_edit {
            node.spread_linked_edits();
        }
        Ok(())
    }

    fn descend(&self, node: &mut Node, steps: &[String], create: Create, visit: Visitor) -> Result<()> {
        let Some((step, rest)) = steps.split_first() else { return visit(node) };
        if let Some(items) = node.items_mut() {
            return items.iter_mut().try_for_each(|item| self.descend(item, steps, create, visit));
        }
        if node.is_scalar() && !node.is_null() {
            return Err(node.mismatch(&format!("a map or list on the way to {}", self.path)));
        }
        if self.is_odd && !node.is_null() && is_odd(step) {
            return Err(Error::unsupported(&*node, format_args!("following the field path {:?}", self.path)));
        }
        let (name, is_list) = step.strip_suffix("[]").map_or((step.as_str(), false), |name| (name, true));
        let field = match create {
            Create::Scalar(spot) | Create::Map(spot) if !is_list => {
                let is_leaf = rest.is_empty() && matches!(create, Create::Scalar(_));
                let make = || if is_leaf { Node::untyped("", spot) } else { Node::map(Vec::new(), spot) };
                let Some(field) = node.get_or_insert(name, make) else { return Ok(()) };
                if field.is_null() {
                    *field = if is_leaf { Node::string(field.text(), spot) } else { make() };
                }
                field
            }
            _ => {
                let Some(field) = node.get_mut(name) else { return Ok(()) };
                if is_list && field.is_null() {
                    *field = Node::list(Vec::new(), &field.spot);
                }
                field
            }
        };
        self.descend(field, rest, create, visit)
    }
}

/// Whether kustomize takes a step for something other than the name of a field.
fn is_odd(step: &str) -> bool {
    let name = step.strip_suffix("[]").unwrap_or(step);
    matches!(name, "" | "-" | "*")
        || name.starts_with('[')
        || name.parse::<i64>().is_ok()
        || name.trim() != name
}

/// Splits at each `separator` that has no backslash before it. One at the start is dropped.
pub(crate) fn split_path(path: &str, separator: char) -> Vec<String> {
    let mut steps: Vec<String> = Vec::new();
    for part in path.strip_prefix(separator).unwrap_or(path).split(separator) {
        match steps.last_mut() {
            Some(last) if last.ends_with('\\') => {
                last.pop();
                last.extend([separator].into_iter().chain(part.chars()));
            }
            _ => steps.push(part.to_owned()),
        }
    }
    steps
}

pub(crate) type FieldSpecs = Vec<Arc<FieldSpec>>;

/// Adds each of `more`, unless a spec with its path, for types that it admits, is there already.
pub(crate) fn merge(specs: &mut FieldSpecs, more: &[Arc<FieldSpec>], spot: &Spot) -> Result<()> {
    for new in more {
        match specs.iter().find(|old| new.types.admit(old.types.gvk()) && old.path == new.path) {
            None => specs.push(Arc::clone(new)),
            Some(old) if old.create == new.create => {}
            Some(_) => {
                return Err(Error::invalid(
                    spot,
                    format!("two field specs for {} differ in create", new.path),
                ));
            }
        }
    }
    Ok(())
}
