//! Upper and lower case, and the ways to join the words of a name.

use crate::{
    Call, Function,
    Param::Text,
    Result, Value,
    unicode::{self, is_upper, lower, upper},
};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("upper", &[Text], |call| mapped(call, |_, c| upper(c))),
    Function::new("lower", &[Text], |call| mapped(call, |_, c| lower(c))),
    Function::new("title", &[Text], |call| {
        mapped(call, |before, c| if parts_words(before) { upper(c) } else { c })
    }),
    Function::new("untitle", &[Text], |call| {
        mapped(call, |before, c| if before.is_whitespace() { lower(c) } else { c })
    }),
    Function::new("swapcase", &[Text], |call| {
        mapped(call, |_, c| if is_upper(c) { lower(c) } else { upper(c) })
    }),
    Function::new("camelcase", &[Text], |call| Ok(pascal(&unicode::lossy(call.text(0))).into())),
    Function::new("snakecase", &[Text], |call| Ok(connected(&unicode::lossy(call.text(0)), '_').into())),
    Function::new("kebabcase", &[Text], |call| Ok(connected(&unicode::lossy(call.text(0)), '-').into())),
];

/// `map` also gets the character before.
fn mapped(call: Call<'_>, map: fn(char, char) -> char) -> Result<Value> {
    let text = unicode::lossy(call.text(0));
    Ok(std::iter::once(' ')
        .chain(text.chars())
        .zip(text.chars())
        .map(|(before, c)| map(before, c))
        .collect::<String>()
        .into())
}

fn parts_words(c: char) -> bool {
    if c.is_ascii() { !c.is_ascii_alphanumeric() && c != '_' } else { c.is_whitespace() }
}

fn is_connector(c: char) -> bool {
    c == '-' || c == '_' || c.is_whitespace()
}

/// Drops one connector between two words, and lowers the capitals that follow a word's first.
fn pascal(text: &str) -> String {
    let words = text.trim_start_matches(is_connector);
    let mut out = text[..text.len() - words.len()].to_owned();
    // Sprig doubles the last character of a text that has only connectors.
    out.extend(text.chars().last().filter(|_| words.is_empty()));
    let (mut starts_word, mut is_in_capitals) = (true, false);
    for (index, c) in words.char_indices() {
        if is_connector(c) {
            out.push(c);
        } else if starts_word {
            if index > 0 {
                out.pop();
            }
            out.push(upper(c));
            is_in_capitals = is_upper(c);
        } else {
            is_in_capitals &= is_upper(c);
            out.push(if is_in_capitals { lower(c) } else { c });
        }
        starts_word = is_connector(c);
    }
    out
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Connector,
    Punctuation,
    Capital,
    Small,
    Number,
    Other,
}

fn class(c: char) -> Class {
    let is_chinese =
        matches!(c, '\u{4e00}'..='\u{9fcc}' | '\u{3400}'..='\u{4d85}' | '\u{20000}'..='\u{2b81d}');
    match c {
        _ if is_connector(c) => Class::Connector,
        _ if unicode::is_punctuation(c) => Class::Punctuation,
        _ if is_upper(c) => Class::Capital,
        _ if unicode::is_letter(c) && !is_chinese => Class::Small,
        _ if c.is_numeric() => Class::Number,
        _ => Class::Other,
    }
}

/// The first word of a text, and the rest. `HTTPServer` starts with `HTTP`.
fn word(text: &str) -> Option<(Class, &str, &str)> {
    let first = text.chars().next()?;
    let (kind, tail) = (class(first), &text[first.len_utf8()..]);
    let starts_small = |text: &str| text.starts_with(|c| class(c) == Class::Small);
    let rest = match kind {
        Class::Punctuation => tail.trim_start_matches(unicode::is_punctuation),
        Class::Capital if starts_small(tail) => tail.trim_start_matches(|c| class(c) == Class::Small),
        _ => tail.trim_start_matches(|c| class(c) == kind),
    };
    let word = &text[..text.len() - rest.len()];
    let word = word.strip_suffix(is_upper).filter(|_| starts_small(rest)).unwrap_or(word);
    Some((kind, word, &text[word.len()..]))
}

/// A number joins the word before it, as in `bld4_floor`, unless small letters follow, as in `http_2xx`.
fn connected(mut text: &str, connector: char) -> String {
    let (mut out, mut before, mut follows_number) = (String::new(), Class::Connector, false);
    let is_gap = |class| matches!(class, Class::Connector | Class::Punctuation);
    while let Some((kind, this, rest)) = word(text) {
        let is_apart = match kind {
            _ if is_gap(before) || is_gap(kind) => false,
            Class::Small | Class::Number if follows_number => false,
            Class::Number => rest.starts_with(|c| class(c) == Class::Small),
            _ => true,
        };
        out.extend(is_apart.then_some(connector));
        out.extend(this.chars().map(|c| match kind {
            Class::Connector => connector,
            Class::Capital => lower(c),
            _ => c,
        }));
        follows_number = kind == Class::Number || follows_number && kind == Class::Small;
        (before, text) = (kind, rest);
    }
    out
}
