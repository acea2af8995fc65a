//! Which hosts a source that is not trusted may have us reach.

use std::net::{IpAddr, SocketAddr};

use url::Url;

use super::Error;

/// The hosts that may be reached, by their names or addresses as they are written.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Hosts {
    /// Any, for a user's own sources.
    #[default]
    Any,
    /// Those on the internet, over TLS, and these wherever they are.
    Public(Vec<String>),
    /// Only these.
    Listed(Vec<String>),
}

impl Hosts {
    /// Refuses a request. If it may go ahead only to certain addresses, gives these.
    ///
    /// The client must not ask for them again, since the second answer could be another.
    pub(super) async fn check(&self, url: &Url) -> Result<Option<Vec<SocketAddr>>, Error> {
        let host = url.host_str().unwrap_or_default();
        match self {
            _ if self.lists(host) => Ok(None),
            Self::Public(_) if url.scheme() != "https" => Err(forbidden(host, "is not asked over https")),
            Self::Public(_) => match addresses(host).await {
                found if found.iter().all(|address| is_public(address.ip())) => Ok(Some(found)),
                _ => Err(forbidden(host, "has an address that is not public")),
            },
            _ => Err(forbidden(host, "is not allowed here")),
        }
    }

    /// Refuses a host for git, whose servers are often on a private network, if it is this machine or on its link.
    pub async fn check_for_git(&self, host: &str) -> Result<(), Error> {
        match self.lists(host) || !addresses(host).await.iter().any(|address| is_local(address.ip())) {
            true => Ok(()),
            false => Err(forbidden(host, "has a loopback or link-local address")),
        }
    }

    fn lists(&self, host: &str) -> bool {
        let is_meant = |listed: &String| bare(listed).eq_ignore_ascii_case(bare(host));
        match self {
            Self::Any => true,
            Self::Public(listed) | Self::Listed(listed) => listed.iter().any(is_meant),
        }
    }
}

fn bare(host: &str) -> &str {
    host.trim_matches(['[', ']'])
}

fn forbidden(host: &str, why: &str) -> Error {
    Error::Forbidden(format!("{host} {why}; the operator can list it in --remote-hosts"))
}

/// None if the name is not known here, as behind a proxy.
async fn addresses(host: &str) -> Vec<SocketAddr> {
    // curl takes these for loopback without asking.
    let is_localhost = host.trim_end_matches('.').to_ascii_lowercase().ends_with(".localhost");
    let found = tokio::net::lookup_host((if is_localhost { "127.0.0.1" } else { bare(host) }, 0)).await;
    found.into_iter().flatten().collect()
}

fn is_local(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(it) => it.is_loopback() || it.is_link_local() || it.octets()[0] == 0,
        IpAddr::V6(it) => it.is_loopback() || it.is_unicast_link_local() || it.is_unspecified(),
    }
}

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(it) => {
            // Also the ranges of carriers, of protocols, of benchmarks, and those that no host has.
            let is_set_aside = matches!(
                it.octets(),
                [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..] | [224..=255, ..]
            );
            !is_local(address) && !it.is_private() && !is_set_aside
        }
        IpAddr::V6(it) => match it.segments() {
            // A gateway translates these to the IPv4 address at their end.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] => {
                is_public(IpAddr::V4((u32::from(high) << 16 | u32::from(low)).into()))
            }
            [first, ..] => (0x2000..0x4000).contains(&first) && first != 0x2002,
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Only the check runs, and nothing is contacted.
    #[tokio::test]
    async fn only_public_and_listed_hosts_pass() {
        let public = Hosts::Public(vec!["10.0.0.7".into()]);
        for (url, passes, passes_for_git) in [
            ("https://192.0.2.1/", true, true),
            ("https://[2001:db8::1]/", true, true),
            ("http://10.0.0.7/", true, true),
            ("http://192.0.2.1/", false, true),
            ("https://10.0.0.8/", false, true),
            ("https://100.64.0.1/", false, true),
            ("https://[fd00::1]/", false, true),
            ("https://[64:ff9b::7f00:1]/", false, true),
            ("https://localhost/", false, false),
            ("https://a.localhost/", false, false),
            ("https://0x7f.1/", false, false),
            ("https://0.0.0.0/", false, false),
            ("https://169.254.1.1/", false, false),
            ("https://[::ffff:127.0.0.1]/", false, false),
        ] {
            let url = Url::parse(url).unwrap();
            assert_eq!(public.check(&url).await.is_ok(), passes, "{url}");
            assert_eq!(public.check_for_git(url.host_str().unwrap()).await.is_ok(), passes_for_git, "{url}");
        }
        assert!(Hosts::Listed(Vec::new()).check(&Url::parse("https://192.0.2.1/").unwrap()).await.is_err());
    }
}
