//! Keeping Secrets' values out of what others say about them.

use std::{collections::HashSet, fmt};

use serde_json::Value;

use crate::desired::decode;

/// What stands in place of a Secret's value.
pub(crate) const HIDDEN: &str = "(hidden)";

/// Shorter values are in every sentence by chance, and would be given away by the gaps they leave.
const SHORTEST: usize = 4;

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
        let mut found: Vec<_> = (self.encoded.iter())
            .flat_map(|encoded| spellings(encoded))
            .filter(|spelling| spelling.len() >= SHORTEST && text.contains(spelling))
            .collect();
        found.sort_unstable_by_key(|spelling| std::cmp::Reverse(spelling.len()));
        found.iter().fold(text.to_owned(), |text, spelling| text.replace(spelling, HIDDEN))
    }
}

fn spellings(encoded: &str) -> Vec<String> {
    let bytes = decode(&encoded.into()).unwrap_or_default();
    let plain = String::from_utf8_lossy(&bytes);
    let quoted = Value::from(plain.trim()).to_string();
    let as_go_bytes = bytes.iter().map(u8::to_string).collect::<Vec<_>>().join(" ");
    let mut spellings =
        vec![encoded.replace(['\r', '\n'], ""), quoted.trim_matches('"').to_owned(), as_go_bytes];
    spellings.extend(plain.lines().map(|line| line.trim().to_owned()));
    spellings
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use base64::{Engine, prelude::BASE64_STANDARD};
    use serde_json::json;

    use super::*;

    #[test]
    fn every_spelling_of_a_value_is_hidden() {
        let encoded = BASE64_STANDARD.encode("can\"ary\nsecond line\n");
        let mut redactor = Redactor::default();
        redactor.learn(&json!({"a": encoded, "short": "YQ=="}));
        for spelling in [&encoded, "can\"ary", r#"can\"ary\nsecond line"#, "second line"] {
            assert_eq!(redactor.scrub(&format!("a bad value: {spelling}!")), "a bad value: (hidden)!");
        }
    }
}
