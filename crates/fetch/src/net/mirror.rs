//! Rewriting addresses.

use std::{fmt, str::FromStr};

use crate::without_credentials;

/// `PREFIX=REPLACEMENT`, where the replacement is a URL or a directory.
#[derive(Clone)]
pub struct Mirror {
    prefix: String,
    replacement: String,
}

impl Mirror {
    /// The host that it sends requests to, if it is no directory.
    pub fn host(&self) -> Option<String> {
        url::Url::parse(&self.replacement).ok()?.host_str().map(str::to_owned)
    }
}

impl FromStr for Mirror {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text
            .split_once('=')
            .map(|(prefix, rest)| (prefix.trim_end_matches('/'), rest.trim_end_matches('/')));
        let parts = parts.filter(|(prefix, replacement)| !prefix.is_empty() && !replacement.is_empty());
        let (prefix, replacement) =
            parts.ok_or("write PREFIX=REPLACEMENT, such as https://charts.example=vendor/charts")?;
        Ok(Self { prefix: prefix.to_owned(), replacement: replacement.to_owned() })
    }
}

impl fmt::Debug for Mirror {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&without_credentials(&format!("{}={}", self.prefix, self.replacement)))
    }
}

/// A prefix ends where a step of the address does, and what follows it cannot lead out of the replacement.
pub(super) fn rewrite(mirrors: &[Mirror], address: &str) -> Option<String> {
    let fitting = mirrors.iter().filter_map(|mirror| Some((mirror, address.strip_prefix(&mirror.prefix)?)));
    let is_whole = |rest: &str| {
        rest.is_empty()
            || rest.starts_with(['/', '?'])
            || rest.starts_with([':', '@']) && address.starts_with(super::OCI) && !rest.contains('/')
    };
    let fitting =
        fitting.filter(|(_, rest)| is_whole(rest) && !rest.split(['/', '\\']).any(|step| step == ".."));
    let (mirror, rest) = fitting.min_by_key(|(_, rest)| rest.len())?;
    // A directory has neither tags nor queries.
    let end = rest.find([':', '@', '?']).filter(|_| !mirror.replacement.contains("://"));
    Some(format!("{}{}", mirror.replacement, &rest[..end.unwrap_or(rest.len())]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_prefix_of_whole_steps_counts() {
        let mirrors =
            ["https://a.test/=https://b.test/x", "https://a.test/charts=vendor", "oci://r.test/app=unpacked"];
        let mirrors = mirrors.map(|mirror| mirror.parse().unwrap());
        for (address, expected) in [
            ("https://a.test/one.yaml?v=1", Some("https://b.test/x/one.yaml?v=1")),
            ("https://a.test/charts/web.tgz", Some("vendor/web.tgz")),
            ("https://a.test/charts2", Some("https://b.test/x/charts2")),
            ("oci://r.test/app:v1", Some("unpacked")),
            ("https://a.test.example/", None),
            ("https://a.test:8443", None),
            ("https://a.test/charts/../../etc", None),
        ] {
            assert_eq!(rewrite(&mirrors, address).as_deref(), expected, "{address}");
        }
    }
}
