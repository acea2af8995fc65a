//! The pinned conda-forge packages. Each program is statically linked, so none needs another package.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;

/// One file of conda-forge's `linux-64` directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Package {
    pub(super) file: &'static str,
    pub(super) size: u64,
    pub(super) sha256: &'static str,
    /// What is taken from its `bin` directory.
    pub(super) programs: &'static [&'static str],
}

/// A program that a [`Store`](super::Store) can fetch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Program {
    /// etcd 3.4.
    Etcd,
    /// kube-apiserver.
    ApiServer(KubeVersion),
    /// kube-controller-manager.
    ControllerManager(KubeVersion),
    /// kubectl 1.34.
    Kubectl,
    /// kustomize 5.8.
    Kustomize,
    /// Helm 3.
    Helm3,
    /// Helm 4.
    Helm4,
}

impl Program {
    /// The name of the executable file.
    pub fn name(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::ApiServer(_) => "kube-apiserver",
            Self::ControllerManager(_) => "kube-controller-manager",
            Self::Kubectl => "kubectl",
            Self::Kustomize => "kustomize",
            Self::Helm3 | Self::Helm4 => "helm",
        }
    }

    pub(super) fn package(self) -> Package {
        match self {
            Self::Etcd => ETCD,
            Self::ApiServer(version) | Self::ControllerManager(version) => version.0.package,
            Self::Kubectl => KUBECTL,
            Self::Kustomize => KUSTOMIZE,
            Self::Helm3 => HELM_3,
            Self::Helm4 => HELM_4,
        }
    }
}

/// A Kubernetes minor version that the sandbox offers. It parses from `1.33`, `v1.33` or `1.33.2`; the patch
/// release that runs is always the pinned one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct KubeVersion(&'static Release);

#[derive(Debug, PartialEq, Eq)]
struct Release {
    minor: &'static str,
    package: Package,
}

impl KubeVersion {
    /// Every version, newest first.
    pub fn all() -> impl Iterator<Item = Self> {
        RELEASES.iter().map(Self)
    }

    pub(crate) fn offered() -> String {
        Self::all().map(|version| version.0.minor).collect::<Vec<_>>().join(", ")
    }
}

impl Default for KubeVersion {
    fn default() -> Self {
        Self(&RELEASES[0])
    }
}

impl FromStr for KubeVersion {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let number = text.strip_prefix('v').unwrap_or(text);
        let is_patch = |rest: &str| rest.strip_prefix('.').is_some_and(|patch| patch.parse::<u16>().is_ok());
        Self::all()
            .find(|version| {
                number.strip_prefix(version.0.minor).is_some_and(|rest| rest.is_empty() || is_patch(rest))
            })
            .ok_or_else(|| Error::UnknownVersion(text.to_owned()))
    }
}

impl fmt::Display for KubeVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.minor)
    }
}

impl TryFrom<String> for KubeVersion {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<KubeVersion> for String {
    fn from(version: KubeVersion) -> Self {
        version.to_string()
    }
}

const SERVERS: &[&str] = &["kube-apiserver", "kube-controller-manager"];

static RELEASES: [Release; 4] = [
    Release {
        minor: "1.34",
        package: Package {
            file: "kubernetes-server-1.34.3-h6950dcc_0.conda",
            size: 62_080_794,
            sha256: "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
            programs: SERVERS,
        },
    },
    Release {
        minor: "1.33",
        package: Package {
            file: "kubernetes-server-1.33.4-hc050d84_0.conda",
            size: 73_267_196,
            sha256: "a961963d4f91b4763933e3ca79fe67572a9a3a3826b1dfea4e159d0aca2f4cb9",
            programs: SERVERS,
        },
    },
    Release {
        minor: "1.32",
        package: Package {
            file: "kubernetes-server-1.32.3-h6d84b8b_0.conda",
            size: 65_924_878,
            sha256: "2eef4c59ad4505b7b42c3e5aff72bb62fffa1d1c58f8ed8c90a339ff5f58cf6d",
            programs: SERVERS,
        },
    },
    Release {
        minor: "1.31",
        package: Package {
            file: "kubernetes-server-1.31.4-h6d84b8b_0.conda",
            size: 64_643_914,
            sha256: "ff4ff75dcfa1b8642d89129c31eca5b10898364553d1e4a8815766a5e8a636f8",
            programs: SERVERS,
        },
    },
];

const ETCD: Package = Package {
    file: "etcd-3.4.16-ha8f183a_0.tar.bz2",
    size: 23_939_076,
    sha256: "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4",
    programs: &["etcd"],
};

const KUBECTL: Package = Package {
    file: "kubernetes-client-1.34.3-h6950dcc_0.conda",
    size: 26_335_888,
    sha256: "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
    programs: &["kubectl"],
};

const KUSTOMIZE: Package = Package {
    file: "kustomize-5.8.1-ha8f183a_0.conda",
    size: 8_858_163,
    sha256: "be2209a7226f840c39efa6a794706dbabcea5638fa4c31c658b513a95d3c8856",
    programs: &["kustomize"],
};

const HELM_3: Package = Package {
    file: "kubernetes-helm-3.19.0-h519d9b9_0.conda",
    size: 13_138_650,
    sha256: "fe3c66055645592d83f85603ad03392cb1df5fa205786f6b3dd5e8548009a899",
    programs: &["helm"],
};

const HELM_4: Package = Package {
    file: "kubernetes-helm-4.2.0-h519d9b9_0.conda",
    size: 14_583_884,
    sha256: "3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b",
    programs: &["helm"],
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_parse_as_people_write_them() {
        for text in ["1.33", "v1.33", "1.33.0", "v1.33.12"] {
            assert_eq!(text.parse::<KubeVersion>().unwrap().to_string(), "1.33", "{text}");
        }
        for text in ["", "1", "1.3", "1.330", "1.33.", "1.33.x", "1.20", "latest"] {
            let message = text.parse::<KubeVersion>().unwrap_err().to_string();
            assert!(message.ends_with("choose one of 1.34, 1.33, 1.32, 1.31"), "{message}");
        }
        assert_eq!(KubeVersion::default().to_string(), "1.34");
    }
}
