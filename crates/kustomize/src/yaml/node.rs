//! A tree whose every value knows where it was written. Clones share what neither has changed.

use std::sync::Arc;

use moorline_manifest::Origin;

use super::{
    Link,
    scalar::{self, Tag},
};
use crate::{
    error::{Error, Result},
    limits,
};

/// A file and line, in half the size of an [`Origin`].
#[derive(Clone, Debug)]
pub(crate) struct Spot {
    file: Arc<Origin>,
    /// Counted from 1; 0 is the whole file.
    line: usize,
}

impl Spot {
    pub(crate) fn file(name: &str) -> Self {
        Self { file: Arc::new(Origin::new(name)), line: 0 }
    }

    pub(crate) fn below(&self, lines: usize) -> Self {
        Self { file: Arc::clone(&self.file), line: self.line + lines }
    }

    pub(crate) fn above(&self, lines: usize) -> Self {
        Self { file: Arc::clone(&self.file), line: self.line.saturating_sub(lines) }
    }
}

impl From<&Origin> for Spot {
    fn from(origin: &Origin) -> Self {
        Self::file(origin.file()).below(origin.line().unwrap_or_default())
    }
}

impl From<&Spot> for Origin {
    fn from(spot: &Spot) -> Self {
        match spot.line {
            0 => Origin::clone(&spot.file),
            line => spot.file.at_line(line),
        }
    }
}

impl From<&Node> for Origin {
    fn from(node: &Node) -> Self {
        (&node.spot).into()
    }
}

/// How a value is written, as far as that can change what it means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Style {
    Plain,
    Quoted,
    Literal,
    Folded,
    /// A map in braces, or a list in brackets.
    Flow,
}

#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) data: Data,
    pub(crate) style: Style,
    pub(crate) spot: Spot,
    pub(crate) link: Option<Link>,
}

#[derive(Clone)]
pub(crate) enum Data {
    Scalar(Arc<str>, Tag),
    /// May hold a key twice: that is an error only if the map is ever printed.
    Map(Arc<Vec<Entry>>),
    List(Arc<Vec<Node>>),
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) key: Arc<str>,
    /// Whether the key is a string whatever it looks like.
    pub(crate) quoted: bool,
    pub(crate) value: Node,
}

impl Entry {
    pub(crate) fn new(key: impl Into<Arc<str>>, value: Node) -> Self {
        Self { key: key.into(), quoted: false, value }
    }
}

impl Node {
    pub(crate) fn new(data: Data, spot: &Spot) -> Self {
        Self { data, style: Style::Plain, spot: spot.clone(), link: None }
    }

    pub(crate) fn scalar(text: impl Into<Arc<str>>, tag: Tag, spot: &Spot) -> Self {
        Self::new(Data::Scalar(text.into(), tag), spot)
    }

    pub(crate) fn string(text: impl Into<Arc<str>>, spot: &Spot) -> Self {
        Self::scalar(text, Tag::Str, spot)
    }

    /// A scalar whose type follows from its text, unless it lands in quotes.
    pub(crate) fn untyped(text: impl Into<Arc<str>>, spot: &Spot) -> Self {
        Self::scalar(text, Tag::Untyped, spot)
    }

    pub(crate) fn null(spot: &Spot) -> Self {
        Self::scalar("null", Tag::Null, spot)
    }

    pub(crate) fn map(entries: Vec<Entry>, spot: &Spot) -> Self {
        Self::new(Data::Map(Arc::new(entries)), spot)
    }

    pub(crate) fn list(items: Vec<Node>, spot: &Spot) -> Self {
        Self::new(Data::List(Arc::new(items)), spot)
    }

    pub(crate) fn tag(&self) -> Option<Tag> {
        match self.data {
            Data::Scalar(_, tag) => Some(tag),
            _ => None,
        }
    }

    pub(crate) fn is_null(&self) -> bool {
        self.tag() == Some(Tag::Null)
    }

    pub(crate) fn is_string(&self) -> bool {
        matches!(self.tag(), Some(Tag::Str | Tag::Untyped))
    }

    pub(crate) fn is_scalar(&self) -> bool {
        self.tag().is_some()
    }

    pub(crate) fn is_map(&self) -> bool {
        matches!(self.data, Data::Map(_))
    }

    pub(crate) fn is_list(&self) -> bool {
        matches!(self.data, Data::List(_))
    }

    /// Null, or a map or list with nothing in it.
    pub(crate) fn is_empty(&self) -> bool {
        self.is_null() || (!self.is_scalar() && self.entries().is_empty() && self.items().is_empty())
    }

