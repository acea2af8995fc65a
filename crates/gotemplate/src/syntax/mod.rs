//! From text to a tree.

mod lex;
mod literal;
mod parse;
mod pipeline;
mod source;

use std::sync::Arc;

use bstr::ByteSlice;

pub use self::source::Place;
pub(crate) use self::source::{Source, Span};
use crate::{Function, Functions, Result};

/// For one template, and for all of a namespace. Each takes some 50 bytes of memory.
pub(crate) const MAX_TOKENS: usize = 2_000_000;

/// A parsed file, with the templates that it defines.
pub struct Template {
    pub(crate) main: Arc<Definition>,
    pub(crate) defined: Defined,
    pub(crate) tokens: usize,
}

type Defined = std::collections::HashMap<Box<[u8]>, Arc<Definition>>;

impl Template {
    /// Parses `text`. Errors call it `file`.
    pub fn parse(file: &str, text: &[u8], functions: &Functions) -> Result<Self> {
        parse::template(&Source::new(Some(file), text)?, functions)
    }

    /// Parses a text that came from a value, so that no error may quote it.
    pub(crate) fn parse_value(text: &[u8], functions: &Functions) -> Result<Self> {
        parse::template(&Source::new(None, text)?, functions)
    }
}

pub(crate) struct Definition {
    pub(crate) source: Arc<Source>,
    pub(crate) body: Vec<Node>,
}

impl Definition {
    pub(crate) fn is_blank(&self) -> bool {
        self.body.iter().all(|node| matches!(node, Node::Text(span) if self.source.get(*span).trim_with(char::is_whitespace).is_empty()))
    }
}

pub(crate) enum Node {
    Text(Span),
    Action(Pipeline),
    Branch(Box<Branch>),
    Template(Box<Invocation>),
    Break,
    Continue,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Control {
    If,
    With,
    Range,
}

pub(crate) struct Branch {
    pub(crate) control: Control,
    pub(crate) pipeline: Pipeline,
    pub(crate) body: Vec<Node>,
    pub(crate) otherwise: Vec<Node>,
}

pub(crate) struct Invocation {
    pub(crate) at: u32,
    pub(crate) name: Box<[u8]>,
    pub(crate) data: Option<Pipeline>,
}

pub(crate) struct Pipeline {
    pub(crate) at: u32,
    /// The variables before `:=` or `=`.
    pub(crate) variables: Box<[Span]>,
    pub(crate) is_assignment: bool,
    pub(crate) commands: Box<[Command]>,
}

pub(crate) struct Command {
    pub(crate) at: u32,
    pub(crate) head: Term,
    pub(crate) arguments: Box<[Term]>,
}

pub(crate) enum Term {
    Nil,
    Bool(bool),
    Number(Number),
    Text(Box<[u8]>),
    Function(&'static Function, Span),
    Group(Box<Pipeline>),
    /// The dot, and any fields of it, such as `.a.b`.
    Dot(Span),
    /// A variable's name, and any fields of it.
    Variable(Span, Span),
    /// The fields of a group, or of a function's result.
    Chain(Box<Term>, Span),
}

/// A constant takes the type of the parameter that it is given to.
#[derive(Clone, Copy)]
pub(crate) enum Number {
    Int(i64),
    Float(f64),
    /// An integer that only a `uint64` could hold.
    Large(f64),
}
