//! Fetching a package, and checking it against its pin.

use std::fs::File;
use std::io::{Seek, Write};
use std::path::Path;
use std::time::Duration;

use ring::digest::{Context, SHA256};

use super::catalog::Package;
use crate::error::{During, Error};

const ATTEMPTS: u32 = 3;
const PAUSE: Duration = Duration::from_millis(300);
const SILENCE_TIMEOUT: Duration = Duration::from_secs(60);

/// Downloads and verifies a package. The file, in `dir`, has no name, so nothing is left of a failure.
pub(super) async fn download(
    url: &str,
    package: Package,
    dir: &Path,
    report: &(impl Fn(u64) + Sync),
) -> Result<File, Error> {
    for attempt in 1..ATTEMPTS {
        match download_once(url, package, dir, report, SILENCE_TIMEOUT).await {
            Err(error @ (Error::Download { .. } | Error::Corrupt { .. })) => {
                tracing::debug!(%error, attempt, "downloading again");
                tokio::time::sleep(PAUSE * attempt).await;
            }
            result => return result,
        }
    }
    download_once(url, package, dir, report, SILENCE_TIMEOUT).await
}

async fn download_once(
    url: &str,
    package: Package,
    dir: &Path,
    report: &(impl Fn(u64) + Sync),
    patience: Duration,
) -> Result<File, Error> {
    // reqwest needs a process-wide provider. If the program has already chosen one, that stays.
    #[expect(deprecated, reason = "kube uses ring, and a second provider would double the TLS code")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // A mirror's URL may hold a token.
    let failed =
        |error: reqwest::Error| Error::Download { package: package.file, source: error.without_url() };
    let client = reqwest::Client::builder()
        .user_agent(concat!("moorline-sandbox/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(patience)
        .read_timeout(patience)
        .build()
        .map_err(failed)?;
    let mut reply =
        client.get(url).send().await.and_then(reqwest::Response::error_for_status).map_err(failed)?;

    let mut file = tempfile::tempfile_in(dir).at("write in", dir)?;
    let mut digest = Context::new(&SHA256);
    let mut done = 0;
    report(done);
    while let Some(chunk) = reply.chunk().await.map_err(failed)? {
        done += chunk.len() as u64;
        if done > package.size {
            return Err(Error::Corrupt { package: package.file });
        }
        digest.update(&chunk);
        file.write_all(&chunk).at("write in", dir)?;
        report(done);
    }
    if hex::encode(digest.finish()) != package.sha256 {
        return Err(Error::Corrupt { package: package.file });
    }
    file.rewind().at("read in", dir)?;
    Ok(file)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{block_on, capped};

    #[test]
    fn time_limit_of_a_silent_mirror() {
        capped(128, || {
            let mirror = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
            let url = format!("http://{}/", mirror.local_addr().unwrap());
            let package = Package { file: "tool-1-0.tar.bz2", size: 1, sha256: "", programs: &[] };
            let (dir, patience) = (tempfile::tempdir().unwrap(), Duration::from_millis(50));
            let error = block_on(download_once(&url, package, dir.path(), &drop, patience)).unwrap_err();
            let expected = format!("limit of {} minute; check the network", SILENCE_TIMEOUT.as_secs() / 60);
            assert!(error.to_string().contains(&expected), "{error}");
        });
    }
}
