//! Characters as Go sees them. Its strings are bytes, which need not be UTF-8.

use std::borrow::Cow;

use icu_properties::{
    CodePointMapData,
    props::{GeneralCategory, GeneralCategoryGroup as Group},
};

/// Each character with its bytes. Every byte that is not UTF-8 is a replacement character of its own.
pub(crate) fn characters(text: &[u8]) -> impl Iterator<Item = (char, &[u8])> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let (character, length) = match bstr::decode_utf8(rest) {
            (Some(character), length) => (character, length),
            (None, length) => (char::REPLACEMENT_CHARACTER, length.min(1)),
        };
        let (bytes, after) = rest.split_at_checked(length).filter(|_| length > 0)?;
        rest = after;
        Some((character, bytes))
    })
}

/// The text that Go makes of these bytes when it needs UTF-8.
pub fn lossy(text: &[u8]) -> Cow<'_, str> {
    str::from_utf8(text)
        .map_or_else(|_| characters(text).map(|(character, _)| character).collect(), Cow::from)
}

fn is_in(group: Group, character: char) -> bool {
    group.contains(CodePointMapData::<GeneralCategory>::new().get(character))
}

/// `unicode.IsPrint`.
pub fn is_printable(character: char) -> bool {
    match character {
        ' '..='~' => true,
        _ => !is_in(Group::Other, character) && !is_in(Group::Separator, character),
    }
}

/// `unicode.IsLetter`.
pub fn is_letter(character: char) -> bool {
    is_in(Group::Letter, character)
}

/// `unicode.IsDigit`.
pub fn is_digit(character: char) -> bool {
    is_in(Group::DecimalNumber, character)
}

/// The bytes of the letters, digits and underscores with which a text starts.
pub(crate) fn name_length(text: &[u8]) -> usize {
    characters(text)
        .take_while(|(c, _)| *c == '_' || is_letter(*c) || is_digit(*c))
        .map(|(_, it)| it.len())
        .sum()
}

pub(crate) fn is_upper(character: char) -> bool {
    is_in(Group::UppercaseLetter, character)
}

pub(crate) fn is_punctuation(character: char) -> bool {
    is_in(Group::Punctuation, character)
}

/// Go maps one character to one, so `ß` stays.
pub(crate) fn upper(character: char) -> char {
    let mut mapped = character.to_uppercase();
    mapped.next().filter(|_| mapped.len() == 0).unwrap_or(character)
}

pub(crate) fn lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}
