//! Manifests as they may be stored or digested where a Secret's reader is not the only one who looks.

use std::{collections::BTreeMap, sync::LazyLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::{Engine, prelude::BASE64_STANDARD};
use regex::Regex;
use serde_json::Value;

use crate::{
    Desired, Redactor,
    redact::{HIDDEN, place_at, without},
};

/// Only so much of each value is in the automaton, since a Secret may hold a megabyte.
const START_BYTES: usize = 12;
/// A first word that is shorter would be found everywhere.
const SHORTEST_START: usize = 3;
/// An MD5 or anything longer, in hexadecimal.
static CHECKSUM: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new("[0-9a-fA-F]{32,}").ok());

/// Takes all that a [`Redactor`] knows out of manifests, in one pass over each.
pub struct Concealer {
    /// Absent if there is nothing to look for.
    starts: Option<AhoCorasick>,
    /// For each start, the spellings that begin so.
    spellings: Vec<Vec<String>>,
}

impl Concealer {
    /// For the values that `redactor` has learned so far.
    pub fn new(redactor: &Redactor) -> Self {
        let mut by_start = BTreeMap::<Vec<u8>, Vec<String>>::new();
        for spelling in redactor.spellings().filter(|spelling| !spelling.trim().is_empty()) {
            let word = spelling.trim().split(' ').next().filter(|word| word.len() >= SHORTEST_START);
            let start = word.unwrap_or(spelling.trim()).bytes().take(START_BYTES).collect();
            by_start.entry(start).or_default().push(spelling);
        }
        let mut builder = AhoCorasick::builder();
        let starts =
            builder.kind(Some(AhoCorasickKind::NoncontiguousNFA)).dense_depth(1).build(by_start.keys());
        Self {
            starts: starts.ok().filter(|_| !by_start.is_empty()),
            spellings: by_start.into_values().collect(),
        }
    }

    /// The manifest without what is secret in it or made up. Nothing if it has no such part.
    pub fn conceal(&self, desired: &Desired) -> Option<Value> {
        let (written, is_secret) = (desired.as_written(), desired.id().is_secret());
        if !(is_secret || desired.has_made_up_fields() || self.finds_in(written.value(), Place::Top)) {
            return None;
        }
        let mut manifest = desired.without_made_up(written);
        for pointer in ["/data", "/stringData", "/metadata/annotations"].into_iter().filter(|_| is_secret) {
            let values = manifest.pointer_mut(pointer).and_then(Value::as_object_mut).into_iter().flatten();
            values.for_each(|(_, value)| *value = HIDDEN.into());
        }
        self.hide_in(&mut manifest, Place::Top);
        Some(manifest)
    }

    /// `text` without any known value, if it has one.
    pub fn text(&self, text: &str) -> Option<String> {
        let starts = self.starts.as_ref()?.find_overlapping_iter(text);
        let places = starts.flat_map(|start| {
            self.spellings[start.pattern()]
                .iter()
                .filter_map(move |spelling| place_at(text, start.start(), spelling))
        });
        Some(Vec::from_iter(places)).filter(|places| !places.is_empty()).map(|places| without(text, places))
    }

    /// `text` without its checksums, if it has any. A chart marks a Pod with that of its Secret, against which a
    /// guess could be tried.
    pub fn checksums(&self, text: &str) -> Option<String> {
        let found = self.starts.as_ref().and(CHECKSUM.as_ref()).filter(|checksum| checksum.is_match(text))?;
        Some(found.replace_all(text, HIDDEN).into_owned())
    }

    /// What `concealed` lacks of `whole`, as the `data` of a Secret.
    pub fn taken_out(whole: &Value, concealed: &Value) -> Value {
        let (mut open, mut texts) = (vec![(whole, concealed)], Vec::new());
        while let Some((whole, concealed)) = open.pop() {
            match whole {
                _ if whole == concealed => {}
                Value::Object(fields) => {
                    texts.extend(fields.keys().filter(|key| concealed.get(key).is_none()).cloned());
                    open.extend(fields.iter().map(|(key, field)| (field, &concealed[key])));
                }
                Value::Array(items) => {
                    open.extend(items.iter().enumerate().map(|(index, item)| (item, &concealed[index])))
                }
                Value::String(text) => texts.push(text.clone()),
                other => texts.push(other.to_string()),
            }
        }
        texts
            .iter()
            .enumerate()
            .map(|(index, text)| (index.to_string(), BASE64_STANDARD.encode(text)))
            .collect()
    }

