//! From the parser's events to values: scalars, anchors, merges, repeated keys and limits.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
};

use granit_parser::{ErrorKind, Event, Options, Parser, ScalarStyle, ScanError, StrInput, Tag};
use serde_json::{Map, Value, map::Entry};

use super::{
    Document, MAX_DEPTH, Reader,
    budget::{Budgets, MAP_BYTES, RECORD_BYTES, VALUE_BYTES, measure},
    mend::mend,
    scalar::{self, Scalar},
    syntax,
};
use crate::{Findings, Locator, Problem, Remedy, Setting, locator::Excerpt};

pub(super) type Events<'a> = Parser<'a, StrInput<'a>>;

pub(super) fn events(text: &str) -> Events<'_> {
    events_of(text, true)
}

/// kubectl ends the last line of a file before it parses, and Go's library by itself does not.
fn events_of(text: &str, ends_last_line: bool) -> Events<'_> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    options.block_scalar_eof_without_line_feed = !ends_last_line;
    options.block_scalar_indent_at_least_one = true;
    Parser::new_from_str_with_options(text, options)
}

/// Threads share the total budget, so each settles with it only now and then.
const SETTLE_BYTES: usize = 64 << 10;

/// An anchored value, with roughly the memory that a copy takes, and how deeply it nests.
struct Anchor {
    value: Value,
    bytes: usize,
    height: usize,
}

pub(super) fn read(reader: &Reader, excerpt: &Arc<Excerpt>, budgets: &Budgets<'_>) -> Findings<Document> {
    let found = build(reader, excerpt, budgets);
    let may_retry = !found.errors.is_empty() && !budgets.total.is_spent();
    match may_retry.then(|| mend(excerpt.text(), budgets.total)).flatten() {
        Some(text) => build(reader, &excerpt.with_text(text), budgets),
        None => found,
    }
}

fn build(reader: &Reader, excerpt: &Arc<Excerpt>, budgets: &Budgets<'_>) -> Findings<Document> {
    let mut builder = Builder {
        reader,
        excerpt,
        budgets,
        owed: 0,
        events: events_of(excerpt.text(), !reader.stops_early),
        line: 1,
        anchors: BTreeMap::new(),
        found: Findings::default(),
    };
    if let Err(error) = builder.stream() {
        // What came before may be only the start of the document.
        builder.found.items.clear();
        builder.found.errors.push(error);
    }
    builder.found
}

struct Builder<'a> {
    reader: &'a Reader,
    excerpt: &'a Arc<Excerpt>,
    budgets: &'a Budgets<'a>,
    /// Bytes that are used, and not yet taken from the total budget.
    owed: usize,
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
                Event::StreamEnd { .. } => return self.settle(),
                event if event.is_node() => {
                    let locator = Locator::in_excerpt(self.excerpt, self.line);
                    self.owed += RECORD_BYTES;
                    let value = self.node(event, 0)?;
                    if !value.is_null() {
                        self.found.items.push(Document { value, locator });
                    }
                    if self.reader.stops_early {
                        return self.settle();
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
                self.owed += match &event {
                    Event::Scalar { value, .. } => VALUE_BYTES / 2 + value.len(),
                    Event::MappingStart { .. } => MAP_BYTES,
                    _ => VALUE_BYTES / 2,
                };
                if self.owed > SETTLE_BYTES {
                    self.settle()?;
                }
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
            self.pay_for_copy(bytes)?;
            self.anchors.insert(anchor, Anchor { value: value.clone(), bytes, height });
        }
        Ok(value)
    }

    fn scalar(&self, text: Cow<'_, str>, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, Problem> {
        match tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:")) {
            Some(Some(name)) => scalar::tagged(&name, &text).map_err(|message| self.problem(message)),
            None if matches!(style, ScalarStyle::Plain { .. }) => {
                Scalar::value_of(&text).map_err(|message| self.problem(message))
            }
            _ => Ok(text.into_owned().into()),
        }
    }

    fn alias(&self, id: usize, depth: usize) -> Result<Value, Problem> {
        let anchor =
            self.anchors.get(&id).ok_or_else(|| self.problem("an alias stands inside its own anchor"))?;
        if depth + anchor.height > MAX_DEPTH {
            return Err(self.problem(TooDeep));
        }
        self.pay_for_copy(anchor.bytes)?;
        Ok(anchor.value.clone())
    }

    fn pay_for_copy(&self, bytes: usize) -> Result<(), Problem> {
        let Budgets { total, aliases } = self.budgets;
        aliases.spend(bytes).and_then(|()| total.spend(bytes)).map_err(|refusal| self.problem(refusal))
    }

    fn settle(&mut self) -> Result<(), Problem> {
        self.budgets.total.spend(std::mem::take(&mut self.owed)).map_err(|refusal| self.problem(refusal))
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
                    // Against the specification, kubectl lets `<<` replace the keys that stand before it.
                    for (key, value) in self.merge_sources(value, line)? {
                        merged.insert(key.clone());
                        fields.insert(key, value);
                    }
                }
            }
        }
    }

    fn key(&mut self, event: Event<'a>, depth: usize) -> Result<String, Problem> {
        if let Event::Scalar { value, style: ScalarStyle::Plain { .. }, anchor_id: 0, tag: None, .. } = &event
        {
            return scalar::key(value).map_err(|message| self.problem(message));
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
                return Err(Problem::new(
                    self.excerpt.traced_origin_at(line),
                    "`<<` takes a map or a list of maps",
                ));
            };
            fields.extend(source);
        }
        Ok(fields)
    }

    fn repeated_key(&mut self, key: &str, line: usize) {
        self.owed += RECORD_BYTES;
        let message = format!("the key {key:?} is given twice, with different values");
        let problem =
            |advice| Problem::new(self.excerpt.traced_origin_at(line), format!("{message}; {advice}"));
        match key {
            _ if self.reader.last_key_wins => self.found.notices.push(problem("the last one is used")),
            "apiVersion" | "kind" | "metadata" => {
                self.found.errors.push(problem("is a `---` missing between two objects?"))
            }
            _ => {
                let remedy = Remedy::new(", or let the last win with", Setting::LenientValidation);
                self.found.errors.push(problem("remove one").with_remedy(remedy));
            }
        }
    }

    fn problem(&self, message: impl fmt::Display) -> Problem {
        Problem::new(self.excerpt.traced_origin_at(self.line), message)
    }

    fn syntax_error(&self, error: &ScanError) -> Problem {
        let (line, message) = match error.kind() {
            ErrorKind::RecursionLimitExceeded => (error.marker().line(), TooDeep.to_string()),
            _ => syntax::explain_error(self.excerpt.text(), error),
        };
        Problem::new(self.excerpt.traced_origin_at(line), message)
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
