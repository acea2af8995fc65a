//! From the parser's events to values: scalars, anchors, merges, repeated keys and limits.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use granit_parser::{ErrorKind, Event, Options, Parser, ScalarStyle, ScanError, StrInput, Tag};
use serde_json::{Map, Value, map::Entry};

use super::{Dialect, Document, MAX_DEPTH, Reader};
use crate::{Findings, Locator, Problem, locator::Excerpt};

pub(super) type Events<'a> = Parser<'a, StrInput<'a>>;

pub(super) fn events<'a>(text: &'a str, dialect: &dyn Dialect) -> Events<'a> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    options.block_scalar_eof_without_line_feed = !dialect.ends_last_line();
    options.block_scalar_indent_at_least_one = true;
    Parser::new_from_str_with_options(text, options)
}

/// The memory that the copies made for anchors and aliases of one file may take.
pub(super) struct AliasBudget(AtomicUsize);

impl AliasBudget {
    pub(super) fn for_file(size: usize) -> Self {
        Self(AtomicUsize::new(size.saturating_mul(32).clamp(32 << 20, 1 << 30)))
    }

    fn spend(&self, bytes: usize) -> bool {
        self.0.try_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(bytes)).is_ok()
    }
}

/// An anchored value, with roughly the memory that a copy takes, and how deeply it nests.
struct Anchor {
    value: Value,
    bytes: usize,
    height: usize,
}

fn measure(value: &Value) -> (usize, usize) {
    const MAP_NODE_BYTES: usize = 640;
    let add = |(bytes, height): (usize, usize), child| {
        let (child_bytes, child_height) = measure(child);
        (bytes + child_bytes, height.max(child_height + 1))
    };
    match value {
        Value::Array(items) => items.iter().fold((size_of::<Value>(), 1), add),
        Value::Object(fields) => {
            fields.values().fold((MAP_NODE_BYTES + fields.keys().map(String::len).sum::<usize>(), 1), add)
        }
        scalar => (size_of::<Value>() + scalar.as_str().map_or(0, str::len), 0),
    }
}

pub(super) fn read(reader: &Reader, excerpt: &Arc<Excerpt>, budget: &AliasBudget) -> Findings<Document> {
    let mut builder = Builder {
        reader,
        excerpt,
        budget,
        events: events(excerpt.text(), reader.dialect),
        line: 1,
        anchors: BTreeMap::new(),
        found: Findings::default(),
    };
    if let Err(error) = builder.stream() {
        builder.found.errors.push(error);
    }
    builder.found
}

struct Builder<'a> {
    reader: &'a Reader,
    excerpt: &'a Arc<Excerpt>,
    budget: &'a AliasBudget,
    events: Events<'a>,
    /// The line of the latest event.
    line: usize,
    anchors: BTreeMap<usize, Anchor>,
    found: Findings<Document>,
}

impl<'a> Builder<'a> {
    fn stream(&mut self) -> Result<(), Problem> {
        loop {
            match self.next()? {
                Event::StreamEnd { .. } => return Ok(()),
                event if event.is_node() => {
                    let locator = Locator::in_excerpt(self.excerpt, self.line);
                    let value = self.node(event, 0)?;
                    if !value.is_null() {
                        self.found.items.push(Document { value, locator });
                    }
                }
                _ => {}
            }
        }
    }

