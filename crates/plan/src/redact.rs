//! Keeping Secrets' values out of what others say about them.

use std::{collections::HashSet, fmt, ops::Range};

use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::Value;

use crate::desired::decode;

/// What stands in place of a Secret's value.
pub(crate) const HIDDEN: &str = "(hidden)";

/// Shorter values are in every sentence by chance, and would be given away by the gaps they leave.
const SHORTEST: usize = 4;
/// The lengths of the values that are also sought in encoded text.
const SHORTEST_WRAPPED: usize = 6;
const LONGEST_WRAPPED: usize = 4096;
const NOT_IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// The server's stock phrases, by which an error is recognised. A value that is a mere part of one, as `webhook`
/// is, is not being quoted there. Hiding it would change what the error means, and the gap would give it away.
const STOCK_PHRASES: [&str; 17] = [
    "failed to create typed patch object",
    "failed to convert",
    " is forbidden: User ",
    "conversion webhook for",
    "failed calling webhook \"",
    "\" denied the request",
    "\" does not support dry run",
    " is already allocated",
    ": exceeded quota:",
    ": field is immutable",
    " is immutable",
    "when `immutable` is set",
    ": may not change once set",
    ": cannot change roleRef",
    ": updates to statefulset spec for fields other than",
    ": pod updates may not change fields other than",
    " may not be changed in an update",
];

/// Removes known secret values from text that a server, a webhook or a controller wrote.
#[derive(Clone, Default)]
pub struct Redactor {
    encoded: HashSet<String>,
}

impl Redactor {
    /// Learns the values in a Secret's `data`.
    pub fn learn(&mut self, data: &Value) {
        let values = data.as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str());
        self.encoded.extend(values.map(str::to_owned));
    }

    /// `text` without any known value, whether encoded, decoded, quoted or cut into lines.
    pub fn scrub(&self, text: &str) -> String {
        let stock: Vec<_> = STOCK_PHRASES.iter().flat_map(|phrase| places(text, phrase)).collect();
        let is_stock = |place: &Range<usize>| {
            stock.iter().any(|it| it.start <= place.start && place.end <= it.end && it != place)
        };
        let found = self.spellings().flat_map(|spelling| places(text, &spelling));
        without(text, found.filter(|place| !is_stock(place)).collect())
    }

    pub(crate) fn spellings(&self) -> impl Iterator<Item = String> {
        self.encoded
            .iter()
            .flat_map(|encoded| spellings(encoded))
            .filter(|spelling| spelling.len() >= SHORTEST)
    }
}

fn places(text: &str, part: &str) -> Vec<Range<usize>> {
    let Some((first, _)) = part.trim().split_once(' ') else {
        return text.match_indices(part).map(|(start, _)| start..start + part.len()).collect();
    };
    // A first word can overlap itself, as `aa` does in `aaa b`.
    let next = |from: usize| text.get(from..)?.find(first).map(|distance| from + distance);
    let step = first.chars().next().map_or(1, char::len_utf8);
    std::iter::successors(next(0), |start| next(start + step))
        .filter_map(|start| place_at(text, start, part))
        .collect()
}

/// A space in `part` also stands for a line break and its indent, which is how YAML folds a long value.
pub(crate) fn place_at(text: &str, start: usize, part: &str) -> Option<Range<usize>> {
    let mut words = part.trim().split(' ').filter(|word| !word.is_empty());
    let rest = text.get(start..)?.strip_prefix(words.next()?)?;
    let rest = words.try_fold(rest, |rest, word| {
        rest.strip_prefix([' ', '\n'])?.trim_start_matches([' ', '\n']).strip_prefix(word)
    })?;
    Some(start..text.len() - rest.len())
}

/// `text` with each of `places` hidden.
pub(crate) fn without(text: &str, mut places: Vec<Range<usize>>) -> String {
    places.sort_unstable_by_key(|place| place.start);
    let (mut scrubbed, mut end) = (String::new(), 0);
    for place in places {
        // Values that overlap go as one.
        if place.start >= end {
            scrubbed.extend([&text[end..place.start], HIDDEN]);
        }
        end = end.max(place.end);
    }
    scrubbed + &text[end..]
}

