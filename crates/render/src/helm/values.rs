//! Handing values to Helm.
//!
//! Files are read here and written again, so that they are confined and decoded like any other, their
//! errors have lines, and no name of theirs can pass for a URL.

use std::{cmp::Reverse, fs, path::Path};

use moorline_manifest::{Findings, Problem, Problems, to_yaml};
use serde_json::Value;

use crate::{Values, context::Context, encrypted::Encrypted};

/// Masking a shorter value would only garble a message.
const SHORTEST_MASKED: usize = 6;

/// The values of one chart, as arguments for a Helm that runs in the scratch directory.
pub(super) struct Staged {
    arguments: Vec<String>,
    /// Longest first, so that one inside another leaves no remainder.
    strings: Vec<String>,
}

impl Staged {
    pub(super) fn write(context: &Context, chart: &Path, scratch: &Path) -> Result<Self, Problems> {
        let mut staged = Self { arguments: Vec::new(), strings: Vec::new() };
        let mut maps = Findings::default();
        for values in &context.options.values {
            match values {
                Values::File(path) => maps.append(read(context, path)),
                Values::Data(data) => maps.items.push(data.clone()),
                Values::Set(pairs) => {
                    staged.arguments.push(format!("--set={pairs}"));
                    let values =
                        pairs.split(',').map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value));
                    staged.strings.extend(values.map(str::to_owned));
                }
            }
        }
        for (index, map) in maps.into_result()?.iter().enumerate() {
            let name = format!("values-{index}.yaml");
            let written = fs::write(scratch.join(&name), to_yaml(map));
            written.map_err(|error| {
                context.problem(chart, format_args!("cannot pass values to helm: {error}"))
            })?;
            staged.arguments.push(format!("--values={name}"));
            collect_strings(map, &mut staged.strings);
        }
        staged.strings.retain(|text| text.len() >= SHORTEST_MASKED);
        staged.strings.sort_unstable_by_key(|text| Reverse(text.len()));
        Ok(staged)
    }

    pub(super) fn arguments(&self) -> &[String] {
        &self.arguments
    }

    /// Hides the values in one of Helm's messages, since any of them may be bound for a Secret.
    pub(super) fn mask(&self, message: &str) -> String {
        self.strings.iter().fold(message.to_owned(), |message, text| mask_word(&message, text))
    }
}

/// A value that is only part of a name or a path, as `postgres` is of `postgres/templates`, stays.
fn mask_word(message: &str, value: &str) -> String {
    let joins = |c: char| c.is_alphanumeric() || "/_".contains(c);
    let (mut masked, mut end) = (String::new(), 0);
    for (start, _) in message.match_indices(value) {
        let (before, after) = (&message[..start], &message[start + value.len()..]);
        if !before.ends_with(joins) && !after.starts_with(joins) {
            masked.extend([&message[end..start], "(value not shown)"]);
            end = start + value.len();
        }
    }
    masked + &message[end..]
}

fn read(context: &Context, path: &Path) -> Findings<Value> {
    let mut found = Findings::default();
    let documents = match context.read_input(path) {
        (origin, Ok(text)) => found.absorb(context.reader().documents(text, &origin)),
        (_, Err(problem)) => return problem.into(),
    };
    for document in documents {
        let origin = document.origin().clone();
        if document.value["sops"]["mac"].is_string() {
            found.errors.push(Encrypted::SOPS.of_file(origin));
        } else if document.value.is_object() {
            found.items.push(document.value);
        } else {
            found.errors.push(Problem::new(origin, "expected values in the form `name: value`"));
        }
    }
    found
}

fn collect_strings(value: &Value, strings: &mut Vec<String>) {
    match value {
        Value::String(text) => strings.push(text.clone()),
        Value::Array(items) => items.iter().for_each(|item| collect_strings(item, strings)),
        Value::Object(fields) => fields.values().for_each(|field| collect_strings(field, strings)),
        _ => {}
    }
}
