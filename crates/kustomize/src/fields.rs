//! Reading settings the way Go's JSON decoder does: names in any letter case, null as absent.

use crate::{
    directory::Directory,
    error::{Error, ErrorKind, Result},
    files::File,
    resource::Resource,
    yaml::{self, Entry, Node, Spot, Tag},
};

/// More unknown fields than this are no slip.
const MOST_SKIPPED: usize = 100;

/// A string with the place where it was written.
#[derive(Clone)]
pub(crate) struct Text {
    pub(crate) value: String,
    pub(crate) spot: Spot,
}

impl Text {
    pub(crate) fn empty(spot: &Spot) -> Self {
        Self { value: String::new(), spot: spot.clone() }
    }

    pub(crate) fn trimmed(self) -> Self {
        let blank_lines = self.value.chars().take_while(|c| c.is_whitespace()).filter(|c| *c == '\n').count();
        Self { value: self.value.trim().to_owned(), spot: self.spot.below(blank_lines) }
    }

    /// The text as a file, whose lines count from where it is written.
    pub(crate) fn into_file(self) -> File {
        File::new(self.value.into_bytes(), self.spot.above(1))
    }

    /// The objects of an entry that may be written inline. `None` if it has to be a path.
    pub(crate) fn inline_objects(&self, directory: &Directory) -> Result<Option<Vec<Resource>>> {
        match yaml::documents(&self.value, &self.spot.above(1)).and_then(Resource::from_documents) {
            Ok(objects) => {
                directory.count(objects.iter().map(|object| object.weight).sum(), &self.spot)?;
                Ok(Some(objects))
            }
            Err(error) if self.value.trim_end().contains('\n') || self.value.starts_with('{') => Err(error),
            Err(_) => Ok(None),
        }
    }
}

/// The fields of a map that have not been read yet.
pub(crate) struct Fields<'a> {
    pub(crate) spot: &'a Spot,
    unread: Vec<&'a Entry>,
    is_lenient: bool,
    /// Whether a whole number or a boolean passes for its text.
    pub(crate) converts: bool,
}

impl<'a> Fields<'a> {
    /// Reads the map `node` with `read`, which has to take every field.
    pub(crate) fn read<T>(node: &'a Node, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        Self::read_as(node, false, read)
    }

    /// Reads as kustomize does outside a kustomization, where it skips unknown fields. What is still wrong
    /// is left to the program to judge.
    pub(crate) fn read_leniently<T>(node: &'a Node, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        Self::read_as(node, true, read).map_err(Error::deferred)
    }

    fn read_as<T>(node: &'a Node, is_lenient: bool, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if !node.is_map() && !node.is_null() {
            return Err(node.mismatch("a map"));
        }
        let mut fields =
            Self { spot: &node.spot, unread: node.entries().iter().collect(), is_lenient, converts: false };
        let value = read(&mut fields)?;
        // Go could take these for fields that were read: it also folds some letters beyond ASCII.
        let is_doubtful = |entry: &Entry| {
            !entry.key.is_ascii()
                || node.entries().iter().filter(|other| other.key.eq_ignore_ascii_case(&entry.key)).count()
                    > 1
        };
        match fields
            .unread
            .iter()
            .find(|entry| !is_lenient || fields.unread.len() > MOST_SKIPPED || is_doubtful(entry))
        {
            Some(entry) => {
                let message = format!(
                    "the field {} is misspelt, misplaced, repeated or newer than kustomize 5.8",
                    entry.key
                );
                Err(Error::new(ErrorKind::Unsupported, &entry.value, message))
            }
            None => Ok(value),
        }
    }

    /// Takes a field. One that is also there in another letter case stays unread, and is reported.
    pub(crate) fn take(&mut self, name: &str) -> Option<&'a Node> {
        let position = self.unread.iter().position(|entry| entry.key.eq_ignore_ascii_case(name))?;
        Some(&self.unread.remove(position).value).filter(|value| !value.is_null())
    }

    /// Whether a field is there and not null. A null one is taken.
    pub(crate) fn has(&mut self, name: &str) -> bool {
        let is_set = |entry: &&Entry| entry.key.eq_ignore_ascii_case(name) && !entry.value.is_null();
        self.unread.iter().any(is_set) || self.take(name).is_some()
    }

    pub(crate) fn string(&mut self, name: &str) -> Result<String> {
        Ok(self.text(name)?.map(|text| text.value).unwrap_or_default())
    }

    /// A string that is not empty.
    pub(crate) fn text(&mut self, name: &str) -> Result<Option<Text>> {
        Ok(self.take(name).map(|node| self.text_of(node)).transpose()?.filter(|text| !text.value.is_empty()))
    }

    pub(crate) fn flag(&mut self, name: &str) -> Result<bool> {
        let read = |node: &Node| {
            node.to_json()?.as_bool().ok_or_else(|| node.mismatch("true or false without quotes"))
        };
        self.take(name).map_or(Ok(false), read)
    }

    pub(crate) fn integer(&mut self, name: &str) -> Result<i64> {
        let read = |node: &Node| {
            node.to_json()?.as_i64().ok_or_else(|| node.mismatch("a whole number without quotes"))
        };
        self.take(name).map_or(Ok(0), read)
    }

    pub(crate) fn texts(&mut self, name: &str) -> Result<Vec<Text>> {
        self.items(name)?.iter().map(|node| self.text_of(node)).collect()
    }

    pub(crate) fn strings(&mut self, name: &str) -> Result<Vec<String>> {
        Ok(self.texts(name)?.into_iter().map(|text| text.value).collect())
    }

    /// A map of strings, in the order of its keys.
    pub(crate) fn pairs(&mut self, name: &str) -> Result<Vec<Entry>> {
        let Some(node) = self.take(name) else { return Ok(Vec::new()) };
        if !node.is_map() {
            return Err(node.mismatch("a map"));
        }
        let pair = |entry: &Entry| {
            Ok(Entry::new(
                entry.key.clone(),
                Node::string(self.text_of(&entry.value)?.value, &entry.value.spot),
            ))
        };
        let mut pairs = node.entries().iter().map(pair).collect::<Result<Vec<_>>>()?;
        pairs.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(pairs)
    }

    pub(crate) fn nested<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        self.take(name).map(|node| Self::read_as(node, self.is_lenient, read)).transpose()
    }

    pub(crate) fn list<T>(
        &mut self,
        name: &str,
        mut read: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.items(name)?.iter().map(|node| Self::read_as(node, self.is_lenient, &mut read)).collect()
    }

    fn items(&mut self, name: &str) -> Result<&'a [Node]> {
        match self.take(name) {
            Some(node) if !node.is_list() => Err(node.mismatch("a list")),
            node => Ok(node.map_or(&[], Node::items)),
        }
    }

    fn text_of(&self, node: &Node) -> Result<Text> {
        let value = match node.tag() {
            Some(Tag::Null) => "",
            Some(Tag::Str) => node.text(),
            Some(Tag::Int | Tag::Bool) if self.converts => &node.to_json()?.to_string(),
            Some(_) => {
                return Err(Error::invalid(
                    node,
                    format!("expected a string, found {}; put it in quotes", node.shape()),
                ));
            }
            None => return Err(node.mismatch("a string")),
        };
        node.check_controls()?;
        Ok(Text { value: value.to_owned(), spot: node.spot.clone() })
    }
}