    fn next(&mut self) -> Result<Event<'a>, Problem> {
        match self.events.next() {
            Some(Ok((event, span))) => {
                self.line = span.start.line();
                Ok(event)
            }
            Some(Err(error)) => Err(self.syntax_error(&error)),
            None => Err(self.problem("invalid YAML: the text ends too early")),
        }
    }

    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<Value, Problem> {
        let (value, anchor) = match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                (self.scalar(value, style, tag.as_deref())?, anchor_id)
            }
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id, depth),
            _ if depth >= MAX_DEPTH => return Err(self.problem(TooDeep)),
            Event::SequenceStart { anchor_id, .. } => (self.sequence(depth + 1)?, anchor_id),
            Event::MappingStart { anchor_id, .. } => (self.mapping(depth + 1)?, anchor_id),
            _ => return Err(self.problem("invalid YAML: expected a value")),
        };
        if anchor != 0 {
            let (bytes, height) = measure(&value);
            self.spend(bytes)?;
            self.anchors.insert(anchor, Anchor { value: value.clone(), bytes, height });
        }
        Ok(value)
    }

    fn scalar(&self, text: Cow<'_, str>, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, Problem> {
        let dialect = self.reader.dialect;
        let value = match tag {
            Some(tag) => match tag.suffix_in_namespace("tag:yaml.org,2002:") {
                Some(name) => dialect.tagged(&format!("!!{name}"), &text),
                None => dialect.tagged(&tag.original(), &text),
            },
            None if matches!(style, ScalarStyle::Plain { .. }) => dialect.plain(&text),
            None => Ok(text.into_owned().into()),
        };
        value.map_err(|message| self.problem(message))
    }

    fn alias(&self, id: usize, depth: usize) -> Result<Value, Problem> {
        let anchor =
            self.anchors.get(&id).ok_or_else(|| self.problem("an alias stands inside its own anchor"))?;
        if depth + anchor.height > MAX_DEPTH {
            return Err(self.problem(TooDeep));
        }
        self.spend(anchor.bytes)?;
        Ok(anchor.value.clone())
    }

    fn spend(&self, bytes: usize) -> Result<(), Problem> {
        let message = "aliases expand past the limit of 32 MiB, or 32 times the size of the file";
        if self.budget.spend(bytes) { Ok(()) } else { Err(self.problem(message)) }
    }

    fn sequence(&mut self, depth: usize) -> Result<Value, Problem> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } => break,
                event => items.push(self.node(event, depth)?),
            }
        }
        items.shrink_to_fit();
        Ok(items.into())
    }

    fn mapping(&mut self, depth: usize) -> Result<Value, Problem> {
        let mut fields = Map::new();
        // To set one of these again is what a merge is for, and no mistake.
        let mut merged = BTreeSet::new();
        loop {
            let key = match self.next()? {
                Event::MappingEnd { .. } => return Ok(fields.into()),
                event if is_merge_key(&event) => None,
                event => Some(self.key(event, depth)?),
            };
            let line = self.line;
            let event = self.next()?;
            let value = self.node(event, depth)?;
            match key.map(|key| fields.entry(key)) {
                Some(Entry::Vacant(entry)) => drop(entry.insert(value)),
                Some(Entry::Occupied(mut entry)) => {
                    if !merged.remove(entry.key()) && *entry.get() != value {
                        self.repeated_key(entry.key(), line);
                    }
                    entry.insert(value);
                }
                None => {
                    for (key, value) in self.merge_sources(value, line)? {
                        if self.reader.dialect.merge_overrides() || !fields.contains_key(&key) {
                            merged.insert(key.clone());
                            fields.insert(key, value);
                        }
                    }
                }
            }
        }
    }

    fn key(&mut self, event: Event<'a>, depth: usize) -> Result<String, Problem> {
        if let Event::Scalar { value, style: ScalarStyle::Plain { .. }, anchor_id: 0, tag: None, .. } = &event
        {
            return self.reader.dialect.key(value).map_err(|message| self.problem(message));
        }
        match self.node(event, depth)? {
            Value::String(key) => Ok(key),
            key @ (Value::Bool(_) | Value::Number(_)) => Ok(key.to_string()),
            _ => {
                Err(self.problem("a key must be a string; is this a template whose {{ }} was not rendered?"))
            }
        }
    }

    /// The fields that `<<` brings in. Of several maps, the first wins.
    fn merge_sources(&self, value: Value, line: usize) -> Result<Map<String, Value>, Problem> {
        let sources = match value {
            Value::Array(sources) => sources,
            source => vec![source],
        };
        let mut fields = Map::new();
        for source in sources.into_iter().rev() {
            let Value::Object(source) = source else {
                return Err(Problem::new(self.excerpt.origin_at(line), "`<<` takes a map or a list of maps"));
            };
            fields.extend(source);
        }
        Ok(fields)
    }

    fn repeated_key(&mut self, key: &str, line: usize) {
        let (list, advice) = match key {
            _ if self.reader.last_key_wins => (&mut self.found.notices, "the last one is used"),
            "apiVersion" | "kind" | "metadata" => {
                (&mut self.found.errors, "is a `---` missing between two objects?")
            }
            _ => (&mut self.found.errors, "remove one, or let the last win with --validate warn"),
        };
        let message = format!("the key {key:?} is given twice, with different values; {advice}");
        list.push(Problem::new(self.excerpt.origin_at(line), message));
    }

    fn problem(&self, message: impl fmt::Display) -> Problem {
        Problem::new(self.excerpt.origin_at(self.line), message)
    }

    fn syntax_error(&self, error: &ScanError) -> Problem {
        let message = match error.kind() {
            ErrorKind::RecursionLimitExceeded => TooDeep.to_string(),
            // The parser's own message quotes the character, which may begin a password.
            ErrorKind::UnexpectedCharacter { .. } => {
                "invalid YAML: a character that cannot stand here; put the value in quotes".into()
            }
            ErrorKind::UnknownAnchor => {
                "invalid YAML: an alias has no anchor in this document; put a value that starts with * in quotes".into()
            }
            _ => format!("invalid YAML: {}", error.info()),
        };
        Problem::new(self.excerpt.origin_at(error.marker().line()), message)
    }
}

fn is_merge_key(event: &Event<'_>) -> bool {
    matches!(event, Event::Scalar { value, style, tag, .. } if value == "<<" && match tag {
        Some(tag) => tag.suffix() == "merge",
        None => matches!(style, ScalarStyle::Plain { .. }),
    })
}

struct TooDeep;

impl fmt::Display for TooDeep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "maps and lists nest deeper than the limit of {MAX_DEPTH} levels")
    }
}
