//! From text to trees.

use std::collections::{HashMap, HashSet};

use granit_parser::{Event, Options, Parser, ScalarStyle, ScanError, Span, StrInput, StructureStyle};
use memchr::{memchr_iter, memmem};
use moorline_manifest::go_yaml::{Scalar, explain_error, mend_yaml};

use super::{Data, Entry, Node, Spot, Style, Tag, scalar::resolve};
use crate::{
    error::{Error, ErrorKind, Result},
    limits,
};

/// Kustomize reads objects with one YAML library, and its own settings with another.
#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Objects,
    /// YAML 1.1: `yes` is a boolean, keys become strings, and the last of two equal keys wins.
    Settings,
}

/// Reads a kustomization or the like: the first document, as YAML 1.1. `top` is the line above `text`.
pub(crate) fn settings(text: &str, top: &Spot) -> Result<Node> {
    first_document(text, top, Dialect::Settings, &mut Weights::default())
}

/// Reads objects or patches, leaving out empty documents. `top` is the line above `text`.
pub(crate) fn documents(text: &str, top: &Spot) -> Result<Vec<Node>> {
    check_comments(text, top)?;
    let (mut found, mut weights) = (Vec::new(), Weights::default());
    let (mut rest, mut top) = (Some(text), top.clone());
    while let Some(text) = rest {
        let (chunk, separator, after) = split_at_separator(text);
        found.push(first_document(chunk, &top, Dialect::Objects, &mut weights)?);
        rest = after;
        top = top.below(memchr_iter(b'\n', chunk.as_bytes()).count() + 1);
        if !separator.trim().is_empty() && !separator.trim_start().starts_with('#') {
            return Err(Error::invalid(&top, "only a comment may follow --- on its line"));
        }
    }
    found.retain(|document| !document.is_empty());
    Ok(found)
}

fn first_document(text: &str, top: &Spot, dialect: Dialect, weights: &mut Weights) -> Result<Node> {
    let mut read = |text: &str| {
        let mut reader = Reader::new(text, top.clone(), dialect, *weights);
        reader.first_document().inspect(|_| *weights = reader.weights)
    };
    read(text).or_else(|error| match (error.kind() == ErrorKind::Syntax).then(|| mend_yaml(text)).flatten() {
        Some(mended) => read(&mended),
        None => Err(error),
    })
}

/// Kustomize takes JSON in a comment for the schema of the field beside it.
fn check_comments(text: &str, top: &Spot) -> Result<()> {
    let has_schema = |text: &str| {
        ["x-kubernetes-patch-strategy", "#/definitions/io.k8s.api"].iter().any(|mark| text.contains(mark))
    };
    let is_schema = |line: &str| {
        line.split_once('#')
            .is_some_and(|(_, comment)| comment.trim_start().starts_with('{') && has_schema(comment))
    };
    match has_schema(text).then(|| text.lines().position(is_schema)).flatten() {
        Some(index) => Err(Error::unsupported(&top.below(index + 1), "a schema in a comment")),
        None => Ok(()),
    }
}

/// Cuts at the next whole line that starts with `---`, as kustomize does before it parses.
fn split_at_separator(text: &str) -> (&str, &str, Option<&str>) {
    let cut = memmem::find(text.as_bytes(), b"\n---").and_then(|end| {
        let (chunk, rest) = text.split_at_checked(end + 1)?;
        let (separator, after) = rest.strip_prefix("---")?.split_once('\n')?;
        Some((chunk, separator, Some(after)))
    });
    cut.unwrap_or((text, "", None))
}

/// The weight of a file so far, and how much of that aliases stand for.
#[derive(Clone, Copy, Default)]
struct Weights {
    all: usize,
    copied: usize,
}

struct Anchored {
    node: Node,
    weight: usize,
    height: usize,
}