    fn scalar(&self, value: &Value, place: Place) -> Option<String> {
        self.starts.as_ref().filter(|_| place != Place::Identity)?;
        match value {
            Value::String(text) if place == Place::Annotations => {
                let plain = self.text(text);
                self.checksums(plain.as_ref().unwrap_or(text)).or(plain)
            }
            Value::String(text) => self.text(text),
            Value::Number(number) => self.text(&number.to_string()),
            _ => None,
        }
    }

    fn key(&self, key: &str, place: Place) -> Option<String> {
        self.text(key).filter(|_| !matches!(place, Place::Top | Place::Metadata))
    }

    fn finds_in(&self, value: &Value, place: Place) -> bool {
        match value {
            _ if self.starts.is_none() => false,
            Value::Object(fields) => fields
                .iter()
                .any(|(key, field)| self.key(key, place).is_some() || self.finds_in(field, place.under(key))),
            Value::Array(items) => items.iter().any(|item| self.finds_in(item, Place::Other)),
            scalar => self.scalar(scalar, place).is_some(),
        }
    }

    fn hide_in(&self, value: &mut Value, place: Place) {
        match value {
            Value::Object(fields) => {
                for (key, mut field) in std::mem::take(fields) {
                    self.hide_in(&mut field, place.under(&key));
                    fields.insert(self.key(&key, place).unwrap_or(key), field);
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_in(item, Place::Other)),
            scalar => {
                if let Some(hidden) = self.scalar(scalar, place) {
                    *scalar = hidden.into();
                }
            }
        }
    }
}

/// Where in a manifest a value stands.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Top,
    Metadata,
    /// What names the object, which the inventory shows anyway.
    Identity,
    Annotations,
    Other,
}

impl Place {
    fn under(self, key: &str) -> Self {
        match (self, key) {
            (Self::Top, "apiVersion" | "kind") | (Self::Metadata, "name" | "namespace") => Self::Identity,
            (Self::Top, "metadata") => Self::Metadata,
            (Self::Annotations, key)
                if ["commit", "git", "revision"].iter().any(|word| key.contains(word)) =>
            {
                Self::Other
            }
            (Self::Annotations, _) | (_, "annotations") => Self::Annotations,
            _ => Self::Other,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::desired;

    #[test]
    fn values_and_their_checksums_are_taken_out_and_the_rest_stays() {
        let mut redactor = Redactor::default();
        let values = ["hunter2", "correct horse battery", "61234"];
        redactor.learn(&values.iter().map(|value| (*value, BASE64_STANDARD.encode(value))).collect());
        let conceal =
            |kind, fields| Concealer::new(&redactor).conceal(&desired("v1", kind, "n", "hunter2", fields));
        assert_eq!(conceal("ConfigMap", json!({"data": {"a": "hunter correct horse"}})), None);
        assert_eq!(conceal("Pod", json!({"metadata": {"annotations": {"commit": "0a".repeat(20)}}})), None);
        for (kind, fields, pointer, expected) in [
            (
                "Pod",
                json!({"metadata": {"annotations": {"a": format!("allow {}", "0a".repeat(20))}}}),
                "/metadata/annotations/a",
                json!("allow (hidden)"),
            ),
            ("Secret", json!({"data": {"a": "eA=="}}), "/data", json!({"a": HIDDEN})),
            (
                "ConfigMap",
                json!({"data": {"a": "db://app:hunter2@db"}}),
                "/data/a",
                json!("db://app:(hidden)@db"),
            ),
            (
                "ConfigMap",
                json!({"data": {"a": "k: correct\n  horse battery"}}),
                "/data/a",
                json!("k: (hidden)"),
            ),
            ("ConfigMap", json!({"data": {"hunter2": "x"}}), "/data", json!({HIDDEN: "x"})),
            ("Service", json!({"spec": {"ports": [61234]}}), "/spec/ports/0", json!(HIDDEN)),
            (
                "Pod",
                json!({"metadata": {"annotations": {"sum": "0a".repeat(32)}}}),
                "/metadata/annotations/sum",
                json!(HIDDEN),
            ),
        ] {
            let concealed = conceal(kind, fields).unwrap();
            assert_eq!(concealed.pointer(pointer), Some(&expected));
            assert_eq!(concealed["metadata"]["name"], "hunter2");
        }
    }
}
