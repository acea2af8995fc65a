//! Patterns of file names. Helm has two kinds, and neither is the one of `.gitignore`.

use std::ops::RangeInclusive;

const MAX_PATTERN_BYTES: usize = 1024;
const MAX_ALTERNATIVES: usize = 256;

#[derive(Clone, PartialEq)]
enum Token {
    Character(char),
    /// A character in one of the ranges or, with `false`, in none.
    Class(bool, Vec<RangeInclusive<char>>),
    /// Any text without a slash.
    Star,
    /// Any text.
    DoubleStar,
}

/// Alternatives, of which one has to match the whole path.
pub(crate) struct Glob(Vec<Vec<Token>>);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    /// Go's `filepath.Match`, for `.helmignore`.
    Ignore,
    /// For `.Files.Glob`. It adds `**` and `{a,b}`, and negates a class with `!`.
    Files,
}

impl Glob {
    /// Nothing if the pattern is not valid, or far larger than any in use.
    pub(crate) fn parse(pattern: &str, dialect: Dialect) -> Option<Self> {
        let mut rest = Some(pattern).filter(|pattern| pattern.len() <= MAX_PATTERN_BYTES)?;
        sequence(&mut rest, dialect, 0).map(Self)
    }

    /// Roughly the work of matching one character.
    pub(crate) fn size(&self) -> usize {
        self.0.iter().map(Vec::len).sum()
    }

    pub(crate) fn matches(&self, path: &str) -> bool {
        self.0.iter().any(|tokens| matches(tokens, path) || self.0.len() == 1 && overlaps(tokens, path))
    }
}

fn next(rest: &mut &str) -> Option<char> {
    let mut characters = rest.chars();
    characters.next().inspect(|_| *rest = characters.as_str())
}

fn take(rest: &mut &str, start: char) -> bool {
    rest.strip_prefix(start).inspect(|after| *rest = after).is_some()
}

/// Reads to the end, or within braces to the next comma or closing brace.
fn sequence(rest: &mut &str, dialect: Dialect, depth: usize) -> Option<Vec<Vec<Token>>> {
    let mut all = vec![Vec::new()];
    while depth == 0 || !rest.starts_with([',', '}']) {
        let token = match next(rest) {
            None => break,
            Some('{') if dialect == Dialect::Files && depth < 8 => {
                let mut choices = sequence(rest, dialect, depth + 1)?;
                while next(rest) == Some(',') {
                    choices.extend(sequence(rest, dialect, depth + 1)?);
                }
                (all.len() * choices.len() <= MAX_ALTERNATIVES).then_some(())?;
                all = all
                    .iter()
                    .flat_map(|start| choices.iter().map(move |end| [&**start, end].concat()))
                    .collect();
                continue;
            }
            Some('*') if take(rest, '*') => Token::DoubleStar,
            Some('*') => Token::Star,
            Some('?') => Token::Class(false, vec!['/'..='/']),
            Some('[') => class(rest, dialect)?,
            Some('\\') => Token::Character(next(rest)?),
            Some(character) => Token::Character(character),
        };
        all.iter_mut().for_each(|tokens| tokens.push(token.clone()));
    }
    Some(all)
}

fn class(rest: &mut &str, dialect: Dialect) -> Option<Token> {
    let is_member = !take(rest, if dialect == Dialect::Files { '!' } else { '^' });
    let member =
        |rest: &mut &str| if take(rest, '\\') { next(rest) } else { next(rest).filter(|c| *c != ']') };
    let mut ranges = Vec::new();
    while ranges.is_empty() || !take(rest, ']') {
        let low = member(rest)?;
        // A class of `.Files.Glob` is one range, or else a list in which a dash is itself.
        let is_range = (dialect == Dialect::Ignore || ranges.is_empty()) && take(rest, '-');
        ranges.push(low..=if is_range { member(rest)? } else { low });
        (!is_range || dialect == Dialect::Ignore || rest.starts_with(']')).then_some(())?;
    }
    Some(Token::Class(is_member, ranges))
}

/// Follows all ways through the pattern at once, so that many stars take no more time than few.
fn matches(tokens: &[Token], path: &str) -> bool {
    let skip_stars = |reached: &mut [bool]| {
        for (index, token) in tokens.iter().enumerate() {
            reached[index + 1] |= reached[index] && matches!(token, Token::Star | Token::DoubleStar);
        }
    };
    let mut reached = vec![false; tokens.len() + 1];
    reached[0] = true;
    skip_stars(&mut reached);
    for character in path.chars() {
        reached[tokens.len()] = false;
        for (index, token) in tokens.iter().enumerate().rev() {
            let (stays, passes) = match token {
                Token::Character(wanted) => (false, *wanted == character),
                Token::Class(is_member, ranges) => {
                    (false, ranges.iter().any(|it| it.contains(&character)) == *is_member)
                }
                Token::Star => (character != '/', false),
                Token::DoubleStar => (true, false),
            };
            reached[index + 1] |= reached[index] && passes;
            reached[index] &= stays;
        }
        if !reached.contains(&true) {
            return false;
        }
        skip_stars(&mut reached);
    }
    reached[tokens.len()]
}

/// In `a/**/b`, with no other wildcard, Helm lets the start and the end overlap. So that matches `a/b`.
fn overlaps(tokens: &[Token], path: &str) -> bool {
    let plain = |tokens: &[Token]| -> Option<String> {
        tokens.iter().map(|token| if let Token::Character(c) = token { Some(*c) } else { None }).collect()
    };
    let ends = tokens
        .iter()
        .position(|token| *token == Token::DoubleStar)
        .map(|at| (&tokens[..at], &tokens[at + 1..]));
    let ends = ends.and_then(|(start, end)| plain(start).zip(plain(end)));
    ends.is_some_and(|(start, end)| path.starts_with(&start) && path.ends_with(&end))
}
