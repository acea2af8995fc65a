//! Reads YAML as Ansible does, keeping the order of keys and the line of each template.

use std::{collections::HashMap, sync::Arc};

use granit_parser::{Event, Parser, ScalarStyle, StrInput, Tag};
use indexmap::IndexMap;
use minijinja::Value;
use moorline_manifest::{Origin, Problem, go_yaml::explain_error};
use serde::de::IgnoredAny;

use super::{Node, scalar};

const MAX_DEPTH: usize = 128;
/// Counted with aliases expanded.
const MAX_NODES: usize = 1_000_000;

/// What the strings of a document are.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Strings {
    Templates,
    Data,
}

pub(crate) fn read_documents(text: &str, origin: &Origin, strings: Strings) -> Result<Vec<Node>, Problem> {
    let parser = Parser::new_from_str(text);
    // Ansible tries a file as JSON first, where `1e3` is a number.
    let is_json = strings == Strings::Templates && serde_json::from_str::<IgnoredAny>(text).is_ok();
    let mut reader =
        Reader { text, parser, is_json, origin, line: 1, anchors: HashMap::new(), nodes: 0, deepest: 0 };
    let mut documents = Vec::new();
    loop {
        match reader.next()? {
            Event::StreamEnd { .. } => return Ok(documents),
            event if event.is_node() => documents.push(reader.node(event, 0, strings)?),
            _ => {}
        }
    }
}

struct Anchored {
    node: Node,
    nodes: usize,
    height: usize,
}

struct Reader<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    is_json: bool,
    origin: &'a Origin,
    line: usize,
    anchors: HashMap<usize, Anchored>,
    nodes: usize,
    deepest: usize,
}

impl<'a> Reader<'a> {
    fn error(&self, message: impl std::fmt::Display) -> Problem {
        Problem::new(self.origin.at_line(self.line), message)
    }

    fn next(&mut self) -> Result<Event<'a>, Problem> {
        loop {
            match self.parser.next_event() {
                None => return Err(self.error("invalid YAML: the text ends too early")),
                Some(Ok((Event::Anchor { .. }, _))) => {}
                Some(Ok((event, span))) => {
                    self.line = span.start.line();
                    return Ok(event);
                }
                Some(Err(error)) => {
                    let (line, message) = explain_error(self.text, &error);
                    return Err(Problem::new(self.origin.at_line(line), message));
                }
            }
        }
    }

    fn count(&mut self, nodes: usize, depth: usize) -> Result<(), Problem> {
        self.nodes += nodes;
        self.deepest = self.deepest.max(depth);
        if depth > MAX_DEPTH {
            return Err(self.error(format!("values are nested more than {MAX_DEPTH} deep; flatten them")));
        }
        if self.nodes > MAX_NODES {
            return Err(
                self.error(format!("more than {MAX_NODES} values, with aliases expanded; split the file"))
            );
        }
        Ok(())
    }

    fn node(&mut self, event: Event<'a>, depth: usize, strings: Strings) -> Result<Node, Problem> {
        let nodes_before = self.nodes;
        let deepest_before = std::mem::take(&mut self.deepest);
        self.count(1, depth)?;
        let strings =
            if event.tag().is_some_and(|tag| tag.suffix() == "unsafe") { Strings::Data } else { strings };
        let node = match &event {
            Event::Scalar { value, style, tag, .. } => self.scalar(value, *style, tag.as_deref(), strings)?,
            Event::SequenceStart { .. } => self.list(depth + 1, strings)?,
            Event::MappingStart { .. } => self.map(depth + 1, strings)?,
            Event::Alias { anchor_id, .. } => self.alias(*anchor_id, depth)?,
            _ => return Err(self.error("invalid YAML: expected a value")),
        };
        if let Some(id) = event.anchor_id() {
            let (nodes, height) = (self.nodes - nodes_before, self.deepest - depth);
            self.anchors.insert(id, Anchored { node: node.clone(), nodes, height });
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(node)
    }

    fn alias(&mut self, id: usize, depth: usize) -> Result<Node, Problem> {
        let anchored =
            self.anchors.get(&id).ok_or_else(|| self.error("an alias refers to its own parent"))?;
        let node = anchored.node.clone();
        self.count(anchored.nodes, depth + anchored.height)?;
        Ok(node)
    }

    fn scalar(
        &self,
        text: &str,
        style: ScalarStyle,
        tag: Option<&Tag>,
        strings: Strings,
    ) -> Result<Node, Problem> {
        let origin = self.origin.at_line(self.line);
        let value = match tag.map(Tag::suffix) {
            None | Some("unsafe") if matches!(style, ScalarStyle::Plain { .. }) => scalar::resolve(text)
                .or_else(|| text.parse::<f64>().ok().filter(|_| self.is_json).map(Value::from)),
            None | Some("str" | "unsafe" | "timestamp") => None,
            Some("vault") => return Ok(Node::Encrypted(origin)),
            Some("float") if text.parse::<f64>().is_ok() => text.parse::<f64>().ok().map(Value::from),
            Some("int" | "float" | "bool" | "null") => {
                Some(scalar::resolve(text).ok_or_else(|| self.error("the value does not fit its tag"))?)
            }
            Some(_) => return Err(self.error("unknown YAML tag; quote a value that starts with `!`")),
        };
        Ok(match (value, strings) {
            (Some(value), _) => Node::Scalar { value, written: text.into() },
            (None, Strings::Templates) => Node::string(text, origin),
            (None, Strings::Data) => Node::literal(text),
        })
    }

    fn list(&mut self, depth: usize, strings: Strings) -> Result<Node, Problem> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } => return Ok(Node::List(Arc::new(items))),
                event => items.push(self.node(event, depth, strings)?),
            }
        }
    }

    fn map(&mut self, depth: usize, strings: Strings) -> Result<Node, Problem> {
        let (mut merged, mut own) = (IndexMap::new(), Vec::new());
        loop {
            let event = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                merged.extend(own);
                return Ok(Node::Map(Arc::new(merged)));
            }
            let is_merge = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let Node::Scalar { value: key, .. } = self.node(event, depth, Strings::Data)? else {
                return Err(self.error("a key must be a scalar; quote a value that starts with `{{`"));
            };
            let event = self.next()?;
            let value = self.node(event, depth, strings)?;
            if is_merge {
                self.merge(&mut merged, &value)?;
            } else {
                own.push((key, value));
            }
        }
    }

    /// Of several maps merged at once, the first wins.
    fn merge(&self, into: &mut IndexMap<Value, Node>, from: &Node) -> Result<(), Problem> {
        match from {
            Node::Map(entries) => into.extend(entries.iter().map(|(key, node)| (key.clone(), node.clone()))),
            Node::List(maps) => maps.iter().rev().try_for_each(|map| self.merge(into, map))?,
            _ => return Err(self.error("`<<` needs a map or a list of maps")),
        }
        Ok(())
    }
}
