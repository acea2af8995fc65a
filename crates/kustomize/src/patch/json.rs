//! JSON patches as kustomize applies them, which is more lenient than RFC 6902: a missing field can be
//! replaced or tested for null, and a negative index counts from the end.

use crate::{
    directory::Directory,
    error::{Error, Result},
    files::File,
    limits, resource,
    yaml::{Entry, Node, pointer_keys},
};

#[derive(Default)]
pub(crate) struct JsonPatch(Vec<Node>);

impl JsonPatch {
    pub(super) fn read(file: &File, directory: &Directory) -> Result<Self> {
        let text = file.text()?;
        if file.bytes.starts_with(b"[") && serde_json::from_str::<serde_json::Value>(&text).is_err() {
            return Err(Error::invalid(
                &file.top.below(1),
                "a patch that starts with [ has to be strict JSON",
            ));
        }
        let list = &directory.settings(file)?;
        let misfit = list.items().iter().find(|operation| !operation.is_map());
        match misfit.or((!list.is_list() && !list.is_null()).then_some(list)) {
            Some(misfit) => Err(misfit.mismatch("a list of operations, each with an op and a path")),
            None => Ok(Self(list.items().to_vec())),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn apply(&self, object: &Node) -> Result<Node> {
        let mut object = object.through_json()?;
        self.0.iter().try_for_each(|operation| Operation(operation).apply(&mut object))?;
        Ok(object)
    }
}

struct Operation<'a>(&'a Node);

/// A field or item that may not exist yet.
struct Place<'a> {
    parent: &'a mut Node,
    key: String,
}

impl Operation<'_> {
    fn apply(&self, object: &mut Node) -> Result<()> {
        let null = || Node::null(&self.0.spot);
        let value = || {
            let value = self.0.get("value").map_or_else(|| Ok(null()), Node::through_json)?;
            value.check_size(self.0.text_of("path").matches('/').count()).map(|()| value)
        };
        let done = match self.0.text_of("op") {
            "add" => self.place(object, "path")?.add(value()?),
            "remove" => self.place(object, "path")?.remove().map(drop),
            "replace" => self.place(object, "path")?.replace(value()?),
            op @ ("move" | "copy") => {
                let mut from = self.place(object, "from")?;
                let value = if op == "move" {
                    from.remove()
                } else {
                    from.get().map(|found| found.cloned().unwrap_or_else(null))
                };
                let value = value.ok_or_else(|| self.missing("from"))?;
                resource::check_copy(&value)?;
                let done = self.place(object, "path")?.add(value);
                object.check_size(0)?;
                done
            }
            "test" => {
                let place = self.place(object, "path")?;
                let found = place.get().ok_or_else(|| self.missing("path"))?;
                if found.map(Node::to_json).transpose()?.unwrap_or_default() != value()?.to_json()? {
                    return Err(Error::invalid(
                        self.0,
                        format!("the test of {} failed", self.0.text_of("path")),
                    ));
                }
                Some(())
            }
            _ => return Err(Error::invalid(self.0, "op has to be add, remove, replace, move, copy or test")),
        };
        done.ok_or_else(|| self.missing("path"))
    }

    /// The place that the pointer in the operation's `field` names.
    fn place<'a>(&self, object: &'a mut Node, field: &str) -> Result<Place<'a>> {
        let pointer = self.0.text_of(field);
        if pointer.is_empty() && self.0.get(field).is_some() {
            return Err(Error::unsupported(self.0, "a JSON patch of a whole object"));
        }
        if pointer.matches('/').count() > limits::DEPTH {
            return Err(limits::too_deep(&self.0.spot));
        }
        let mut keys: Vec<_> = pointer_keys(pointer).collect();
        let key = keys.pop();
        let parent = keys.into_iter().try_fold(object, |parent, key| Place { parent, key }.into_child());
        let place =
            parent.filter(|parent| !parent.is_scalar()).zip(key).map(|(parent, key)| Place { parent, key });
        place.ok_or_else(|| self.missing(field))
    }

    fn missing(&self, field: &str) -> Error {
        let (op, pointer) = (self.0.text_of("op"), self.0.text_of(field));
        Error::invalid(self.0, format!("cannot {op}: the object has no place {pointer:?}"))
    }
}

impl<'a> Place<'a> {
    /// The key as one of `count` positions.
    fn index(&self, count: usize) -> Option<usize> {
        let index = self.key.parse::<isize>().ok()?;
        usize::try_from(index).ok().or_else(|| count.checked_add_signed(index)).filter(|index| *index < count)
    }

    fn into_child(self) -> Option<&'a mut Node> {
        match self.index(self.parent.items().len()) {
            Some(index) => self.parent.items_mut()?.get_mut(index),
            None => self.parent.get_mut(&self.key),
        }
    }

    /// `None` for an index that is out of range, and `Some(None)` for a field that is absent.
    fn get(&self) -> Option<Option<&Node>> {
        if self.parent.is_map() {
            return Some(self.parent.get(&self.key));
        }
        self.index(self.parent.items().len()).map(|index| self.parent.items().get(index))
    }

    fn add(&mut self, value: Node) -> Option<()> {
        if self.parent.is_map() {
            return self.replace(value);
        }
        let count = self.parent.items().len();
        let index = if self.key == "-" { count } else { self.index(count + 1)? };
        self.parent.items_mut().map(|items| items.insert(index, value))
    }

    fn replace(&mut self, value: Node) -> Option<()> {
        if self.parent.is_list() {
            let index = self.index(self.parent.items().len())?;
            *self.parent.items_mut()?.get_mut(index)? = value;
        } else if let Some(field) = self.parent.get_mut(&self.key) {
            *field = value;
        } else {
            self.parent.entries_mut()?.push(Entry { key: self.key.as_str().into(), quoted: true, value });
        }
        Some(())
    }

    fn remove(&mut self) -> Option<Node> {
        match self.index(self.parent.items().len()) {
            Some(index) => self.parent.items_mut().map(|items| items.remove(index)),
            None => self.parent.remove(&self.key),
        }
    }
}