struct Reader<'a> {
    text: &'a str,
    events: Parser<'a, StrInput<'a>>,
    top: Spot,
    dialect: Dialect,
    anchors: HashMap<usize, Anchored>,
    weights: Weights,
    /// Whether the value that is being read lies within brackets or braces.
    in_flow: bool,
    /// The deepest level inside the value that is being read.
    deepest: usize,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str, top: Spot, dialect: Dialect, weights: Weights) -> Self {
        let mut options = Options::default();
        options.set_emit_comments(false);
        options.bom_inside_document_as_content = true;
        options.block_scalar_eof_without_line_feed = true;
        options.block_scalar_indent_at_least_one = true;
        let events = Parser::new_from_str_with_options(text, options);
        Self { text, events, top, dialect, anchors: HashMap::new(), weights, in_flow: false, deepest: 0 }
    }

    fn next(&mut self) -> Result<(Event<'a>, Span)> {
        match self.events.next_event() {
            Some(Ok(event)) => Ok(event),
            Some(Err(error)) => Err(self.syntax_error(&error)),
            None => Err(Error::syntax(&self.top, "the document ends too soon")),
        }
    }

    fn syntax_error(&self, error: &ScanError) -> Error {
        let (line, message) = explain_error(self.text, error);
        match error.kind() {
            granit_parser::ErrorKind::RecursionLimitExceeded => limits::too_deep(&self.top.below(line)),
            _ => Error::syntax(&self.top.below(line), message),
        }
    }

    fn first_document(&mut self) -> Result<Node> {
        loop {
            match self.next()? {
                (Event::StreamEnd { .. }, _) => return Ok(Node::null(&self.top)),
                (Event::StreamStart { .. } | Event::DocumentStart { .. }, _) => {}
                (event, span) => {
                    let root = self.value(event, span, 0)?;
                    if self.dialect == Dialect::Objects && !root.is_string() {
                        self.check_rest()?;
                    } else {
                        // The end of the document brings out stray text after its value.
                        self.next()?;
                    }
                    return Ok(root);
                }
            }
        }
    }

    /// Kustomize passes over what follows a document without a word, and an object that it misses is pruned.
    fn check_rest(&mut self) -> Result<()> {
        let origin = loop {
            match self.next() {
                Ok((Event::StreamEnd { .. }, _)) => return Ok(()),
                Ok((Event::DocumentStart { .. } | Event::DocumentEnd { .. }, _)) => {}
                Ok((Event::Scalar { style, .. }, _)) if style.is_omitted() => {}
                Ok((_, span)) => break (&self.top.below(span.start.line())).into(),
                Err(error) if mend_yaml(self.text).is_some() => return Err(error),
                Err(error) => break error.origin().clone(),
            }
        };
        let message = "kustomize would skip the text from here on; put a line of --- between objects, \
            and save the file with LF or CRLF line ends";
        Err(Error::invalid(origin, message))
    }

    fn value(&mut self, event: Event<'a>, span: Span, depth: usize) -> Result<Node> {
        let spot = self.top.below(span.start.line());
        let (anchor, weight_before) = (event.anchor_id(), self.weights.all);
        let deepest_before = std::mem::replace(&mut self.deepest, depth);

        self.check_depth(&spot)?;
        let node = match event {
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, &spot)?,
            Event::Scalar { value, style, tag, .. } => {
                self.check_escapes(&value, style, span, &spot)?;
                self.scalar(&value, style, tag.as_deref(), spot)?
            }
            Event::SequenceStart { style, tag: None, .. } => {
                self.collection(Self::list, depth, style, spot)?
            }
            Event::MappingStart { style, tag: None, .. } => self.collection(Self::map, depth, style, spot)?,
            _ => return Err(Error::unsupported(&spot, "a tag on a map or list")),
        };
        self.weights.all += node.own_weight();
        limits::check_weight(self.weights.all, &node.spot)?;
        if let Some(anchor) = anchor.filter(|id| *id != 0) {
            let (weight, height) = (self.weights.all - weight_before, self.deepest - depth);
            self.anchors.insert(anchor, Anchored { node: node.clone(), weight, height });
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(node)
    }

    fn check_depth(&self, spot: &Spot) -> Result<()> {
        if self.deepest > limits::DEPTH {
            return Err(limits::too_deep(spot));
        }
        Ok(())
    }

    fn check_escapes(&self, value: &str, style: ScalarStyle, span: Span, spot: &Spot) -> Result<()> {
        let suspect = style.is_double_quoted() && self.dialect == Dialect::Objects && value.contains('/');
        let written = suspect.then(|| span.slice(self.text)).flatten().unwrap_or_default();
        if written.split("\\\\").any(|part| part.contains("\\/")) {
            return Err(Error::invalid(spot, "kustomize does not know the escape \\/; write / alone"));
        }
        Ok(())
    }

    fn alias(&mut self, anchor: usize, spot: &Spot) -> Result<Node> {
        let anchored = self.anchors.get(&anchor);
        let anchored =
            anchored.ok_or_else(|| Error::invalid(spot, "an alias refers to a value that holds it"))?;
        self.weights.all += anchored.weight;
        self.weights.copied += anchored.weight;
        self.deepest += anchored.height;
        if self.weights.copied > limits::BYTES {
            let limit = limits::BYTES >> 20;
            return Err(Error::limit(
                spot,
                format!("aliases expand past the limit of {limit} MiB; use fewer"),
            ));
        }
        self.check_depth(spot)?;
        Ok(anchored.node.clone())
    }

    fn scalar(
        &self,
        text: &str,
        style: ScalarStyle,
        tag: Option<&granit_parser::Tag>,
        spot: Spot,
    ) -> Result<Node> {
        let text = if style.is_omitted() { "" } else { text };
        let style = match style {
            ScalarStyle::Plain { .. } => Style::Plain,
            ScalarStyle::Literal { .. } => Style::Literal,
            ScalarStyle::Folded { .. } => Style::Folded,
            _ => Style::Quoted,
        };
        if self.in_flow && style == Style::Plain && (text.starts_with(':') || text.contains('?')) {
            return Err(Error::syntax(
                &spot,
                "within brackets or braces, kustomize needs this value in quotes",
            ));
        }
        // A block is said to begin at its first text, but the lines of an inline patch count from its top.
        let is_block = matches!(style, Style::Literal | Style::Folded);
        let spot = if is_block { spot.above(text.len() - text.trim_start_matches('\n').len()) } else { spot };
        let (text, tag) = match (tag.map(granit_parser::Tag::core_suffix), style) {
            (None, Style::Plain) => self.plain(text),
            (None | Some(Some("str")), _) => (text, Tag::Str),
            _ if text == "<<" && tag.is_some_and(|tag| tag.suffix() == "merge") => (text, Tag::Str),
            (Some(Some("int")), Style::Plain) if resolve(text) == Tag::Int => (text, Tag::Int),
            (Some(Some("bool")), Style::Plain) if resolve(text) == Tag::Bool => (text, Tag::Bool),
            _ => return Err(Error::unsupported(&spot, "this YAML tag")),
        };
        Ok(Node { data: Data::Scalar(text.into(), tag), style, spot, link: None })
    }

    fn plain<'t>(&self, text: &'t str) -> (&'t str, Tag) {
        match (resolve(text), self.dialect) {
            (tag, Dialect::Objects) => (text, tag),
            (Tag::Timestamp, _) => (text, Tag::Str),
            (tag, _) => match Scalar::of(text) {
                Scalar::OldBool(value) => (if value { "true" } else { "false" }, Tag::Bool),
                _ => (text, tag),
            },
        }
    }

    fn collection(
        &mut self,
        read: fn(&mut Self, usize) -> Result<Data>,
        depth: usize,
        style: StructureStyle,
        spot: Spot,
    ) -> Result<Node> {
        let is_flow = style == StructureStyle::Flow;
        let outside = std::mem::replace(&mut self.in_flow, is_flow);
        let data = read(self, depth)?;
        self.in_flow = outside;
        Ok(Node { data, style: if is_flow { Style::Flow } else { Style::Plain }, spot, link: None })
    }

    fn list(&mut self, depth: usize) -> Result<Data> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd { .. }, _) => return Ok(Data::List(items.into())),
                (event, span) => items.push(self.value(event, span, depth + 1)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Data> {
        let (mut entries, mut inherited) = (Vec::new(), None);
        loop {
            let key = match self.next()? {
                (Event::MappingEnd { .. }, _) => break,
                (event, span) => self.value(event, span, depth + 1)?,
            };
            let (event, span) = self.next()?;
            let value = self.value(event, span, depth + 1)?;
            if key.text() != "<<" {
                entries.push(self.entry(key, value)?);
            } else if key.style != Style::Plain || inherited.is_some() {
                return Err(Error::unsupported(&key, "a quoted or repeated << key"));
            } else {
                inherited = Some((entries.len(), inheritance(&value)?));
            }
        }
        Ok(Data::Map(self.combine(entries, inherited).into()))
    }

    fn entry(&self, key: Node, mut value: Node) -> Result<Entry> {
        let (settings, is_string) = (self.dialect == Dialect::Settings, key.is_string());
        let name = match key.data {
            Data::Scalar(_, Tag::Bool | Tag::Int) if settings => key.to_json()?.to_string().into(),
            Data::Scalar(text, tag) if tag == Tag::Str || (!settings && tag != Tag::Null) => text,
            _ => return Err(Error::unsupported(&key, format_args!("a key that is {}", key.shape()))),
        };
        // A field is found at its key, but a block's own line numbers an inline patch.
        if !matches!(value.style, Style::Literal | Style::Folded) {
            value.spot = key.spot;
        }
        let quoted = settings || (is_string && (key.style != Style::Plain || resolve(&name) != Tag::Str));
        Ok(Entry { key: name, quoted, value })
    }

    fn combine(&self, mut own: Vec<Entry>, inherited: Option<(usize, Vec<Entry>)>) -> Vec<Entry> {
        if self.dialect == Dialect::Settings {
            if let Some((position, inherited)) = inherited {
                own.splice(position..position, inherited.into_iter().rev());
            }
            let mut seen = HashSet::new();
            own.reverse();
            own.retain(|entry| seen.insert(entry.key.clone()));
            own.reverse();
        } else if let Some((_, inherited)) = inherited {
            let mut seen: HashSet<_> = own.iter().map(|entry| entry.key.clone()).collect();
            own.extend(inherited.into_iter().filter(|entry| seen.insert(entry.key.clone())));
        }
        own
    }
}

/// The entries that a `<<` key brings in, the strongest first.
fn inheritance(value: &Node) -> Result<Vec<Entry>> {
    let maps = if value.is_list() { value.items() } else { std::slice::from_ref(value) };
    match maps.iter().find(|map| !map.is_map()) {
        Some(other) => Err(other.mismatch("a map after <<").deferred()),
        None => Ok(maps.iter().flat_map(Node::entries).cloned().collect()),
    }
}
