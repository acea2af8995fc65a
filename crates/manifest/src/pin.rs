//! What a source that is not on this machine has turned out to be.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A chart, an artifact, a file or a git repository, with the exact content that it stood for.
///
/// Its serialised form is an entry of `moorline.lock`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Pin {
    /// Where it is, without credentials and before any mirror.
    pub address: String,
    /// The name of a chart in that repository.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub chart: String,
    /// The range of versions, or the branch or tag of git.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub requested: String,
    /// A chart's version, the digest of an artifact's manifest, or a commit.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub version: String,
    /// The SHA-256 of its bytes. A commit needs none.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub digest: String,
}

impl Pin {
    /// A request that has no answer yet.
    pub fn open(address: impl Into<String>, chart: &str, requested: &str) -> Self {
        Self { address: address.into(), chart: chart.into(), requested: requested.into(), ..Self::default() }
    }

    /// Whether both answer the same request.
    pub fn is_for(&self, other: &Self) -> bool {
        (&self.address, &self.chart, &self.requested) == (&other.address, &other.chart, &other.requested)
    }

    /// The request, in words.
    pub fn request(&self) -> String {
        let requested =
            if self.requested.is_empty() { String::new() } else { format!(" {}", self.requested) };
        match self.chart.as_str() {
            "" => format!("{}{requested}", self.address),
            chart => format!("chart {chart}{requested} of {}", self.address),
        }
    }
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} is {}",
            self.request(),
            if self.version.is_empty() { &self.digest } else { &self.version }
        )
    }
}
