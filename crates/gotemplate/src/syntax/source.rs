//! The text of a template, and places in it.

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use bstr::ByteSlice;

use crate::{Meter, Result};

/// A range of bytes in a [`Source`].
#[derive(Clone, Copy, Default)]
pub(crate) struct Span {
    pub(crate) start: u32,
    pub(crate) end: u32,
}

impl Span {
    /// A source is short enough for these to fit.
    pub(crate) fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    pub(crate) fn is_empty(self) -> bool {
        self.start == self.end
    }
}

pub(crate) struct Source {
    /// None for a text that came from a value.
    pub(crate) file: Option<Box<str>>,
    pub(super) text: Box<[u8]>,
    line_ends: OnceLock<Vec<u32>>,
}

impl Source {
    pub(super) fn new(file: Option<&str>, text: &[u8]) -> Result<Arc<Self>> {
        Meter::default().fit(text.len())?;
        Ok(Arc::new(Self { file: file.map(Box::from), text: text.into(), line_ends: OnceLock::new() }))
    }

    pub(crate) fn get(&self, span: Span) -> &[u8] {
        self.text.get(span.start as usize..span.end as usize).unwrap_or_default()
    }

    pub(crate) fn place(self: &Arc<Self>, offset: u32) -> Place {
        Place { source: Arc::clone(self), line: self.line_ends().partition_point(|end| *end < offset) + 1 }
    }

    fn line_ends(&self) -> &[u32] {
        self.line_ends.get_or_init(|| memchr::memchr_iter(b'\n', &self.text).map(|end| end as u32).collect())
    }
}

/// A line of a template's file.
#[derive(Clone)]
pub struct Place {
    source: Arc<Source>,
    line: usize,
}

impl Place {
    /// The name under which the file was parsed.
    pub fn file(&self) -> &str {
        self.source.file.as_deref().unwrap_or_default()
    }

    /// The line, counted from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// What stands on the line, and then on each line above it.
    pub fn lines_upwards(&self) -> impl Iterator<Item = &[u8]> {
        let Source { text, .. } = &*self.source;
        let end = self.source.line_ends().get(self.line - 1).map_or(text.len(), |end| *end as usize);
        text.get(..end).unwrap_or_default().rsplit_str("\n")
    }

    pub(crate) fn below(self, lines: usize) -> Self {
        Self { line: self.line + lines, ..self }
    }

    pub(crate) fn is_in_file(&self) -> bool {
        self.source.file.is_some()
    }

    pub(crate) fn spells(&self, name: &[u8]) -> bool {
        self.is_in_file() && self.lines_upwards().next().is_some_and(|line| line.contains_str(name))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file(), self.line)
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
