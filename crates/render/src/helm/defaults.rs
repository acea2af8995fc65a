//! Keeping a chart's own values, and those of its subcharts, out of the messages that it or Helm words.

use std::{collections::HashSet, io::Read, path::Path};

use flate2::read::GzDecoder;
use moorline_manifest::{Origin, Reader};
use serde_json::Value;

use super::source;
use crate::{context::Context, mask::Mask, walk};

const VALUES_FILE: &str = "values.yaml";
/// For all that is read or unpacked. Helm itself refuses a chart that unpacks to more than 100 MiB.
const MAX_BYTES: u64 = 256 << 20;
const MAX_NESTING: usize = 8;

/// Hides what every `values.yaml` of the chart holds. Gives nothing if some may have been missed.
pub(super) fn hide(context: &Context, chart: &Path, mask: &mut Mask<'_>) -> Option<()> {
    let mut search = Search { mask, bytes_left: MAX_BYTES };
    for (path, mut content) in
        source::files(context, chart).ok()?.iter().filter(|(path, _)| may_hold_values(path.as_ref()))
    {
        search.file(path.as_ref(), &mut content, 0)?;
    }
    Some(())
}

fn may_hold_values(path: &Path) -> bool {
    path.ends_with(VALUES_FILE) || walk::has_extension(path, "tgz")
}

struct Search<'a, 'm> {
    mask: &'a mut Mask<'m>,
    bytes_left: u64,
}

impl Search<'_, '_> {
    fn file(&mut self, path: &Path, content: &mut dyn Read, depth: usize) -> Option<()> {
        let mut bytes = Vec::new();
        let is_values = path.ends_with(VALUES_FILE);
        // Helm cannot read a damaged archive either, so what comes before the damage is all that it could quote.
        let _ = match is_values {
            true => content.take(self.bytes_left + 1).read_to_end(&mut bytes),
            false => GzDecoder::new(content).take(self.bytes_left + 1).read_to_end(&mut bytes),
        };
        self.bytes_left = self.bytes_left.checked_sub(bytes.len() as u64).filter(|_| depth <= MAX_NESTING)?;
        if is_values {
            self.values(&bytes);
            return Some(());
        }
        for mut entry in tar::Archive::new(&bytes[..]).entries().into_iter().flatten().map_while(Result::ok) {
            if let Some(path) =
                entry.path().ok().map(|path| path.into_owned()).filter(|it| may_hold_values(it))
            {
                self.file(&path, &mut entry, depth + 1)?;
            }
        }
        Some(())
    }

    fn values(&mut self, bytes: &[u8]) {
        let origin = Origin::new(VALUES_FILE);
        let text =
            moorline_manifest::decode(bytes, &origin).unwrap_or_else(|_| String::from_utf8_lossy(bytes));
        let found = Reader::new().last_key_wins(true).documents(text.to_string(), &origin);
        for document in &found.items {
            // A default such as `secretKey: password` is the name of a field, and messages need those.
            let mut names = HashSet::new();
            collect_keys(&document.value, &mut names);
            self.mask.hide_all(&document.value, &|text| names.contains(text));
        }
        // Helm may have read more of it than we could.
        for line in text.lines().filter(|_| !found.errors.is_empty()) {
            let value = line.split_once(": ").map_or(line, |(_, value)| value);
            self.mask.hide(value.trim_matches([' ', '-', '"', '\'']));
        }
    }
}

fn collect_keys<'a>(value: &'a Value, keys: &mut HashSet<&'a str>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect_keys(item, keys)),
        Value::Object(fields) => {
            keys.extend(fields.keys().map(String::as_str));
            fields.values().for_each(|field| collect_keys(field, keys));
        }
        _ => {}
    }
}
