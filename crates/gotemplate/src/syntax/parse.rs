//! Parsing the actions that give a template its structure.

use std::{mem, sync::Arc};

use super::{
    Branch, Control, Defined, Definition, Invocation, Node, Source, Span, Template, Term,
    lex::{Kind, Lexer, Token},
    literal,
};
use crate::{
    Error, Functions, Result,
    meter::{limit, with_stack},
};

/// For blocks and parentheses. Each `else if` is a level too.
const MAX_NESTING: usize = 1000;

pub(super) fn template(source: &Arc<Source>, functions: &Functions) -> Result<Template> {
    let mut parser = Parser {
        source,
        functions,
        lexer: Lexer::new(&source.text),
        tokens: Vec::new(),
        position: 0,
        at: 0,
        variables: vec![b"$"],
        is_in_range: false,
        depth: 0,
        defined: Defined::new(),
    };
    let body = parser.list().and_then(|(body, ending)| match ending {
        Ending::Text => Ok(body),
        Ending::End => Err(Error::invalid("this {{ end }} closes nothing")),
        Ending::Else => Err(Error::invalid("this {{ else }} belongs to no if, with or range")),
    });
    let body = body.map_err(|error| error.at(source.place(parser.at)))?;
    let main = Arc::new(Definition { source: Arc::clone(source), body });
    Ok(Template { main, defined: parser.defined, tokens: parser.lexer.count })
}

pub(super) struct Parser<'a> {
    source: &'a Arc<Source>,
    pub(super) functions: &'a Functions,
    lexer: Lexer<'a>,
    /// Those of the current action.
    tokens: Vec<Token>,
    position: usize,
    /// Where an error would be.
    pub(super) at: u32,
    /// The variables that are declared here.
    pub(super) variables: Vec<&'a [u8]>,
    is_in_range: bool,
    depth: usize,
    defined: Defined,
}

/// What ended a list of nodes.
#[derive(PartialEq)]
enum Ending {
    Text,
    End,
    Else,
}

