//! Parsing what stands within an action.

use super::{
    Command, Pipeline, Span, Term,
    lex::{Kind, Token},
    literal,
    parse::Parser,
};
use crate::{Error, Result, meter::limit};

/// They are searched one by one.
const MAX_VARIABLES: usize = 5000;

impl Parser<'_> {
    /// A pipeline up to and with `end`, which may set so many variables.
    pub(super) fn pipeline(&mut self, end: Kind, most_variables: usize) -> Result<Pipeline> {
        let at = self.peek(0).span.start;
        let (variables, is_assignment) = self.declaration(most_variables)?;
        let mut commands = Vec::with_capacity(1);
        while !matches!(self.peek(0).kind, Kind::End | Kind::Close) {
            let command = self.command()?;
            let is_constant = match command.head {
                Term::Dot(fields) => fields.is_empty(),
                _ => matches!(command.head, Term::Nil | Term::Bool(_) | Term::Number(_) | Term::Text(_)),
            };
            if is_constant && !commands.is_empty() {
                return Err(Error::invalid("only a function can follow a |"));
            }
            commands.push(command);
        }
        match self.take().kind {
            Kind::End if end == Kind::Close => Err(Error::invalid("a ( is not closed")),
            Kind::Close if end == Kind::End => Err(Error::invalid("a ) closes nothing")),
            _ if commands.is_empty() => Err(Error::invalid("a value is missing")),
            _ => Ok(Pipeline { at, variables, is_assignment, commands: commands.into() }),
        }
    }

    fn declaration(&mut self, most_variables: usize) -> Result<(Box<[Span]>, bool)> {
        let count = match [0, 1, 2, 3].map(|ahead| self.peek(ahead).kind) {
            [Kind::Variable, Kind::Declare | Kind::Assign, ..] => 1,
            [Kind::Variable, Kind::Comma, Kind::Variable, Kind::Declare | Kind::Assign] => 2,
            _ => return Ok((Box::default(), false)),
        };
        if count > most_variables {
            return Err(Error::invalid("only a range can set two variables"));
        }
        if self.variables.len() > MAX_VARIABLES {
            return Err(limit(format!(
                "a template sets more than the limit of {MAX_VARIABLES} variables at once"
            )));
        }
        let (mut variables, mut is_assignment) = (Vec::with_capacity(count), false);
        for _ in 0..count {
            let name = self.take().span;
            variables.push(name);
            self.variables.push(self.text(name));
            is_assignment = self.take().kind == Kind::Assign;
        }
        Ok((variables.into(), is_assignment))
    }

    /// With the `|` after it.
    fn command(&mut self) -> Result<Command> {
        let (at, head, mut arguments) = (self.peek(0).span.start, self.operand()?, Vec::new());
        loop {
            match self.peek(0) {
                Token { kind: Kind::End | Kind::Close, .. } => break,
                Token { kind: Kind::Pipe, .. } => {
                    self.take();
                    break;
                }
                Token { follows_space: true, .. } => arguments.push(self.operand()?),
                _ => return Err(Error::invalid("a space is missing, or a character is out of place")),
            }
        }
        Ok(Command { at, head, arguments: arguments.into() })
    }

    fn operand(&mut self) -> Result<Term> {
        let term = self.term()?;
        if !matches!(self.peek(0), Token { kind: Kind::Fields, follows_space: false, .. }) {
            return Ok(term);
        }
        let fields = self.take().span;
        match term {
            Term::Variable(name, _) => Ok(Term::Variable(name, fields)),
            Term::Function(..) | Term::Group(_) => Ok(Term::Chain(Box::new(term), fields)),
            _ => Err(Error::invalid("a constant or a dot cannot be followed by a field")),
        }
    }

    fn term(&mut self) -> Result<Term> {
        let Token { kind, span, .. } = self.take();
        let text = self.text(span);
        Ok(match (kind, text) {
            (Kind::Word, b"nil") => Term::Nil,
            (Kind::Word, b"true") => Term::Bool(true),
            (Kind::Word, b"false") => Term::Bool(false),
            (Kind::Word, _) => {
                let function = self.functions.get(text);
                Term::Function(
                    function.ok_or_else(|| Error::invalid("there is no such function").about(text))?,
                    span,
                )
            }
            (Kind::Dot, _) => Term::Dot(Span::default()),
            (Kind::Fields, _) => Term::Dot(span),
            // The latest are the likeliest.
            (Kind::Variable, _) if text == b"$" || self.variables.iter().rev().any(|name| *name == text) => {
                Term::Variable(span, Span::default())
            }
            (Kind::Variable, _) => return Err(Error::invalid("there is no such variable").about(text)),
            (Kind::Number, _) => Term::Number(literal::number(text)?),
            (Kind::Quoted, _) => literal::quoted(text)?,
            (Kind::Open, _) => Term::Group(Box::new(self.nested(|parser| parser.pipeline(Kind::Close, 1))?)),
            _ => return Err(Error::invalid("a value has to stand here")),
        })
    }
}
