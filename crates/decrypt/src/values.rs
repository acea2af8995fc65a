//! Which parts of a decrypted file have to be hidden wherever they end up.

use moorline_manifest::{Origin, Reader, decode};
use serde_json::Value;

/// What names an object has to be shown, or no plan could be read.
pub(crate) const IDENTITY: [&str; 4] = ["apiVersion:", "kind:", "metadata:name:", "metadata:namespace:"];

/// The values of YAML or JSON. Of any other text, the whole of it and what follows each `=`.
pub(crate) fn in_file(content: &[u8]) -> Vec<Vec<u8>> {
    let origin = Origin::new("");
    let Ok(text) = decode(content, &origin) else { return vec![content.to_vec()] };
    let documents =
        Reader::new().last_key_wins(true).documents(&*text, &origin).into_result().unwrap_or_default();
    let mut values = Vec::new();
    if documents.is_empty() || documents.iter().any(|it| !it.value.is_object()) {
        let assigned = text.lines().filter_map(|line| line.split_once('=')).map(|(_, value)| value.trim());
        values.extend(
            assigned.map(|value| value.trim_matches(['"', '\'']).into()).chain([text.as_bytes().into()]),
        );
    } else {
        for document in &documents {
            collect(&document.value, "", document.value["kind"].is_string(), &mut values);
        }
        values.extend(text.lines().flat_map(lost_in_parsing).map(Vec::from));
    }
    values
}

/// A line's comment, and its number as it is written. Both are there in a copy of the file.
fn lost_in_parsing(line: &str) -> impl Iterator<Item = &str> {
    let (data, comment) = line.split_at(line.find('#').unwrap_or(line.len()));
    let last = data.trim_end().rsplit(' ').next();
    let number =
        last.filter(|word| word.starts_with(|first: char| first.is_ascii_digit()) && !word.ends_with(':'));
    number.into_iter().chain(Some(comment).filter(|comment| !comment.is_empty()))
}

fn collect(value: &Value, path: &str, is_manifest: bool, values: &mut Vec<Vec<u8>>) {
    match value {
        _ if is_manifest && IDENTITY.contains(&path) => {}
        Value::String(text) => values.push(text.as_bytes().into()),
        Value::Number(number) => values.push(number.to_string().into()),
        Value::Array(items) => items.iter().for_each(|item| collect(item, path, is_manifest, values)),
        Value::Object(fields) => {
            fields
                .iter()
                .for_each(|(key, field)| collect(field, &format!("{path}{key}:"), is_manifest, values));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_is_secret_but_an_objects_name() {
        for (file, expected) in [
            ("kind: Secret\nmetadata: {name: db}\ndata: {a: x, b: [1, true]}", &["x", "1"][..]),
            ("metadata: {name: db}", &["db"]),
            ("A=x\nB=\"y z\"\n", &["x", "y z", "A=x\nB=\"y z\"\n"]),
            ("a: 1.50 # was 2", &["1.5", "1.50", "# was 2"]),
            ("token", &["token"]),
        ] {
            assert_eq!(in_file(file.as_bytes()), Vec::from_iter(expected.iter().map(|it| it.as_bytes())));
        }
    }
}
