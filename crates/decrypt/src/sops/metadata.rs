//! A file's `sops` block, and the way from it to the key of the values.

use std::collections::BTreeMap;

use super::TOOL;
use crate::{Error, Keys};

/// The field that names a recipient, for each kind of key.
const NAMES: [&str; 7] = ["recipient", "fp", "arn", "resource_id", "vault_url", "vault_address", "key_id"];

#[derive(Default)]
pub(super) struct Metadata<'a> {
    pub(super) mac: &'a str,
    pub(super) last_modified: &'a str,
    pub(super) is_mac_only_of_encrypted: bool,
    threshold: usize,
    /// By the number of their group.
    groups: BTreeMap<&'a str, Group<'a>>,
}

#[derive(Default)]
struct Group<'a> {
    /// Each with its kind of key.
    recipients: Vec<(&'a str, &'a str)>,
    age_files: Vec<&'a str>,
}

impl<'a> Metadata<'a> {
    pub(super) fn read(flattened: &'a [(String, String)]) -> Self {
        let mut metadata = Self::default();
        for (key, value) in flattened {
            let in_group = key.strip_prefix("key_groups__list_").and_then(|rest| rest.split_once("__map_"));
            let (group, key) = in_group.unwrap_or(("", key));
            match (key, key.split_once("__list_").zip(key.split_once("__map_"))) {
                (_, Some((("age", _), (_, "enc")))) => {
                    metadata.groups.entry(group).or_default().age_files.push(value)
                }
                (_, Some(((kind, _), (_, field)))) if NAMES.contains(&field) => {
                    metadata.groups.entry(group).or_default().recipients.push((kind, value));
                }
                ("mac", _) => metadata.mac = value,
                ("lastmodified", _) => metadata.last_modified = value,
                ("mac_only_encrypted", _) => {
                    metadata.is_mac_only_of_encrypted = value.eq_ignore_ascii_case("true")
                }
                ("shamir_threshold", _) => metadata.threshold = value.parse().unwrap_or_default(),
                _ => {}
            }
        }
        metadata
    }

    pub(super) fn data_key(&self, keys: &Keys, format: &'static str) -> Result<[u8; 32], Error> {
        let (ring, mut shares, mut lacking) = (keys.ring()?, Vec::new(), Vec::new());
        for group in self.groups.values() {
            match group.age_files.iter().find_map(|file| ring.open_age(file.as_bytes()).ok()?) {
                Some(share) => shares.push(share),
                None => lacking.extend(&group.recipients),
            }
        }
        let needed = match self.threshold {
            _ if self.groups.len() <= 1 => 1,
            0 => self.groups.len(),
            threshold => threshold,
        };
        if shares.len() < needed {
            let name = |(kind, name): &&(&str, &str)| {
                if *kind == "age" { (*name).to_owned() } else { format!("{kind} {name}") }
            };
            let is_foreign = |(kind, name): &&(&str, &str)| *kind != "age" || is_of_plugin(name);
            let for_program = lacking.iter().any(is_foreign).then_some(format);
            return Err(keys.lack(TOOL, lacking.iter().map(name).collect(), for_program));
        }
        let key = if self.groups.len() == 1 { shares.pop() } else { combine(&shares) };
        let damaged = Error::Damaged { tool: TOOL, fault: "its data key is no key", line: None };
        key.and_then(|key| key.try_into().ok()).ok_or(damaged)
    }
}

/// Such as `age1yubikey1…`. The digit 1 is not among those of the key itself.
fn is_of_plugin(recipient: &str) -> bool {
    recipient.strip_prefix("age1").is_some_and(|rest| rest.contains('1') && !rest.starts_with("pq1"))
}

/// Shamir's scheme: each share is the values of a polynomial for each byte, at the x that is its last byte.
fn combine(shares: &[Vec<u8>]) -> Option<Vec<u8>> {
    let points: Vec<_> = shares.iter().map(|share| share.split_last()).collect::<Option<_>>()?;
    let mut secret = vec![0; points.first()?.1.len()];
    for (x, ys) in &points {
        let others = points.iter().map(|(other, _)| **other).filter(|other| other != *x);
        let weight = others.fold(1, |weight, other| times(weight, times(other, inverse(other ^ **x))));
        secret.iter_mut().zip(*ys).for_each(|(byte, y)| *byte ^= times(*y, weight));
    }
    Some(secret)
}

/// The product in the field of AES, with no branch on a secret.
fn times(one: u8, other: u8) -> u8 {
    (0..8)
        .rev()
        .fold(0, |product: u8, bit| (product << 1) ^ ((product >> 7) * 0x1b) ^ ((other >> bit & 1) * one))
}

fn inverse(value: u8) -> u8 {
    (0..254).fold(1, |power, _| times(power, value))
}
