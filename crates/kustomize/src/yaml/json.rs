//! Between trees and JSON, with the changes that kustomize makes on the same way.

use std::sync::Arc;

use moorline_manifest::go_yaml::{Scalar, float_text};
use serde_json::{Map, Value};

use super::{
    Data, Entry, Node, Spot, Style, Tag,
    scalar::{self, resolve},
};
use crate::error::{Error, Result};

/// Where a value stands in its document.
#[derive(Clone, Copy, PartialEq)]
enum Context {
    Root,
    Block,
    Flow,
}

impl Context {
    fn inside(self, node: &Node) -> Self {
        if self == Self::Flow || node.style == Style::Flow { Self::Flow } else { Self::Block }
    }
}

impl Node {
    /// The value that kustomize would print.
    pub(crate) fn to_json(&self) -> Result<Value> {
        self.json(Context::Root)
    }

    fn json(&self, context: Context) -> Result<Value> {
        let inside = context.inside(self);
        match &self.data {
            Data::Scalar(text, tag) => self.scalar_json(text, *tag, context),
            Data::List(items) => items.iter().map(|item| item.json(inside)).collect(),
            Data::Map(entries) => {
                let mut map = Map::new();
                for entry in entries.iter() {
                    check_key(entry, context)?;
                    if map.insert(entry.key.to_string(), entry.value.json(inside)?).is_some() {
                        return Err(Error::invalid(
                            &entry.value,
                            format!("the key {:?} appears twice", entry.key),
                        ));
                    }
                }
                Ok(Value::Object(map))
            }
        }
    }

    fn scalar_json(&self, text: &str, tag: Tag, context: Context) -> Result<Value> {
        let quoted = !matches!(self.style, Style::Plain | Style::Flow)
            || (context == Context::Flow && (text.is_empty() || text.contains(':')));
        let tag = match (tag, if tag == Tag::Str { tag } else { resolve(text) }) {
            (tag, seen) if tag == seen || tag == Tag::Untyped => {
                if quoted {
                    Tag::Str
                } else {
                    seen
                }
            }
            (Tag::Float, Tag::Int) => Tag::Int,
            _ => {
                let message = format!("this field is {}, and the value put into it is not", self.shape());
                return Err(Error::invalid(self, message));
            }
        };
        match tag {
            Tag::Str | Tag::Untyped => self.string_json(text, context),
            Tag::Timestamp => Ok(scalar::timestamp(text).into()),
            _ => Scalar::value_of(text).map_err(|message| Error::invalid(self, message)),
        }
    }

    /// Declines the characters that kustomize changes or rejects on its way through JSON.
    pub(crate) fn check_controls(&self) -> Result<()> {
        let text = self.text();
        let is_control = |c| matches!(c, '\u{7f}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}');
        if text.bytes().fold(0, u8::max) >= 0x7f && text.contains(is_control) {
            return Err(Error::unsupported(self, "a text with a control character"));
        }
        Ok(())
    }

    fn string_json(&self, text: &str, context: Context) -> Result<Value> {
        self.check_controls()?;
        let in_block = || context != Context::Flow && self.style != Style::Quoted && scalar::fits_block(text);
        if text.starts_with('\t') && text.contains('\n') && in_block() {
            return Err(Error::unsupported(self, "a text of several lines that starts with a tab"));
        }
        if self.style == Style::Folded && text.contains('\n') && in_block() {
            return Ok(scalar::refold(text).into());
        }
        Ok(text.into())
    }

    /// The tree after a way through JSON and back, which a JSON patch and a list of objects take.
    /// Quotes and braces stay only where needed, and numbers are spelled anew.
    pub(crate) fn through_json(&self) -> Result<Node> {
        Ok(Node::from_json(&self.to_json()?, self, &|value| value.as_f64().map(float_text)))
    }

    /// The tree as if read from JSON text: all in quotes and braces.
    pub(crate) fn as_if_json(&self) -> Result<Node> {
        fn restyle(node: &mut Node) {
            match &mut node.data {
                Data::Scalar(_, Tag::Str) => node.style = Style::Quoted,
                Data::Scalar(..) => {}
                Data::Map(entries) => {
                    node.style = Style::Flow;
                    Arc::make_mut(entries).iter_mut().for_each(|entry| restyle(&mut entry.value));
                }
                Data::List(items) => {
                    node.style = Style::Flow;
                    Arc::make_mut(items).iter_mut().for_each(restyle);
                }
            }
        }
        let mut node = Node::from_json(&self.to_json()?, self, &|_| None);
        restyle(&mut node);
        Ok(node)
    }

    /// A tree that no file holds, all of which is at `spot`.
    pub(crate) fn of_json(value: &Value, spot: &Spot) -> Node {
        Node::from_json(value, &Node::null(spot), &|_| None)
    }

    /// Builds a tree from `value`, with the lines of the matching parts of `like`.
    fn from_json(value: &Value, like: &Node, spell: &dyn Fn(&Value) -> Option<String>) -> Node {
        let spot = &like.spot;
        let mut node = match value {
            Value::Null => Node::null(spot),
            Value::Bool(_) | Value::Number(_) => {
                let text = spell(value).unwrap_or_else(|| value.to_string());
                Node::scalar(text.as_str(), resolve(&text), spot)
            }
            Value::String(text) => Node::string(text.as_str(), spot),
            Value::Array(items) => {
                let item =
                    |(index, item)| Node::from_json(item, like.items().get(index).unwrap_or(like), spell);
                Node::list(items.iter().enumerate().map(item).collect(), spot)
            }
            Value::Object(map) => {
                let entry = |(key, value): (&String, _)| {
                    let value = Node::from_json(value, like.get(key).unwrap_or(like), spell);
                    Entry { key: key.as_str().into(), quoted: true, value }
                };
                Node::map(map.iter().map(entry).collect(), spot)
            }
        };
        node.style = match value {
            Value::String(text) if text.contains('\n') && scalar::fits_block(text) => Style::Literal,
            Value::String(text) if scalar::needs_quotes(text) => Style::Quoted,
            Value::Array(_) | Value::Object(_) if node.is_empty() => Style::Flow,
            _ => Style::Plain,
        };
        node
    }
}

fn check_key(entry: &Entry, context: Context) -> Result<()> {
    let key = &*entry.key;
    if key == "<<" {
        return Err(Error::unsupported(&entry.value, "a field named <<"));
    }
    if entry.quoted || context == Context::Root || key.is_empty() || resolve(key) == Tag::Str {
        return Ok(());
    }
    Err(Error::invalid(
        &entry.value,
        format!("kustomize takes the key {key} for no string, and cannot print it"),
    ))
}
