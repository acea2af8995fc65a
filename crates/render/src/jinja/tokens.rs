//! Splits a template into text and tags, as far as `rewrite` needs. Reporting bad syntax is left to the engine.

use std::{borrow::Cow, sync::LazyLock};

use minijinja::syntax::SyntaxConfig;
use regex::Regex;

use super::fixed_regex;

static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| fixed_regex(r#"(?s)^(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[0-9A-Za-z_]+|[=!<>]=|.)"#));

/// A token takes a hundred times the memory of its text, here and again in the engine.
const MAX_TOKENS: usize = 100_000;
/// The time to compile a chain of operators grows with the square of its length.
const MAX_TAG_TOKENS: usize = 10_000;

const KEYWORDS: [&str; 8] = ["and", "else", "if", "import", "in", "is", "not", "or"];

pub(super) enum Piece<'a> {
    Text(&'a str),
    Expression(Vec<Token<'a>>),
    /// The first token names the statement.
    Statement(Vec<Token<'a>>),
}

pub(super) struct Token<'a> {
    pub(super) space: &'a str,
    pub(super) text: Cow<'a, str>,
    /// For an opening bracket, the index of the token that closes it.
    pub(super) closed_by: Option<usize>,
    /// Text to insert on either side.
    pub(super) before: String,
    pub(super) after: String,
    is_keyword: bool,
}

impl Token<'_> {
    pub(super) fn is_word(&self) -> bool {
        self.text.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
    }

    pub(super) fn is_name(&self) -> bool {
        self.is_word() && !self.is_keyword && !self.text.starts_with(|first: char| first.is_ascii_digit())
    }

    pub(super) fn is_string(&self) -> bool {
        self.text.starts_with(['"', '\''])
    }

    pub(super) fn ends_operand(&self) -> bool {
        (self.is_word() && !self.is_keyword) || self.is_string() || self.text.starts_with([')', ']', '}'])
    }
}

pub(super) fn split<'a>(template: &'a str, syntax: &SyntaxConfig) -> Result<Vec<Piece<'a>>, String> {
    let (block, variable, comment) =
        (syntax.block_delimiters(), syntax.variable_delimiters(), syntax.comment_delimiters());
    let mut delimiters = [block, variable, comment];
    delimiters.sort_by_key(|(open, _)| std::cmp::Reverse(open.len()));
    let (mut pieces, mut rest, mut count) = (Vec::new(), template, 0);
    while let Some((start, found)) = rest.char_indices().find_map(|(at, _)| {
        delimiters.iter().find(|(open, _)| rest[at..].starts_with(open)).map(|found| (at, *found))
    }) {
        let inside = &rest[start + found.0.len()..];
        let inside = inside.strip_prefix(['-', '+']).unwrap_or(inside);
        let tag = if found == comment {
            inside.find(comment.1).map(|end| (Vec::new(), &inside[end..]))
        } else {
            tokenize(inside, found.1, found == block)
        };
        let Some((tokens, after)) = tag else { break };
        count += tokens.len().max(1);
        if tokens.len() > MAX_TAG_TOKENS || count > MAX_TOKENS {
            return Err(format!(
                "the template passes the limit of {MAX_TAG_TOKENS} words and signs in a tag, or {MAX_TOKENS} in all; split it"
            ));
        }
        let is_raw = found == block && matches!(tokens.as_slice(), [only] if only.text == "raw");
        if found == comment || is_raw {
            let skipped = if is_raw { end_of_raw(after, block.0) } else { comment.1.len() };
            let (text, remainder) = rest.split_at(rest.len() - after.len() + skipped);
            pieces.push(Piece::Text(text));
            rest = remainder;
        } else {
            pieces.push(Piece::Text(&rest[..rest.len() - inside.len()]));
            pieces.push(if found == block { Piece::Statement(tokens) } else { Piece::Expression(tokens) });
            rest = after;
        }
    }
    pieces.push(Piece::Text(rest));
    Ok(pieces)
}

fn end_of_raw(text: &str, open: &str) -> usize {
    let ends_raw = |at: &usize| {
        text[at + open.len()..].trim_start_matches(['-', '+']).trim_start().starts_with("endraw")
    };
    text.match_indices(open).map(|(at, _)| at).find(ends_raw).unwrap_or(text.len())
}

/// The tokens of a tag, and the text from its closing delimiter on. It stops one token past the limit.
fn tokenize<'a>(mut rest: &'a str, close: &str, is_statement: bool) -> Option<(Vec<Token<'a>>, &'a str)> {
    let (mut tokens, mut open) = (Vec::<Token<'_>>::new(), Vec::new());
    loop {
        let (space, ahead) = rest.split_at(rest.len() - rest.trim_start().len());
        let is_closed = open.is_empty() && ahead.strip_prefix(['-', '+']).unwrap_or(ahead).starts_with(close);
        if is_closed || tokens.len() > MAX_TAG_TOKENS {
            return Some((tokens, rest));
        }
        let text = TOKEN.find(ahead)?.as_str();
        match text {
            // An unclosed string.
            "\"" | "'" => return None,
            "(" | "[" | "{" => open.push(tokens.len()),
            ")" | "]" | "}" => {
                let index = tokens.len();
                tokens.get_mut(open.pop()?)?.closed_by = Some(index);
            }
            _ => {}
        }
        let is_keyword = match tokens.last() {
            None if is_statement => true,
            Some(previous) if previous.text == "." => false,
            _ => KEYWORDS.contains(&text),
        };
        let (before, after) = Default::default();
        tokens.push(Token { space, text: text.into(), closed_by: None, before, after, is_keyword });
        rest = &ahead[text.len()..];
    }
}
