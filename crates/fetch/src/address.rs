//! Addresses, which can hold a password or a token.

use std::{fmt, net::IpAddr, sync::LazyLock};

use regex::Regex;

/// The address of a repository. However it is shown, its password is hidden.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Address(String);

impl Address {
    /// Any address that git takes.
    pub fn new(address: impl Into<String>) -> Self {
        Self(address.into())
    }

    /// With its credentials.
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// `text` without this address's credentials, whatever characters they hold, and without any other's.
    pub(crate) fn hide_in(&self, text: &str) -> String {
        without_credentials(&text.replace(self.credentials().unwrap_or_default(), ""))
    }

    /// With their `@`.
    fn credentials(&self) -> Option<&str> {
        let (scheme, rest) = self.0.split_once("://")?;
        if names_a_host(rest.split('/').next()?) {
            // An `@` further on is part of the path.
            return None;
        }
        let credentials = rest.get(..=rest.rfind('@').filter(|end| *end > 0)?)?;
        // Over https, a token often stands in the place of the user's name.
        (scheme.starts_with("http") || credentials.contains(':')).then_some(credentials)
    }
}

/// Whether this is a host, perhaps with a port, and not the start of a token or password that holds a slash.
fn names_a_host(authority: &str) -> bool {
    let (host, port) = authority.split_once(':').unwrap_or((authority, "0"));
    (host.contains('.') || is_loopback(host)) && !host.contains('@') && port.parse::<u16>().is_ok()
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self.credentials().map_or_else(|| self.0.clone(), |secret| self.0.replace(secret, "***@")),
        )
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// `text` without the user names and passwords of its addresses. Either may be a token.
pub fn without_credentials(text: &str) -> String {
    // Kustomize also tries an address as a path, which has only one slash. A password may hold a slash, and a
    // port, which is all digits, is no password.
    static CREDENTIALS: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"(?<scheme>(?i-u:https?|ssh):/+)(?:[^/: \n]+:[0-9]*[^/0-9 \n][^ \n]*|[^/ \n]+)@").ok()
    });
    CREDENTIALS
        .as_ref()
        .map(|credentials| credentials.replace_all(text, "$scheme").into())
        .unwrap_or_default()
}

/// Whether a host, with no port, is this machine.
pub fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_in_an_address_are_never_shown() {
        let cases = [
            ("https://user:p@ss@git.test/a.git", "https://***@git.test/a.git"),
            ("https://token@git.test/a.git", "https://***@git.test/a.git"),
            ("https://user:p/ss@git.test/a.git", "https://***@git.test/a.git"),
            ("https://git.test:8443/a@v1", "https://git.test:8443/a@v1"),
            ("ssh://git@git.test/a.git", "ssh://git@git.test/a.git"),
            ("git@git.test:a.git", "git@git.test:a.git"),
        ];
        for (url, expected) in cases {
            assert_eq!(format!("{0} {0:?}", Address::new(url)), format!("{expected} {expected}"));
        }
    }

    #[test]
    fn what_git_says_holds_no_credentials() {
        let said = "cannot read git://me:p/a ss@one.test/a, nor https://token@two.test/b";
        let hidden = Address::new("git://me:p/a ss@one.test/a").hide_in(said);
        assert_eq!(hidden, "cannot read git://one.test/a, nor https://two.test/b");
    }
}
