//! The grammar of `${...}`.

const MAX_NESTING: usize = 32;
/// A parsed expression, like a compiled pattern, takes about a hundred times the memory of its text.
const MAX_EXPRESSION_BYTES: usize = 64 << 10;

const UNSUPPORTED: &str = "invalid `${...}` expression; write `$${` to keep it as text";

/// One `${...}`.
pub(super) struct Expression<'a> {
    pub(super) name: &'a str,
    pub(super) operation: Operation<'a>,
}

pub(super) enum Operation<'a> {
    Value,
    Length,
    Default(Word<'a>),
    Case { upper: bool, all: bool },
    Substring { offset: Word<'a>, length: Option<Word<'a>> },
    Strip { suffix: bool, longest: bool, pattern: Word<'a> },
    Replace { which: Which, from: Word<'a>, to: Word<'a> },
}

pub(super) enum Which {
    First,
    All,
    Prefix,
    Suffix,
}

/// An argument: text and nested expressions.
pub(super) type Word<'a> = Vec<Part<'a>>;

pub(super) enum Part<'a> {
    Text(char),
    Nested(Expression<'a>),
}

impl Expression<'_> {
    /// clusterctl takes any argument for a default, even a pattern.
    pub(super) fn has_argument(&self) -> bool {
        match &self.operation {
            Operation::Value | Operation::Length | Operation::Case { .. } => false,
            Operation::Default(word)
            | Operation::Substring { offset: word, .. }
            | Operation::Strip { pattern: word, .. }
            | Operation::Replace { from: word, .. } => !word.is_empty(),
        }
    }
}

/// Parses the text after a `${`, and returns what follows the closing brace.
pub(super) fn expression(text: &str) -> Result<(Expression<'_>, &str), String> {
    let mut parser = Parser { rest: text, total: text.len() };
    parser.expression(1).map(|expression| (expression, parser.rest))
}

/// Refuses an expression, or a pattern with its variables, of this many bytes if that is too long.
pub(super) fn check_length(bytes: usize) -> Result<(), String> {
    if bytes > MAX_EXPRESSION_BYTES {
        let limit = MAX_EXPRESSION_BYTES >> 10;
        return Err(format!("`${{...}}` is longer than the limit of {limit} KiB; close or shorten it"));
    }
    Ok(())
}

struct Parser<'a> {
    rest: &'a str,
    /// How long `rest` was at first.
    total: usize,
}

fn is_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

impl<'a> Parser<'a> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.eat(token) { Ok(()) } else { Err(UNSUPPORTED.to_owned()) }
    }

    fn expression(&mut self, depth: usize) -> Result<Expression<'a>, String> {
        if depth > MAX_NESTING {
            return Err(format!("`${{...}}` is nested more than {MAX_NESTING} deep; simplify it"));
        }
        // Only the plain form may have spaces around the name.
        let after_name = self.rest.trim_start().trim_start_matches(is_name);
        let is_plain = after_name.trim_start().starts_with('}');
        if is_plain {
            self.rest = self.rest.trim_start();
        }
        let is_length = self.eat("#");
        let (name, rest) = self.rest.split_at(self.rest.find(|c| !is_name(c)).unwrap_or(self.rest.len()));
        self.rest = if is_plain { rest.trim_start() } else { rest };
        if name.is_empty() {
            return Err(UNSUPPORTED.to_owned());
        }
        let operation = if is_length { Operation::Length } else { self.operation(depth)? };
        self.expect("}")?;
        Ok(Expression { name, operation })
    }

    fn operation(&mut self, depth: usize) -> Result<Operation<'a>, String> {
        Ok(if [":=", ":-", ":?", ":+", "="].iter().any(|operator| self.eat(operator)) {
            Operation::Default(self.word("}", false, depth)?)
        } else if self.eat(":") {
            let offset = self.word(":}", false, depth)?;
            let length = self.eat(":").then(|| self.word("}", false, depth)).transpose()?;
            Operation::Substring { offset, length }
        } else if let Some(sign) = ["^", ","].into_iter().find(|sign| self.eat(sign)) {
            Operation::Case { upper: sign == "^", all: self.eat(sign) }
        } else if let Some(sign) = ["#", "%"].into_iter().find(|sign| self.eat(sign)) {
            Operation::Strip {
                suffix: sign == "%",
                longest: self.eat(sign),
                pattern: self.word("}", false, depth)?,
            }
        } else if self.eat("/") {
            let marks = [("/", Which::All), ("#", Which::Prefix), ("%", Which::Suffix)];
            let which =
                marks.into_iter().find(|(mark, _)| self.eat(mark)).map_or(Which::First, |(_, which)| which);
            let from = self.word("/}", true, depth)?;
            self.expect("/")?;
            Operation::Replace { which, from, to: self.word("}", true, depth)? }
        } else {
            Operation::Value
        })
    }

    fn word(&mut self, ends: &str, has_escapes: bool, depth: usize) -> Result<Word<'a>, String> {
        let mut word = Vec::new();
        while let Some(c) = self.rest.chars().next().filter(|c| !ends.contains(*c)) {
            check_length(self.total - self.rest.len())?;
            word.push(if self.eat("${") {
                Part::Nested(self.expression(depth + 1)?)
            } else if has_escapes && self.eat(r"\/") {
                Part::Text('/')
            } else if has_escapes && self.eat(r"\\") {
                Part::Text('\\')
            } else {
                self.eat(c.encode_utf8(&mut [0; 4]));
                Part::Text(c)
            });
        }
        Ok(word)
    }
}
