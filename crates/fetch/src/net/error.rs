//! Why a fetch failed.

use std::{error::Error as StdError, io, time::Duration};

/// Why something cannot be had. What to do about it depends on who asked, and is mostly for the caller to say.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The server wants a login, or another one.
    #[error("{0}")]
    Refused(String),
    /// Its certificate is not trusted.
    #[error("{0}")]
    Untrusted(String),
    /// The server, which this names, speaks plain HTTP.
    #[error("{0} does not speak TLS")]
    NoTls(String),
    /// The server, which this names, was silent for too long.
    #[error("{0} gave no answer within the limit of {1:?}")]
    Silent(String, Duration),
    /// The whole fetch took too long.
    #[error("it takes more than the limit of {0:?}")]
    Slow(Duration),
    /// It has more than so many bytes.
    #[error("it is larger than the limit of {} MiB", .0 >> 20)]
    TooLarge(u64),
    /// The operator does not let this host be reached.
    #[error("{0}")]
    Forbidden(String),
    /// It would take a request.
    #[error("it is not in the cache, and nothing is fetched offline")]
    Offline,
    /// The server's bytes are not those that it has announced.
    #[error("the server announces the digest {announced}, but sends {found}")]
    NotAsAnnounced {
        /// By an index, a manifest or the address.
        announced: String,
        /// Of the bytes.
        found: String,
    },
    /// Other bytes are served under a locked version.
    #[error(
        "it is locked with the digest {locked}, but now has {found}; if that is meant, run `moorline lock --update`"
    )]
    NotAsLocked {
        /// In the lock.
        locked: String,
        /// Of the bytes.
        found: String,
    },
    /// A pin can be neither made nor checked.
    #[error(
        "its mirror is an unpacked directory, which has no digest or commit for the lock; mirror the archive or the repository"
    )]
    Unpacked,
    /// Stored credentials cannot be read. The message quotes none.
    #[error("{0}")]
    Credentials(String),
    /// A temporary file cannot be written.
    #[error("{0}")]
    Scratch(io::Error),
    /// Anything else, with its causes.
    #[error("{0}")]
    Other(String),
}

impl Error {
    pub(super) fn of(error: reqwest::Error, host: &str, silence: Duration) -> Self {
        // An address may be signed, or hold a token.
        let error = error.without_url();
        match tls_fault(&error) {
            Some(rustls::Error::InvalidCertificate(_)) => {
                Self::Untrusted(format!("{host}: {}", with_causes(&error)))
            }
            Some(rustls::Error::InvalidMessage(_)) => Self::NoTls(host.to_owned()),
            _ if error.is_timeout() => Self::Silent(host.to_owned(), silence),
            _ if error.is_body() || error.is_decode() => {
                Self::Other(format!("{host} has broken off the download"))
            }
            _ => Self::Other(format!("{host}: {}", with_causes(&error))),
        }
    }
}

fn tls_fault(error: &reqwest::Error) -> Option<&rustls::Error> {
    // The `source` of an I/O error passes over the error that it wraps.
    let mut causes =
        std::iter::successors(error.source(), |&cause| match cause.downcast_ref::<io::Error>() {
            Some(wrapper) => wrapper.get_ref().map(|wrapped| wrapped as _),
            None => cause.source(),
        });
    causes.find_map(<dyn StdError>::downcast_ref)
}

/// An error with its causes, each said once.
fn with_causes(error: &dyn StdError) -> String {
    let causes = std::iter::successors(error.source(), |&cause| cause.source()).map(ToString::to_string);
    causes.fold(
        error.to_string(),
        |said, cause| if said.contains(&cause) { said } else { format!("{said}: {cause}") },
    )
}
