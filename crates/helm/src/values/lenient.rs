//! Where Helm's validator, which is in Go, takes what ours would refuse.

use boon::{ErrorKind, Format};
use moorline_gotemplate::respell_pattern;
use serde_json::Value;

/// To Go nearly any text is an address, if it has a scheme where one is needed.
pub(super) const ADDRESS_FORMATS: [Format; 4] = [
    Format { name: "uri", func: has_scheme },
    Format { name: "iri", func: has_scheme },
    Format { name: "uri-reference", func: |_| Ok(()) },
    Format { name: "iri-reference", func: |_| Ok(()) },
];

fn has_scheme(value: &Value) -> Result<(), Box<dyn std::error::Error>> {
    let is_scheme =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    let is_fit =
        value.as_str().is_none_or(|text| text.split_once(':').is_some_and(|(name, _)| is_scheme(name)));
    if is_fit { Ok(()) } else { Err("the scheme is missing".into()) }
}

/// Respells Go's patterns, and drops the `$id`s that generators fill with a schema's own path.
pub(super) fn adapt(schema: &mut Value) {
    let respelt = |pattern: &str| respell_pattern(pattern).unwrap_or_else(|| pattern.to_owned());
    let fields = match schema {
        Value::Array(items) => return items.iter_mut().for_each(adapt),
        Value::Object(fields) => fields,
        _ => return,
    };
    fields.retain(|key, id| {
        key != "$id" || !id.as_str().is_some_and(|id| id.starts_with('#') && id.contains('/'))
    });
    for (key, inner) in fields {
        match (key.as_str(), &mut *inner) {
            ("enum" | "examples", Value::Array(_)) => continue,
            ("pattern", Value::String(pattern)) => *pattern = respelt(pattern),
            ("patternProperties", Value::Object(all)) => {
                *all = std::mem::take(all).into_iter().map(|(pattern, it)| (respelt(&pattern), it)).collect();
            }
            _ => {}
        }
        adapt(inner);
    }
}

/// Go divides exactly, so to it 0.3 is a multiple of 0.1.
pub(super) fn is_rounding(fault: &ErrorKind<'_, '_>) -> bool {
    let ErrorKind::MultipleOf { got, want } = fault else { return false };
    got.as_f64()
        .zip(want.as_f64())
        .is_some_and(|(got, want)| (got / want - (got / want).round()).abs() < 1e-9)
}
