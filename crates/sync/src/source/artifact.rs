//! Following an OCI artifact. Each version becomes a commit of the private clone, and is then like any other.

use std::sync::Arc;

use moorline_fetch::net::{self, Cache, Content, Fetcher, Logins, Wanted};

use super::{Error, WorkDir, blocking, clone::PrivateClone};
use crate::{Settings, Source};

pub(super) struct Artifact {
    wanted: Wanted,
    fetcher: Fetcher,
    work_dir: Arc<WorkDir>,
}

impl Artifact {
    /// Nothing if the source is git.
    pub(super) fn of(settings: &Settings, work_dir: &Arc<WorkDir>) -> Option<Self> {
        let Source::Repository { url, reference, .. } = &settings.source else { return None };
        let address = match reference.as_str() {
            _ if !url.starts_with("oci://") => return None,
            "HEAD" => url.clone(),
            digest if digest.contains(':') => format!("{url}@{digest}"),
            tag => format!("{url}:{tag}"),
        };
        let mut fetcher = Fetcher::default();
        // No app may find the operator's artifact in the cache of the apps.
        (fetcher.cache, fetcher.logins) = (Cache::new(work_dir.path().join("artifacts")), Logins::of_user());
        Some(Self { wanted: Wanted::Artifact(address), fetcher, work_dir: Arc::clone(work_dir) })
    }

    /// Gives the hash of the commit that holds what the artifact is now.
    pub(super) async fn fetch(&self, clone: &PrivateClone, settings: &Settings) -> Result<String, Error> {
        let failed = |error: net::Error| Error::Fetch(format!("cannot fetch {:?}: {error}", self.wanted));
        let (pin, content) =
            self.fetcher.get(&self.wanted, None, settings.fetch_timeout).await.map_err(failed)?;
        let subject = format!("Artifact {}", pin.version);
        if let Some(hash) = clone.imported(&subject) {
            return Ok(hash);
        }
        let Content::Bytes(archive) = content else { return Err(Error::Moved) };
        let files = self.work_dir.subdirectory("artifact-").map_err(Error::io(self.work_dir.path()))?;
        let files =
            blocking(move || net::unpack(&archive, files.path()).map(|()| files)).await.map_err(failed)?;
        clone.import(files.path(), subject).await
    }
}
