//! Cutting a template into text and actions, and an action into tokens.

use bstr::ByteSlice;
use memchr::memmem::Finder;

use super::{MAX_TOKENS, Span};
use crate::{Error, Result, meter::limit, unicode};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Word,
    /// One or more fields, such as `.a.b`.
    Fields,
    Dot,
    Variable,
    Number,
    /// A string or a character, in any kind of quotes.
    Quoted,
    Declare,
    Assign,
    Comma,
    Pipe,
    Open,
    Close,
    /// The `}}`.
    End,
}

#[derive(Clone, Copy)]
pub(super) struct Token {
    pub(super) kind: Kind,
    pub(super) span: Span,
    pub(super) follows_space: bool,
}

pub(super) struct Lexer<'a> {
    text: &'a [u8],
    opening: Finder<'static>,
    pub(super) offset: usize,
    pub(super) count: usize,
}

fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a [u8]) -> Self {
        Self { text, opening: Finder::new("{{"), offset: 0, count: 0 }
    }

    fn rest(&self) -> &'a [u8] {
        self.text.get(self.offset..).unwrap_or_default()
    }

    pub(super) fn is_at_end(&self) -> bool {
        self.offset >= self.text.len()
    }

    /// The text up to the next action, and that action's tokens. A comment has none.
    pub(super) fn next(&mut self, tokens: &mut Vec<Token>) -> Result<Span> {
        tokens.clear();
        let (start, rest) = (self.offset, self.rest());
        let Some(length) = self.opening.find(rest) else {
            self.offset = self.text.len();
            return Ok(Span::new(start, self.offset));
        };
        self.offset += length + 2;
        let mut end = start + length;
        if matches!(self.rest(), [b'-', space, ..] if is_space(space)) {
            end -= rest.iter().take(length).rev().take_while(|byte| is_space(byte)).count();
            self.offset += 2;
        }
        self.count_one()?;
        if self.rest().starts_with(b"/*") { self.comment() } else { self.action(tokens) }?;
        Ok(Span::new(start, end))
    }

    fn count_one(&mut self) -> Result<()> {
        self.count += 1;
        match self.count > MAX_TOKENS {
            true => Err(limit(format!("the template has more than the limit of {MAX_TOKENS} words"))),
            false => Ok(()),
        }
    }

    fn comment(&mut self) -> Result<()> {
        let length = self.rest().get(2..).and_then(|rest| rest.find("*/"));
        self.offset += 4 + length.ok_or_else(|| Error::invalid("the comment has no */"))?;
        if self.close() { Ok(()) } else { Err(Error::invalid("*/ has to be followed at once by }} or -}}")) }
    }

    /// Passes the end of the action, if that comes next.
    fn close(&mut self) -> bool {
        match self.rest() {
            [b'}', b'}', ..] => self.offset += 2,
            [space, b'-', b'}', b'}', after @ ..] if is_space(space) => {
                self.offset += 4 + after.iter().take_while(|byte| is_space(byte)).count();
            }
            _ => return false,
        }
        true
    }

    fn action(&mut self, tokens: &mut Vec<Token>) -> Result<()> {
        let (opening, mut follows_space) = (self.offset, false);
        loop {
            let start = self.offset;
            if self.close() {
                tokens.push(Token { kind: Kind::End, span: Span::new(start, start), follows_space });
                return Ok(());
            }
            if self.is_at_end() {
                self.offset = opening;
                return Err(Error::invalid("the action has no }}"));
            }
            if self.rest().first().is_some_and(is_space) {
                (self.offset, follows_space) = (start + 1, true);
                continue;
            }
            let (kind, length) = token(self.rest())?;
            self.count_one()?;
            self.offset += length;
            tokens.push(Token { kind, span: Span::new(start, self.offset), follows_space });
            follows_space = false;
        }
    }
}

/// The kind and the length of the token with which `text` starts.
fn token(text: &[u8]) -> Result<(Kind, usize)> {
    Ok(match text {
        [b':', b'=', ..] => (Kind::Declare, 2),
        [b'=', ..] => (Kind::Assign, 1),
        [b',', ..] => (Kind::Comma, 1),
        [b'|', ..] => (Kind::Pipe, 1),
        [b'(', ..] => (Kind::Open, 1),
        [b')', ..] => (Kind::Close, 1),
        [quote @ (b'"' | b'\'' | b'`'), rest @ ..] => (Kind::Quoted, 1 + quoted_length(*quote, rest)?),
        [b'.', b'0'..=b'9', ..] | [b'+' | b'-' | b'0'..=b'9', ..] => (Kind::Number, number_length(text)),
        [b'$', rest @ ..] => (Kind::Variable, 1 + name_length(rest)?),
        [b'.', ..] => {
            let mut length = 0;
            while let Some([b'.', rest @ ..]) = text.get(length..) {
                match name_length(rest)? {
                    name if name == 0 || rest.first().is_some_and(u8::is_ascii_digit) => break,
                    name => length += 1 + name,
                }
            }
            if length == 0 { (Kind::Dot, 1) } else { (Kind::Fields, length) }
        }
        _ => match name_length(text) {
            Ok(0) => return Err(Error::invalid("a character that cannot stand here")),
            length => (Kind::Word, length?),
        },
    })
}

fn name_length(text: &[u8]) -> Result<usize> {
    let mut length = text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count();
    if text.get(length).is_some_and(|byte| !byte.is_ascii()) {
        length = unicode::name_length(text);
    }
    match text.get(length..).unwrap_or_default() {
        [] | [b'.' | b',' | b'|' | b':' | b'(' | b')', ..] | [b'}', b'}', ..] => Ok(length),
        [space, ..] if is_space(space) => Ok(length),
        [b'-', ..] => Err(Error::invalid(
            "a name cannot hold a dash; use `index` for such a key, and put a space before -}}",
        )),
        _ => Err(Error::invalid("a character that cannot stand here")),
    }
}

/// With the closing quote.
fn quoted_length(quote: u8, text: &[u8]) -> Result<usize> {
    let mut bytes = text.iter().enumerate();
    while let Some((index, byte)) = bytes.next() {
        match byte {
            _ if *byte == quote => return Ok(index + 1),
            _ if quote == b'`' => {}
            b'\n' => break,
            b'\\' => _ = bytes.next(),
            _ => {}
        }
    }
    Err(Error::invalid("the string has no closing quote"))
}

/// Takes all that could belong to a number. Whether it is one shows when it is read.
fn number_length(text: &[u8]) -> usize {
    let goes_on = |pair: &&[u8]| match pair {
        [b'e' | b'E' | b'p' | b'P', b'+' | b'-'] => true,
        _ => pair.last().is_some_and(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.')),
    };
    1 + text.windows(2).take_while(goes_on).count()
}
