//! One chart's entries in a repository's `index.yaml`, which may list a hundred thousand others.

use std::collections::HashMap;

use moorline_manifest::{
    Origin, Reader, decode,
    field::{items, text},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

use super::Error;

/// An index that is not laid out as Helm writes it is read whole, up to this size.
const MAX_WHOLE_BYTES: usize = 8 << 20;

#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) version: String,
    pub(super) url: String,
    /// Empty if the index has none.
    pub(super) digest: String,
}

pub(super) fn entries(index: &[u8], chart: &str) -> Result<Vec<Entry>, Error> {
    let origin = Origin::new("its index.yaml");
    let index = decode(index, &origin).map_err(|problem| Error::Other(problem.to_string()))?;
    let read = |text: &str| {
        let mut documents = Reader::new().last_key_wins(true).documents(text, &origin).into_result();
        documents
            .as_mut()
            .map(|all| all.pop().map(|it| it.value).unwrap_or_default())
            .map_err(|it| it.to_string())
    };
    let listed = match in_json(&index, chart)
        .or_else(|| Some(read(section(&index, chart)?).ok()?.get_mut(chart)?.take()))
    {
        Some(listed) => listed,
        None if index.len() > MAX_WHOLE_BYTES && section(&index, chart).is_none() => Value::Null,
        None => {
            let whole = read(&index).ok().filter(|whole| whole["entries"].is_object());
            whole.ok_or_else(|| {
                Error::Other("its index.yaml is no index of charts; check the address".into())
            })?["entries"][chart]
                .take()
        }
    };
    let entry = |entry: &Value| {
        let url = items(&entry["urls"]).first()?.as_str()?.to_owned();
        Some(Entry { version: version_of(entry)?, url, digest: text(&entry["digest"]).to_owned() })
    };
    Ok(items(&listed).iter().filter_map(entry).collect())
}

/// The version in a `Chart.yaml`.
pub(super) fn version_in(metadata: &[u8]) -> Option<String> {
    let origin = Origin::new("Chart.yaml");
    version_of(
        &Reader::new()
            .last_key_wins(true)
            .documents(decode(metadata, &origin).ok()?, &origin)
            .items
            .first()?
            .value,
    )
}

fn version_of(metadata: &Value) -> Option<String> {
    match &metadata["version"] {
        Value::Number(number) => Some(number.to_string()),
        version => version.as_str().map(str::to_owned),
    }
}

fn in_json(index: &str, chart: &str) -> Option<Value> {
    #[derive(Deserialize)]
    struct Index<'a> {
        #[serde(borrow)]
        entries: HashMap<String, &'a RawValue>,
    }
    let Index { entries } = serde_json::from_str(index).ok()?;
    entries.get(chart).map_or(Some(Value::Null), |listed| serde_json::from_str(listed.get()).ok())
}

/// The lines of the chart's key under `entries`, found by their indentation alone.
fn section<'a>(index: &'a str, chart: &str) -> Option<&'a str> {
    let mut start = 0;
    let lines = index.split_inclusive('\n').map(|line| {
        start += line.len();
        let content = line.trim_start_matches(' ');
        (start - line.len(), line.len() - content.len(), content.trim_end())
    });
    let mut lines = lines.filter(|(.., content)| !content.is_empty() && !content.starts_with('#'));
    lines.find(|(_, indent, content)| *indent == 0 && *content == "entries:")?;
    let mut lines = lines.peekable();
    let level = lines.peek()?.1;
    let mut keys = lines
        .filter(|(_, indent, content)| *indent <= level && !content.starts_with("- ") && *content != "-");
    let is_wanted =
        |content: &str| content.strip_suffix(':').is_some_and(|key| key.trim_matches(['"', '\'']) == chart);
    let (first, ..) = keys
        .find(|(_, indent, content)| *indent < level || is_wanted(content))
        .filter(|key| key.1 == level)?;
    index.get(first..keys.next().map_or(index.len(), |(start, ..)| start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chart_is_found_however_its_index_is_written() {
        let usual = "apiVersion: v1\nentries:\n  a:\n  - description: |\n      web:\n    urls: [a]\n    version: 9.0.0\n  \
                     web:\n  - urls:\n    - w.tgz\n    version: 1.0.0\n\n# more\n  - {urls: [x.tgz], version: 2}\n  z: []\ngenerated: now\n";
        for index in [
            usual.to_owned(),
            format!("\u{feff}{}", usual.replace('\n', "\r\n")),
            usual.replace("\n  ", "\n    ").replace("\n    web:", "\n    \"web\":"),
            usual.replace("urls: [a]", "urls: &u [x.tgz]").replace("{urls: [x.tgz]", "{urls: *u"),
            "entries: {web: [{urls: [w.tgz], version: 1.0.0}, {urls: [x.tgz], version: 2}]}".to_owned(),
            r#"{"entries": {"web": [{"urls": ["w.tgz"], "version": "1.0.0"}, {"urls": ["x.tgz"], "version": "2"}]}}"#.to_owned(),
        ] {
            let found = entries(index.as_bytes(), "web").unwrap().into_iter().map(|it| format!("{} {}", it.version, it.url));
            assert_eq!(Vec::from_iter(found), ["1.0.0 w.tgz", "2 x.tgz"], "{index}");
            assert!(entries(index.as_bytes(), "generated").unwrap().is_empty());
        }
        assert!(entries(b"<html>Sign in</html>", "web").is_err());
    }
}
