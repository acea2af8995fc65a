//! Numbers, strings and characters, as Go writes them.

use bstr::ByteVec;

use super::{Number, Term};
use crate::{Error, Result, numbers};

pub(super) fn number(text: &[u8]) -> Result<Number> {
    let text = str::from_utf8(text).unwrap_or_default();
    if text.ends_with('i') {
        return Err(Error::unsupported("a complex number"));
    }
    let number = match numbers::parse_int(text) {
        Some(int) if int > i64::MAX.into() => Some(Number::Large(int as f64)),
        Some(int) => i64::try_from(int).ok().map(Number::Int),
        None if text.contains(['.', 'e', 'E', 'p', 'P']) => numbers::parse_float(text).map(Number::Float),
        None => None,
    };
    number.ok_or_else(|| Error::invalid("this is not a valid number").about(text.as_bytes()))
}

pub(super) fn quoted(text: &[u8]) -> Result<Term> {
    let term = match text {
        [b'`', raw @ .., _] => Some(Term::Text(raw.iter().copied().filter(|byte| *byte != b'\r').collect())),
        [b'"', inner @ .., _] => unescape(inner, b'"').map(|text| Term::Text(text.into())),
        [_, inner @ .., _] => {
            unescape(inner, b'\'').and_then(|text| match (&*text, bstr::decode_utf8(&text)) {
                ([byte], _) => Some(Term::Number(Number::Int((*byte).into()))),
                (_, (Some(c), length)) if length == text.len() => Some(Term::Number(Number::Int(c as i64))),
                _ => None,
            })
        }
        _ => None,
    };
    term.ok_or_else(|| match text.first() {
        Some(b'\'') => Error::invalid("single quotes hold one character; put a string in double quotes"),
        _ => Error::invalid("the string has an escape that Go does not know; double the backslash"),
    })
}

fn unescape(mut text: &[u8], quote: u8) -> Option<Vec<u8>> {
    let mut plain = Vec::with_capacity(text.len());
    while let Some(backslash) = memchr::memchr(b'\\', text) {
        let (before, escape) = text.split_at_checked(backslash)?;
        plain.extend_from_slice(before);
        let code = |digits: std::ops::Range<usize>, radix| {
            escape
                .get(digits)?
                .iter()
                .try_fold(0, |code, digit| Some(code * radix + char::from(*digit).to_digit(radix)?))
        };
        let letter = *escape.get(1)?;
        let length = match letter {
            b'x' => code(2..4, 16).map(|byte| plain.push(byte as u8)).and(Some(4)),
            b'0'..=b'3' => code(1..4, 8).map(|byte| plain.push(byte as u8)).and(Some(4)),
            b'u' => code(2..6, 16).and_then(char::from_u32).map(|c| plain.push_char(c)).and(Some(6)),
            b'U' => code(2..10, 16).and_then(char::from_u32).map(|c| plain.push_char(c)).and(Some(10)),
            _ => {
                let mut simple =
                    b"abfnrtv\\".iter().zip(*b"\x07\x08\x0c\n\r\t\x0b\\").chain([(&quote, quote)]);
                simple.find(|(name, _)| **name == letter).map(|(_, byte)| plain.push(byte)).and(Some(2))
            }
        };
        text = escape.get(length?..)?;
    }
    plain.extend_from_slice(text);
    Some(plain)
}