fn spellings(encoded: &str) -> Vec<String> {
    let bytes = decode(&encoded.into()).unwrap_or_default();
    let plain = String::from_utf8_lossy(&bytes);
    let quoted = Value::from(plain.trim()).to_string();
    let as_go_bytes = bytes.iter().map(u8::to_string).collect::<Vec<_>>().join(" ");
    let mut spellings =
        vec![encoded.replace(['\r', '\n'], ""), quoted.trim_matches('"').to_owned(), as_go_bytes];
    spellings.extend(plain.lines().map(|line| line.trim().to_owned()));
    // Helm reads a number as a float, which Go prints with an exponent from a million on.
    if let Some(number) = plain.parse::<f64>().ok().filter(|number| number.abs() >= 1e6)
        && let Some((digits, exponent)) = format!("{number:e}").split_once('e')
    {
        spellings.push(format!("{digits}e+{exponent:0>2}"));
    }
    // A template passes a password through these on its way into a URL, a header or a file.
    if (SHORTEST_WRAPPED..=LONGEST_WRAPPED).contains(&bytes.len()) {
        let in_path = percent_encode(&bytes, NOT_IN_URL).to_string();
        let in_json = spellings[1].replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026");
        spellings.extend([in_path.replace("%20", "+"), in_path, in_json, plain.replace('\'', "''")]);
        spellings.extend((0..3).map(|before| within_base64(&bytes, before)));
    }
    spellings
}

/// The characters that depend on `bytes` alone, in the Base64 of a text that has so many bytes `before` them.
fn within_base64(bytes: &[u8], before: usize) -> String {
    let encoded = BASE64_STANDARD.encode([&[0; 2][..before], bytes].concat());
    encoded[(before * 8).div_ceil(6)..(before + bytes.len()) * 8 / 6].to_owned()
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_hidden_within_a_url_and_within_base64() {
        let mut redactor = Redactor::default();
        redactor.learn(&json!({"a": BASE64_STANDARD.encode("p@ss w/'rd&1")}));
        let encoded = ["a:", "ab:", "abc:"].map(|user| BASE64_STANDARD.encode(format!("{user}p@ss w/'rd&1")));
        let escaped =
            ["p%40ss+w%2F%27rd%261", "p%40ss%20w%2F%27rd%261", "p@ss w/''rd&1", r"p@ss w/'rd\u00261"];
        for text in encoded.iter().map(String::as_str).chain(escaped) {
            let left = redactor.scrub(text).replace(HIDDEN, "");
            assert!(left.len() + 12 < text.len() + 1, "{text}");
        }
    }

    #[test]
    fn every_spelling_of_a_value_is_hidden() {
        let encoded = BASE64_STANDARD.encode("can\"ary\nsecond line\n");
        let mut redactor = Redactor::default();
        redactor.learn(&json!({"a": encoded, "short": "YQ=="}));
        for spelling in [&encoded, "can\"ary", r#"can\"ary\nsecond line"#, "second line"] {
            assert_eq!(redactor.scrub(&format!("a bad value: {spelling}!")), "a bad value: (hidden)!");
        }
    }

    #[test]
    fn a_value_is_hidden_where_it_is_quoted_and_not_in_the_servers_own_words() {
        for (values, text, expected) in [
            (["immutable", ""], r#""immutable": field is immutable"#, r#""(hidden)": field is immutable"#),
            (["User", ""], r#"x is forbidden: User "a""#, r#"x is forbidden: User "a""#),
            (["dry run", ""], r#""w" does not support dry run"#, r#""w" does not support dry run"#),
            (["love is immutable", ""], "bad: love is immutable", "bad: (hidden)"),
            (["correct horse battery", ""], "a: correct horse\n    battery\n", "a: (hidden)\n"),
            (["aa bb", ""], "aaa bb, aabb", "a(hidden), aabb"),
            (["12345678", ""], r#"pin: "1.2345678e+07""#, r#"pin: "(hidden)""#),
            (["abcdef", "defghi"], "abcdefghi", "(hidden)"),
            (["longer one", "hidden"], "longer one", "(hidden)"),
        ] {
            let mut redactor = Redactor::default();
            values.iter().for_each(|value| redactor.learn(&json!({"a": BASE64_STANDARD.encode(value)})));
            assert_eq!(redactor.scrub(text), expected);
        }
    }
}
