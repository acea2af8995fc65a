//! Finding the line of a field. Only errors need it, so the text is kept and parsed again on demand.

use std::{
    borrow::Cow,
    fmt,
    ops::Range,
    sync::{Arc, OnceLock},
};

use crate::{Origin, read::Outline};

/// What is known of the lines of generated text.
#[derive(Clone, Default)]
pub(crate) struct Lines {
    /// The line of the file that produced one.
    pub(crate) source: Option<PerLine<Option<usize>>>,
    /// The way by which it did.
    pub(crate) trail: Option<PerLine<String>>,
}

type PerLine<T> = Arc<dyn Fn(usize) -> T + Send + Sync>;

/// The text of one file.
pub(crate) struct Source {
    pub(crate) file: Origin,
    pub(crate) text: String,
    pub(crate) lines: Lines,
}

impl Source {
    pub(crate) fn origin_at(&self, line: usize) -> Origin {
        let line = self.lines.source.as_ref().map_or(Some(line), |map| map(line));
        line.map_or_else(|| self.file.clone(), |line| self.file.at_line(line))
    }
}

/// The part of a file that holds one document.
pub(crate) struct Excerpt {
    source: Arc<Source>,
    bytes: Range<usize>,
    lines_before: usize,
    outline: OnceLock<Outline>,
}

impl Excerpt {
    pub(crate) fn new(source: &Arc<Source>, bytes: Range<usize>, lines_before: usize) -> Arc<Self> {
        Arc::new(Self { source: Arc::clone(source), bytes, lines_before, outline: OnceLock::new() })
    }

    /// The same lines of the same file, spelt another way.
    pub(crate) fn with_text(&self, text: String) -> Arc<Self> {
        let (bytes, Source { file, lines, .. }) = (0..text.len(), &*self.source);
        Self::new(
            &Arc::new(Source { file: file.clone(), text, lines: lines.clone() }),
            bytes,
            self.lines_before,
        )
    }

    pub(crate) fn text(&self) -> &str {
        self.source.text.get(self.bytes.clone()).unwrap_or_default()
    }

    /// The origin of a line, counted from 1 at the start of the excerpt.
    pub(crate) fn origin_at(&self, line: usize) -> Origin {
        self.source.origin_at(self.lines_before + line)
    }

    /// The same with its trail, which takes time to find, and so only for a fault.
    pub(crate) fn traced_origin_at(&self, line: usize) -> Origin {
        let trail = self.source.lines.trail.as_ref().map(|trail| trail(self.lines_before + line));
        self.origin_at(line).with_trail(trail.unwrap_or_default())
    }
}

/// What a [`Locator`] asks for the line of a field.
#[derive(Clone)]
enum Finder {
    Nothing,
    Text(Arc<Excerpt>),
    Callback(Arc<FindField>),
}

type FindField = dyn Fn(&str) -> (Origin, bool) + Send + Sync;

/// Knows where a value begins, and where each of its fields was written. Cheap to clone.
#[derive(Clone)]
pub struct Locator {
    origin: Origin,
    finder: Finder,
    /// The JSON pointer of the value within what the finder knows.
    root: Box<str>,
}

impl Locator {
    pub(crate) fn in_excerpt(excerpt: &Arc<Excerpt>, line: usize) -> Self {
        Self { finder: Finder::Text(Arc::clone(excerpt)), ..excerpt.origin_at(line).into() }
    }

    /// For a value that another reader made. Given a JSON pointer, `find` answers with the origin of that
    /// field and `true`, or with that of the nearest thing around it and `false`.
    pub fn from_fn(origin: Origin, find: impl Fn(&str) -> (Origin, bool) + Send + Sync + 'static) -> Self {
        Self { finder: Finder::Callback(Arc::new(find)), ..origin.into() }
    }

    /// Where the value begins.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// Where the field at a JSON pointer was written, or else the nearest thing around it.
    pub fn origin_of(&self, pointer: &str) -> Origin {
        self.search(pointer).0
    }

    /// Where exactly the field at a JSON pointer was written.
    pub(crate) fn find(&self, pointer: &str) -> Option<Origin> {
        let (origin, exact) = self.search(pointer);
        exact.then_some(origin)
    }

    /// The locators of the first `count` entries of the `items` field, found in one shallow pass.
    pub(crate) fn items(&self, count: usize) -> Vec<Self> {
        // A List within a List uses the kept outline, or else each would parse the whole text again.
        let shallow = match (&self.finder, &*self.root) {
            (Finder::Text(excerpt), "") => Some((excerpt, Outline::of(excerpt.text(), 2))),
            _ => None,
        };
        let item = |index| {
            let pointer = format!("/items/{index}");
            let origin = match &shallow {
                Some((excerpt, outline)) => excerpt.origin_at(outline.line_of(&pointer).0),
                None => self.origin_of(&pointer),
            };
            Self { origin, finder: self.finder.clone(), root: format!("{}{pointer}", self.root).into() }
        };
        (0..count).map(item).collect()
    }

    fn search(&self, pointer: &str) -> (Origin, bool) {
        if pointer.is_empty() {
            return (self.origin.clone(), true);
        }
        let pointer = format!("{}{pointer}", self.root);
        match &self.finder {
            Finder::Nothing => (self.origin.clone(), false),
            Finder::Callback(find) => find(&pointer),
            Finder::Text(excerpt) => {
                let outline = excerpt.outline.get_or_init(|| Outline::of(excerpt.text(), usize::MAX));
                let (line, exact) = outline.line_of(&pointer);
                (excerpt.traced_origin_at(line), exact)
            }
        }
    }
}

/// For a value that has no text: every field is at the origin.
impl From<Origin> for Locator {
    fn from(origin: Origin) -> Self {
        Self { origin, finder: Finder::Nothing, root: Box::default() }
    }
}

/// Leaves the text out, since it may be a Secret's.
impl fmt::Debug for Locator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.origin, f)
    }
}

/// Escapes a key for use in a JSON pointer.
pub fn pointer_token(key: &str) -> Cow<'_, str> {
    if key.contains(['~', '/']) { key.replace('~', "~0").replace('/', "~1").into() } else { key.into() }
}
