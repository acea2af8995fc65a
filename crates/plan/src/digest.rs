//! Short hashes that tell whether something changed.

use std::fmt;

use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The first 96 bits of a SHA-256, written as 24 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest(#[serde(with = "hex")] [u8; 12]);

impl Digest {
    /// The digest of some bytes.
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self(digest(&SHA256, bytes).as_ref().first_chunk().copied().unwrap_or_default())
    }

    /// The digest of a value's compact JSON, in which keys are sorted.
    pub fn of(value: &Value) -> Self {
        Self::of_bytes(&serde_json::to_vec(value).unwrap_or_default())
    }

    /// One digest of several, whatever their order.
    pub fn of_all(digests: impl IntoIterator<Item = Self>) -> Self {
        let mut digests: Vec<_> = digests.into_iter().map(|digest| digest.to_string()).collect();
        digests.sort_unstable();
        Self::of_bytes(digests.concat().as_bytes())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}
