//! The bounds on sources that are not trusted.

use std::path::PathBuf;

use moorline_fetch::Address;

/// Keeps a render within one directory.
///
/// Nothing outside it is read, wherever links, bases or lookups lead. Templates and child programs do
/// not see the environment, remote bases come over https or ssh only, and a Secret or ConfigMap that still
/// holds ciphertext is refused. Relative paths start at the root, and so do the names in messages.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Confinement {
    /// The directory, such as the top of a repository.
    pub root: PathBuf,
    /// The hosts that remote bases may come from. `None` allows any, and an empty list none.
    pub remote_hosts: Option<Vec<String>>,
    /// The address of the repository itself. Its host may have remote bases wherever it is, unless hosts are listed.
    pub own_address: Option<Address>,
}

impl Confinement {
    /// Confines to `root`, and allows remote bases from any host.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into(), remote_hosts: None, own_address: None }
    }

    pub(crate) fn trusts_for_git(&self, host: &str) -> bool {
        self.own_address.as_ref().and_then(|address| secure_host(address.expose())) == Some(host)
    }

    /// The host of `url`, which may be in scp's form, or why a remote base may not be fetched from there.
    pub(crate) fn check_remote<'a>(&self, url: &'a str) -> Result<&'a str, String> {
        let host = secure_host(url).ok_or("a remote base must be an https or ssh URL")?;
        match &self.remote_hosts {
            Some(hosts) if !hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(host)) => {
                Err(format!("remote bases from {host} are not allowed here"))
            }
            _ => Ok(host),
        }
    }
}

/// Accepts only spellings that git, curl and ssh cannot read in different ways.
fn secure_host(url: &str) -> Option<&str> {
    let url = url.strip_prefix("git::").unwrap_or(url);
    let authority = match url.split_once("://") {
        Some(("https" | "ssh", rest)) => rest.split('/').next()?,
        Some(_) => return None,
        None if url.starts_with("github.com/") => "github.com",
        None => url.split([':', '/']).next().filter(|start| start.contains('@') || *start == "github.com")?,
    };
    let (user, place) = authority.split_once('@').unwrap_or(("git", authority));
    let (host, port) = place.split_once(':').unwrap_or((place, ""));
    let is_word = |text: &str| {
        text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "-._:".contains(c))
    };
    (is_word(user) && is_word(host) && (port.is_empty() || is_word(port))).then_some(host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_https_and_ssh_urls_of_listed_hosts_pass() {
        let confinement =
            Confinement { remote_hosts: Some(vec!["git.example".into()]), ..Confinement::new("/") };
        for (url, allowed) in [
            ("https://git.example/org/repo//base?ref=v1", true),
            ("git::https://GIT.example:8443/org/repo", true),
            ("ssh://git@git.example:2222/org/repo", true),
            ("git@git.example:org/repo", true),
            ("http://git.example/org/repo", false),
            ("file:///srv/repo", false),
            ("ext::git.example", false),
            ("github.com/org/repo", false),
            ("https://git.example.other.example/repo", false),
            ("https://git.example@other.example/repo", false),
            ("https://other.example#@git.example/repo", false),
            ("https://other.example\\@git.example/repo", false),
            ("ssh://-option@git.example/repo", false),
        ] {
            assert_eq!(confinement.check_remote(url).is_ok(), allowed, "{url}");
        }
    }
}
