//! What a chart is rendered with.

use std::{
    fmt,
    str::FromStr,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use moorline_manifest::Reader;
use serde_json::Value;

use crate::{Rolls, Values};

/// Which Helm to render as. The two differ in nulls, in `.Chart`, and in a few details more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Major {
    /// Helm 3.19.
    Three,
    /// Helm 4.2.
    #[default]
    Four,
}

impl Major {
    pub(crate) fn choose<T>(self, three: T, four: T) -> T {
        if self == Self::Three { three } else { four }
    }
}

impl FromStr for Major {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "3" => Ok(Self::Three),
            "4" => Ok(Self::Four),
            _ => Err("the version of Helm has to be 3 or 4"),
        }
    }
}

impl fmt::Display for Major {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.choose("3", "4"))
    }
}

/// What templates see as `.Release`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Release {
    /// Its name.
    pub name: String,
    /// Its namespace.
    pub namespace: String,
    /// Counts the installs and upgrades, from 1.
    pub revision: u32,
    /// Whether it was installed before.
    pub is_upgrade: bool,
}

/// The four arguments of `lookup`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Query {
    /// Such as `apps/v1`.
    pub api_version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// Empty for all namespaces, or for none.
    pub namespace: String,
    /// Empty for a list.
    pub name: String,
}

/// Answers `lookup` with an object, a list or nothing. An error is a reason, in words for the user.
pub type Lookup = Arc<dyn Fn(&Query) -> Result<Option<Arc<Value>>, String> + Send + Sync>;

/// The settings of one render. It has no `Debug` form, since values are often secret.
#[derive(Clone)]
#[non_exhaustive]
pub struct Request {
    /// Which Helm to render as.
    pub helm: Major,
    /// The release.
    pub release: Release,
    /// The user's values. They rank as Helm ranks their kinds, and within a kind a later one wins.
    pub values: Vec<Values>,
    /// The version of Kubernetes, in place of Helm's default.
    pub kube_version: Option<String>,
    /// What the cluster serves.
    pub api_versions: Vec<String>,
    /// Whether that is all, but for what `crds/` adds. Otherwise it adds to what Helm takes for granted.
    pub is_cluster_known: bool,
    /// Without it, `lookup` finds nothing.
    pub lookup: Option<Lookup>,
    /// Leaves out the objects of `crds/`.
    pub skips_crds: bool,
    /// Makes notices of what `values.schema.json` finds, and no errors.
    pub is_schema_advisory: bool,
    /// Where random values and the time come from.
    pub rolls: Rolls,
    /// Reads what the templates make, within its limits.
    pub reader: Reader,
    /// How long the render may take.
    pub timeout: Duration,
    /// Ends the render once it is set.
    pub is_cancelled: Arc<AtomicBool>,
}

impl Default for Request {
    fn default() -> Self {
        Self {
            helm: Major::default(),
            release: Release {
                name: "release-name".into(),
                namespace: "default".into(),
                revision: 1,
                is_upgrade: false,
            },
            values: Vec::new(),
            kube_version: None,
            api_versions: Vec::new(),
            is_cluster_known: false,
            lookup: None,
            skips_crds: false,
            is_schema_advisory: false,
            rolls: Rolls::default(),
            reader: Reader::new(),
            timeout: Duration::from_mins(2),
            is_cancelled: Arc::default(),
        }
    }
}