    /// What a message calls this value.
    pub(crate) fn shape(&self) -> &'static str {
        match self.data {
            Data::Map(_) => "a map",
            Data::List(_) => "a list",
            Data::Scalar(_, Tag::Null) => "null",
            Data::Scalar(_, Tag::Bool) => "a boolean",
            Data::Scalar(_, Tag::Int | Tag::Float) => "a number",
            Data::Scalar(..) => "a string",
        }
    }

    pub(crate) fn mismatch(&self, expected: &str) -> Error {
        Error::invalid(self, format!("expected {expected}, found {}", self.shape()))
    }

    /// The text of a scalar as written; empty for a map or list.
    pub(crate) fn text(&self) -> &str {
        match &self.data {
            Data::Scalar(text, _) => text,
            _ => "",
        }
    }

    /// The text of a field; empty if it is absent or null.
    pub(crate) fn text_of(&self, key: &str) -> &str {
        self.get(key).filter(|value| !value.is_null()).map_or("", Node::text)
    }

    pub(crate) fn entries(&self) -> &[Entry] {
        match &self.data {
            Data::Map(entries) => entries,
            _ => &[],
        }
    }

    pub(crate) fn entries_mut(&mut self) -> Option<&mut Vec<Entry>> {
        match &mut self.data {
            Data::Map(entries) => Some(Arc::make_mut(entries)),
            _ => None,
        }
    }

    pub(crate) fn items(&self) -> &[Node] {
        match &self.data {
            Data::List(items) => items,
            _ => &[],
        }
    }

    pub(crate) fn items_mut(&mut self) -> Option<&mut Vec<Node>> {
        match &mut self.data {
            Data::List(items) => Some(Arc::make_mut(items)),
            _ => None,
        }
    }

    fn position(&self, key: &str) -> Option<usize> {
        self.entries().iter().position(|entry| &*entry.key == key)
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Node> {
        self.entries().iter().find(|entry| &*entry.key == key).map(|entry| &entry.value)
    }

    pub(crate) fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        let position = self.position(key)?;
        self.entries_mut()?.get_mut(position).map(|entry| &mut entry.value)
    }

    /// The field, made first if it is absent. `None` if this is not a map.
    pub(crate) fn get_or_insert(&mut self, key: &str, make: impl FnOnce() -> Node) -> Option<&mut Node> {
        if self.position(key).is_none() {
            self.entries_mut()?.push(Entry::new(key, make()));
        }
        self.get_mut(key)
    }

    pub(crate) fn remove(&mut self, key: &str) -> Option<Node> {
        let position = self.position(key)?;
        Some(self.entries_mut()?.remove(position).value)
    }

    /// Sets a field of a map. An existing field keeps its style.
    pub(crate) fn set(&mut self, key: &str, value: Node) {
        if let Some(field) = self.get_mut(key) {
            field.overwrite(value);
        } else if let Some(entries) = self.entries_mut() {
            entries.push(Entry::new(key, value.quoted_if_ambiguous()));
        }
    }

    /// Takes on another value, in the present style.
    pub(crate) fn overwrite(&mut self, value: Node) {
        *self = Node { style: self.style, link: self.link.map(Link::edited), ..value };
    }

    /// Like [`Self::overwrite`], where only a scalar may be replaced.
    pub(crate) fn overwrite_scalar(&mut self, value: Node) -> Result<()> {
        if !self.is_scalar() {
            return Err(self.mismatch("a single value"));
        }
        self.overwrite(value);
        Ok(())
    }

    pub(crate) fn quoted_if_ambiguous(mut self) -> Self {
        if self.is_string() && self.style == Style::Plain && scalar::is_ambiguous(self.text()) {
            self.style = Style::Quoted;
        }
        self
    }

    /// Where the value at a JSON pointer was written and `true`, or else the nearest thing around it.
    pub(crate) fn locate(&self, pointer: &str) -> (Origin, bool) {
        let mut node = self;
        for key in pointer_keys(pointer) {
            match node.get(&key).or_else(|| node.items().get(key.parse::<usize>().ok()?)) {
                Some(child) => node = child,
                None => return (node.into(), false),
            }
        }
        (node.into(), true)
    }

    /// Whether a map at any depth has this key.
    pub(crate) fn has_key_within(&self, key: &str) -> bool {
        self.entries().iter().any(|entry| &*entry.key == key || entry.value.has_key_within(key))
            || self.items().iter().any(|item| item.has_key_within(key))
    }

    /// Roughly the bytes that this takes as JSON in memory, without what is inside it.
    pub(super) fn own_weight(&self) -> usize {
        if self.is_map() { 640 } else { 64 + self.text().len() }
    }

    /// The weight with all that is inside. It stops counting just past the limit of a build.
    pub(crate) fn weight(&self) -> usize {
        self.weight_within(limits::WEIGHT, 0).unwrap_or(limits::WEIGHT + 1)
    }

    /// The weight with all that is inside, unless that is past `most` or nested too deeply from `level` on.
    fn weight_within(&self, most: usize, level: usize) -> Option<usize> {
        let mut weight = self.own_weight();
        for entry in self.entries() {
            weight += entry.key.len() + entry.value.weight_within(most.checked_sub(weight)?, level + 1)?;
        }
        for item in self.items() {
            weight += item.weight_within(most.checked_sub(weight)?, level + 1)?;
        }
        (weight <= most && level <= limits::DEPTH).then_some(weight)
    }

    /// Refuses a tree that copies have grown past the limits, given that it lies `level` levels deep.
    pub(crate) fn check_size(&self, level: usize) -> Result<()> {
        let (size, depth) = (limits::BYTES >> 20, limits::DEPTH);
        let refusal = || {
            Error::limit(
                self,
                format!("this grows past the limit of {size} MiB or {depth} levels; copy less"),
            )
        };
        self.weight_within(limits::BYTES, level).map(drop).ok_or_else(refusal)
    }
}

/// The keys that a JSON pointer goes through.
pub(crate) fn pointer_keys(pointer: &str) -> impl Iterator<Item = String> {
    pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~"))
}
