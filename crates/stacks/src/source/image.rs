//! Templates out of an OCI image, or out of the cache.

use std::{
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use moorline_engine::ApiError;
use moorline_fetch::net::{
    Cache, Http, Logins,
    oci::{Image, Reference},
};

use super::{Location, SourceError, Templates, blocking};
use crate::Definition;

const MAX_PULL: Duration = Duration::from_mins(10);
const MAX_SILENCE: Duration = Duration::from_secs(30);

/// How long a whole pull may take, and how long its registry may send nothing.
#[derive(Clone, Copy, Debug)]
struct Patience {
    pull: Duration,
    silence: Duration,
}

impl Default for Patience {
    fn default() -> Self {
        Self { pull: MAX_PULL, silence: MAX_SILENCE }
    }
}

/// How images are pulled. The default has no credentials and no cache.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Images {
    /// Where templates are kept, by the digest of their image.
    pub cache_dir: Option<PathBuf>,
    /// Docker's `config.json`, for credentials and credential helpers.
    pub docker_config: Option<PathBuf>,
    /// Registries, as `HOST` or `HOST:PORT`, that are spoken to without TLS. One on loopback needs no entry.
    pub insecure_registries: Vec<String>,
    patience: Patience,
}

impl Images {
    /// With the user's cache directory, and Docker's configuration from `DOCKER_CONFIG` or the home directory.
    pub fn from_env() -> Self {
        Self {
            cache_dir: Cache::of_user().directory().map(|cache| cache.join("stacks")),
            docker_config: Logins::users_docker_config(),
            ..Self::default()
        }
    }

    /// Pulls the templates of a definition from its image.
    pub async fn pull(&self, definition: &Definition) -> Result<Templates, SourceError> {
        self.pull_with(&definition.source, None).await
    }

    /// `secrets` is where the definition's pull Secrets are.
    pub(crate) async fn pull_with(
        &self,
        location: &Location,
        secrets: Option<Api<Secret>>,
    ) -> Result<Templates, SourceError> {
        if location.image.is_empty() {
            return Err(SourceError::NoSource);
        }
        let reference: Reference = location.image.parse().map_err(|error| location.cannot_pull(error))?;
        if let Some(cached) = self.cached(reference.digest(), location).await {
            return Ok(cached);
        }
        let (logins, mut http) = (self.logins(location, secrets).await?, Http::default());
        let Patience { pull: limit, silence } = self.patience;
        http.silence = silence;
        let pulling = async {
            let image = Image::open(&http, &reference, &logins, &self.insecure_registries).await;
            let image = image.map_err(|error| location.failed_pull(error))?;
            match self.cached(Some(image.digest()), location).await {
                Some(cached) => Ok(cached),
                None => self.keep(image.digest(), location, location.templates_in(&image).await?).await,
            }
        };
        let late = |_| {
            location.cannot_pull(format!(
                "it takes more than the limit of {limit:?}; use a smaller image, or a nearer registry"
            ))
        };
        tokio::time::timeout(limit, pulling).await.map_err(late)?
    }

    async fn logins(&self, location: &Location, secrets: Option<Api<Secret>>) -> Result<Logins, SourceError> {
        let mut logins = Logins::default();
        self.docker_config.iter().for_each(|config| logins.add_docker_config(config.clone()));
        let Some(secrets) = secrets else { return Ok(logins) };
        for name in &location.pull_secrets {
            let unread = |cause| SourceError::Api {
                object: format!("the pull Secret {name}"),
                cause: ApiError::from(cause),
            };
            let secret = match secrets.get(name).await {
                // As for the kubelet, one that is missing does no harm while another has a login.
                Err(_) if logins.has_secret() => continue,
                secret => secret.map_err(unread)?,
            };
            let value = |key: &str| Some(secret.data.as_ref()?.get(key)?.0.as_slice());
            logins.add_secret(name, value).map_err(|error| location.failed_pull(error))?;
        }
        Ok(logins)
    }

    fn cache_file(&self, digest: &str, location: &Location) -> Option<PathBuf> {
        Some(self.cache_dir.as_ref()?.join(crate::sha256(format!("{digest} {}", location.path)) + ".tar.gz"))
    }

    /// A damaged entry counts as absent.
    async fn cached(&self, digest: Option<&str>, location: &Location) -> Option<Templates> {
        let archive = tokio::fs::read(self.cache_file(digest?, location)?).await.ok()?;
        blocking(move || Templates::unpack(&archive)).await.ok().filter(|templates| !templates.is_empty())
    }

    async fn keep(
        &self,
        digest: &str,
        location: &Location,
        templates: Templates,
    ) -> Result<Templates, SourceError> {
        let Some(file) = self.cache_file(digest, location) else { return Ok(templates) };
        blocking(move || {
            if let Err(error) = write_atomically(&file, &templates.pack()?) {
                tracing::warn!(file = %file.display(), %error, "cannot cache the templates");
            }
            Ok(templates)
        })
        .await
    }
}

fn write_atomically(path: &Path, content: &[u8]) -> std::io::Result<()> {
    let directory = path.parent().unwrap_or(path);
    std::fs::create_dir_all(directory)?;
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(content)?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

#[cfg(test)]
mod tests {
    use moorline_sandbox::testing::{block_on, capped};
    use serde_json::json;

    use super::*;
    use crate::fixtures::definition;

    const SHORT: Duration = Duration::from_millis(50);

    fn pull_from_a_silent_registry(patience: Patience) -> String {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let registry = listener.local_addr().unwrap().to_string();
        let stack = definition(&json!({"behavior": {"source": {"image": format!("{registry}/stack:v1")}}}));
        let images = Images { insecure_registries: vec![registry], patience, ..Images::default() };
        block_on(images.pull(&stack)).unwrap_err().to_string()
    }

    #[test]
    fn time_limit_of_a_pull() {
        capped(256, || {
            let error = pull_from_a_silent_registry(Patience { pull: SHORT, ..Patience::default() });
            assert!(error.contains("takes more than the limit of 50ms; use a smaller image"), "{error}");
        });
    }

    #[test]
    fn time_limit_of_a_silent_registry() {
        capped(256, || {
            let error = pull_from_a_silent_registry(Patience { silence: SHORT, ..Patience::default() });
            assert!(error.contains("no answer within the limit of 50ms; check the network"), "{error}");
        });
    }
}
