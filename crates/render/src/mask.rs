//! Hiding a renderer's values in its messages, since any of them may be bound for a Secret.

use std::{collections::BTreeSet, ops::Range, sync::LazyLock};

use base64::{Engine, prelude::BASE64_STANDARD};
use regex::Regex;
use serde_json::Value;

use crate::jinja::fixed_regex;

const HIDDEN: &str = "(value not shown)";
/// Masking a shorter value would only garble a message.
const SHORTEST: usize = 6;

/// Where a message says which file or field is at fault. A value that is a part of such a name, as `postgres` is
/// of `postgres/templates/a.yaml`, is there by chance.
static PLACES: LazyLock<Regex> = LazyLock::new(|| {
    fixed_regex(r"(?-u)[\w./-]*/[\w.-]+\.(?:ya?ml|json|tpl|txt|j2)\b(?::\d+)*|\.Values\b[\w.]*")
});

/// Finds values in one message.
pub(crate) struct Mask<'a> {
    message: &'a str,
    /// Those that the message holds.
    spellings: BTreeSet<String>,
}

impl<'a> Mask<'a> {
    pub(crate) fn over(message: &'a str) -> Self {
        Self { message, spellings: BTreeSet::new() }
    }

    /// Hides a text, also where it is quoted, encoded or cut into lines.
    pub(crate) fn hide(&mut self, text: &str) {
        if text.len() < SHORTEST {
            return;
        }
        let quoted = Value::from(text).to_string();
        let whole = [text, &quoted[1..quoted.len() - 1], &BASE64_STANDARD.encode(text)];
        for spelling in whole.into_iter().chain(text.lines().map(str::trim)) {
            if spelling.len() >= SHORTEST && self.message.contains(spelling) {
                self.spellings.insert(spelling.to_owned());
            }
        }
    }

    /// Hides the values in a Secret's `data`.
    pub(crate) fn hide_secret(&mut self, data: &Value) {
        for encoded in data.as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str()) {
            self.hide(encoded);
            self.hide(&String::from_utf8_lossy(&BASE64_STANDARD.decode(encoded).unwrap_or_default()));
        }
    }

    /// Hides each string and number in `value`, but for those that are `spared`.
    pub(crate) fn hide_all(&mut self, value: &Value, spared: &impl Fn(&str) -> bool) {
        match value {
            Value::String(text) if !spared(text) => self.hide(text),
            Value::Number(number) => {
                self.hide(&number.to_string());
                // To Helm every number is a float, and Go prints a large one with an exponent.
                let float = format!("{:e}", number.as_f64().unwrap_or_default());
                if let Some((digits, power)) = float.split_once('e') {
                    self.hide(&format!("{digits}e+{power:0>2}"));
                }
            }
            Value::Array(items) => items.iter().for_each(|item| self.hide_all(item, spared)),
            Value::Object(fields) => fields.values().for_each(|field| self.hide_all(field, spared)),
            _ => {}
        }
    }

    /// Lets stand what was to be hidden so far, if it `is_public`.
    pub(crate) fn spare(&mut self, is_public: impl Fn(&str) -> bool) {
        self.spellings.retain(|spelling| !is_public(spelling));
    }

    /// The message without the values.
    pub(crate) fn finish(self) -> String {
        let message = self.message;
        let places: Vec<_> = PLACES.find_iter(message).map(|place| place.range()).collect();
        let is_chance = |found: &Range<usize>| {
            let is_word = message[found.clone()].chars().all(|c| c.is_ascii_lowercase());
            let runs_on = message[..found.start].ends_with(char::is_alphabetic)
                || message[found.end..].starts_with(char::is_alphabetic);
            is_word && runs_on
                || places.iter().any(|it| it.start <= found.start && found.end <= it.end && it != found)
        };
        let found = self.spellings.iter().flat_map(|spelling| message.match_indices(spelling));
        let mut found: Vec<_> =
            found.map(|(start, text)| start..start + text.len()).filter(|it| !is_chance(it)).collect();
        found.sort_unstable_by_key(|found| found.start);
        let (mut masked, mut end) = (String::new(), 0);
        for found in found {
            // Values that overlap go as one.
            if found.start >= end {
                masked.extend([&message[end..found.start], HIDDEN]);
            }
            end = end.max(found.end);
        }
        masked + &message[end..]
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_hidden_in_every_spelling_and_a_place_stays() {
        for (values, message, expected) in [
            (json!("hunter22"), "db_hunter22/x, aHVudGVyMjI=", "db_#/x, #"),
            (json!("first \"one\"\nsecond"), r#"bad "first \"one\"\nsecond" or second"#, r##"bad "#" or #"##),
            (json!(["abc123", "123xyz"]), "abc123xyz", "#"),
            (json!({"pin": 12_345_678}), "12345678 or 1.2345678e+07", "# or #"),
            (json!("postgres"), "postgres/templates/a.yaml:1: postgres", "postgres/templates/a.yaml:1: #"),
            (json!("password"), "at <.Values.db.password>: passwords", "at <.Values.db.password>: passwords"),
            (json!("a/b/key.json"), "no a/b/key.json", "no #"),
            (json!("short"), "short", "short"),
        ] {
            let mut mask = Mask::over(message);
            mask.hide_all(&values, &|_| false);
            assert_eq!(mask.finish().replace(HIDDEN, "#"), expected);
        }
    }
}