impl<'a> Parser<'a> {
    pub(super) fn text(&self, span: Span) -> &'a [u8] {
        self.source.get(span)
    }

    /// The token so many after the next. Past the end of the action there is only its end.
    pub(super) fn peek(&self, ahead: usize) -> Token {
        let end =
            Token { kind: Kind::End, span: Span { start: self.at, end: self.at }, follows_space: false };
        self.tokens.get(self.position + ahead).copied().unwrap_or(end)
    }

    pub(super) fn take(&mut self) -> Token {
        let token = self.peek(0);
        (self.position, self.at) = (self.position + 1, token.span.start);
        token
    }

    fn take_word(&mut self, word: &[u8]) -> bool {
        let is_next = self.text(self.peek(0).span) == word;
        self.position += usize::from(is_next);
        is_next
    }

    fn expect_end(&mut self) -> Result<()> {
        match self.take().kind {
            Kind::End => Ok(()),
            _ => Err(Error::invalid("the action has to end here")),
        }
    }

    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= MAX_NESTING {
            return Err(limit(format!("the template nests deeper than the limit of {MAX_NESTING} levels")));
        }
        self.depth += 1;
        let parsed = with_stack(|| parse(self));
        self.depth -= 1;
        parsed
    }

    fn list(&mut self) -> Result<(Vec<Node>, Ending)> {
        let mut nodes = Vec::new();
        while !self.lexer.is_at_end() {
            let text =
                self.lexer.next(&mut self.tokens).inspect_err(|_| self.at = self.lexer.offset as u32)?;
            nodes.extend((!text.is_empty()).then_some(Node::Text(text)));
            let Some(first) = self.tokens.first().map(|token| token.span) else { continue };
            (self.position, self.at) = (1, first.start);
            match self.text(first) {
                b"end" => return self.expect_end().map(|()| (nodes, Ending::End)),
                b"else" => return Ok((nodes, Ending::Else)),
                b"define" if self.depth == 0 => {
                    let name = self.name()?;
                    self.expect_end()?;
                    self.define(name)?;
                }
                keyword => nodes.push(self.action(keyword)?),
            }
        }
        Ok((nodes, Ending::Text))
    }

    /// A list that only `{{ end }}` may end. `start` is where its block began.
    fn closed_list(&mut self, start: u32) -> Result<Vec<Node>> {
        let (nodes, ending) = self.list()?;
        self.check_closed(&ending, start).map(|()| nodes)
    }

    fn check_closed(&mut self, ending: &Ending, start: u32) -> Result<()> {
        match ending {
            Ending::End => Ok(()),
            Ending::Else => Err(Error::invalid("an {{ else }} cannot stand here; is an {{ end }} missing?")),
            Ending::Text => {
                self.at = start;
                Err(Error::invalid("the block that starts here has no {{ end }}"))
            }
        }
    }

    fn action(&mut self, keyword: &[u8]) -> Result<Node> {
        match keyword {
            b"if" => self.branch(Control::If),
            b"with" => self.branch(Control::With),
            b"range" => self.branch(Control::Range),
            b"break" | b"continue" if !self.is_in_range => {
                Err(Error::invalid("break and continue can only stand within a range"))
            }
            b"break" => self.expect_end().map(|()| Node::Break),
            b"continue" => self.expect_end().map(|()| Node::Continue),
            b"define" => {
                Err(Error::invalid("a define cannot stand within another block; is an {{ end }} missing?"))
            }
            b"template" | b"block" => {
                let (at, name) = (self.at, self.name()?);
                let has_data = keyword == b"block" || self.peek(0).kind != Kind::End;
                let data = has_data.then(|| self.pipeline(Kind::End, 1)).transpose()?;
                if keyword == b"block" {
                    self.define(name.clone())?;
                }
                Ok(Node::Template(Box::new(Invocation { at, name, data })))
            }
            _ => {
                self.position = 0;
                self.pipeline(Kind::End, 1).map(Node::Action)
            }
        }
    }

    fn name(&mut self) -> Result<Box<[u8]>> {
        let token = self.take();
        match (token.kind == Kind::Quoted).then(|| literal::quoted(self.text(token.span))).transpose()? {
            Some(Term::Text(name)) => Ok(name),
            _ => Err(Error::invalid("the name of a template has to be a string in quotes")),
        }
    }

    fn define(&mut self, name: Box<[u8]>) -> Result<()> {
        let start = self.at;
        let around = (mem::replace(&mut self.variables, vec![b"$"]), mem::take(&mut self.is_in_range));
        let body = self.nested(|parser| parser.closed_list(start))?;
        (self.variables, self.is_in_range) = around;

        let definition = Definition { source: Arc::clone(self.source), body };
        if self.defined.get(&name).is_none_or(|earlier| earlier.is_blank()) {
            self.defined.insert(name, Arc::new(definition));
        } else if !definition.is_blank() {
            self.at = start;
            return Err(Error::invalid("the file has a second definition of the template").about(&name));
        }
        Ok(())
    }

    fn branch(&mut self, control: Control) -> Result<Node> {
        self.nested(|parser| {
            let (start, declared, was_in_range) = (parser.at, parser.variables.len(), parser.is_in_range);
            let pipeline = parser.pipeline(Kind::End, if control == Control::Range { 2 } else { 1 })?;
            parser.is_in_range |= control == Control::Range;
            let (body, ending) = parser.list()?;
            parser.is_in_range = was_in_range;
            let otherwise = match ending {
                Ending::Else => parser.otherwise(control, start)?,
                _ => parser.check_closed(&ending, start).map(|()| Vec::new())?,
            };
            parser.variables.truncate(declared);
            Ok(Node::Branch(Box::new(Branch { control, pipeline, body, otherwise })))
        })
    }

    /// `else if` and `else with` start a branch that shares the `{{ end }}` of this one.
    fn otherwise(&mut self, control: Control, start: u32) -> Result<Vec<Node>> {
        if control == Control::If && self.take_word(b"if")
            || control == Control::With && self.take_word(b"with")
        {
            return Ok(vec![self.branch(control)?]);
        }
        self.expect_end()?;
        self.closed_list(start)
    }
}
