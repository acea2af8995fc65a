//! `moorline.lock`.

use std::collections::BTreeSet;

use moorline_manifest::{Origin, Pin, Problem, Reader, field::items, to_yaml};
use serde::Deserialize;
use serde_json::json;

const FORMAT: u64 = 1;

/// The exact content of every source.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lock(BTreeSet<Pin>);

impl Lock {
    /// What the file is called.
    pub const FILE_NAME: &str = "moorline.lock";

    /// Reads the file at `origin`.
    pub fn parse(text: &str, origin: &Origin) -> Result<Self, Problem> {
        let invalid = |origin: Origin, fault: &str| {
            Problem::new(origin, format!("{fault}; run `moorline lock --update`"))
        };
        let mut found = Reader::new().documents(text, origin);
        if let Some(problem) = found.errors.drain(..).next() {
            return Err(invalid(problem.origin, &problem.message));
        }
        let document = match &*found.items {
            [document] if document.value["format"] == FORMAT => document,
            [document] if document.value["format"].as_u64() > Some(FORMAT) => {
                return Err(Problem::new(
                    document.origin_of("/format"),
                    "a later release wrote this; upgrade moorline",
                ));
            }
            _ => return Err(invalid(origin.clone(), "this is no lock of moorline's")),
        };
        let mut lock = Self::default();
        for (index, entry) in items(&document.value["sources"]).iter().enumerate() {
            let place = || document.origin_of(&format!("/sources/{index}"));
            let pin = Pin::deserialize(entry).map_err(|error| invalid(place(), &error.to_string()))?;
            if pin.version.is_empty() && pin.digest.is_empty()
                || lock.find(&pin).is_some_and(|other| *other != pin)
            {
                return Err(invalid(place(), "this source is pinned to nothing, or twice"));
            }
            lock.0.insert(pin);
        }
        Ok(lock)
    }

    /// The pin that answers a request.
    pub fn find(&self, request: &Pin) -> Option<&Pin> {
        self.0.iter().find(|pin| pin.is_for(request))
    }

    /// Adds a pin, in place of any for the same request.
    pub fn insert(&mut self, pin: Pin) {
        self.0.retain(|other| !other.is_for(&pin));
        self.0.insert(pin);
    }

    /// All pins, in the order of the file.
    pub fn pins(&self) -> impl Iterator<Item = &Pin> {
        self.0.iter()
    }

    /// The text of the file.
    pub fn to_text(&self) -> String {
        format!("# Written by `moorline lock`.\n{}", to_yaml(&json!({"format": FORMAT, "sources": self.0})))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_1: &str = include_str!("../../tests/fixtures/lock-v1.yaml");

    #[test]
    fn format_1_opens_whole_however_it_was_saved() {
        for text in [FORMAT_1.to_owned(), FORMAT_1.replace('\n', "\r\n")] {
            assert_eq!(Lock::parse(&text, &Origin::new("lock")).unwrap().to_text(), FORMAT_1);
        }
    }

    #[test]
    fn a_damaged_or_later_lock_is_an_error_with_its_line() {
        for (text, expected) in [
            (FORMAT_1.replace("format: 1", "format: 2"), "lock:2: a later release"),
            (FORMAT_1.replacen("digest", "digets", 1), "lock:4: unknown field"),
            (FORMAT_1.to_owned() + "<<<<<<< HEAD\n", "lock:"),
            (String::new(), "lock: this is no lock"),
        ] {
            let error = Lock::parse(&text, &Origin::new("lock")).unwrap_err().to_string();
            assert!(error.starts_with(expected), "{error}");
        }
    }
}
