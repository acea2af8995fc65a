//! Templates out of an OCI image.

use std::{
    fs::File,
    io::{BufReader, Seek, Write},
    net::IpAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use flate2::bufread::MultiGzDecoder;
use futures::TryStreamExt;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use moorline_engine::ApiError;
use oci_client::{
    Client, Reference, RegistryOperation,
    client::{ClientConfig, ClientProtocol, current_platform_resolver},
    errors::OciDistributionError,
    manifest::{ImageIndexEntry, OciDescriptor, OciImageManifest},
    secrets::RegistryAuth,
};
use serde::Deserialize;

use super::{
    Location, SourceError, Templates,
    archive::{Layers, normalize},
    blocking, credentials,
};
use crate::Definition;

const MAX_IMAGE_BYTES: u64 = 512 << 20;
const MAX_CONFIG_BYTES: u64 = 4 << 20;
const MAX_SILENCE: Duration = Duration::from_secs(30);
const MAX_PULL_TIME: Duration = Duration::from_secs(10 * 60);

/// How images are pulled. The default has no credentials and no cache.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Images {
    /// Where templates are kept, by the digest of their image.
    pub cache_dir: Option<PathBuf>,
    /// Docker's `config.json`, for credentials and credential helpers.
    pub docker_config: Option<PathBuf>,
    /// Registries, as `HOST` or `HOST:PORT`, that are spoken to without TLS. Those on loopback always are.
    pub insecure_registries: Vec<String>,
}

impl Images {
    /// With the user's cache directory, and Docker's configuration from `DOCKER_CONFIG` or the home directory.
    pub fn from_env() -> Self {
        let docker = std::env::var_os("DOCKER_CONFIG").map(PathBuf::from);
        let docker = docker.or_else(|| Some(dirs::home_dir()?.join(".docker")));
        Self {
            cache_dir: dirs::cache_dir().map(|cache| cache.join("moorline/stacks")),
            docker_config: docker.map(|directory| directory.join("config.json")),
            insecure_registries: Vec::new(),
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
        let reference: Reference = location.image.parse().map_err(|error| failed(location, &error))?;
        if let Some(cached) = self.cached(reference.digest(), location).await {
            return Ok(cached);
        }
        let auth = self.credentials(location, reference.registry(), secrets).await?;
        let client = self.client(&reference).map_err(|error| failed(location, &error))?;
        let pull = Pull { client, reference, location };
        let pulling = async {
            let (manifest, digest) = pull.manifest(&auth).await?;
            let digest = pull.reference.digest().unwrap_or(&digest);
            match self.cached(Some(digest), location).await {
                Some(cached) => Ok(cached),
                None => self.keep(digest, location, pull.templates(&manifest).await?).await,
            }
        };
        tokio::time::timeout(MAX_PULL_TIME, pulling).await.map_err(|late| failed(location, &late))?
    }

    async fn credentials(
        &self,
        location: &Location,
        registry: &str,
        secrets: Option<Api<Secret>>,
    ) -> Result<RegistryAuth, SourceError> {
        let unusable = |reason| SourceError::Pull { image: location.image.clone(), reason };
        if let Some(secrets) = secrets {
            for name in &location.pull_secrets {
                let unread = |cause| SourceError::Api {
                    object: format!("the pull Secret {name}"),
                    cause: ApiError::from(cause),
                };
                let secret = secrets.get(name).await.map_err(unread)?;
                if let Some(auth) = credentials::from_secret(&secret, registry).map_err(unusable)? {
                    return Ok(auth);
                }
            }
        }
        let Some(config) = &self.docker_config else { return Ok(RegistryAuth::Anonymous) };
        Ok(credentials::from_docker(config, registry)
            .await
            .map_err(unusable)?
            .unwrap_or(RegistryAuth::Anonymous))
    }

    /// A client remembers credentials by registry, so no two stacks may share one.
    fn client(&self, reference: &Reference) -> oci_client::errors::Result<Client> {
        // It fails only if the program has chosen a provider already.
        #[expect(deprecated, reason = "kube uses ring, and a second provider would double the TLS code")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let registry = reference.resolve_registry();
        let is_plain =
            is_loopback(registry) || self.insecure_registries.iter().any(|listed| listed == registry);
        Client::try_from(ClientConfig {
            protocol: ClientProtocol::HttpsExcept(
                is_plain.then(|| registry.to_owned()).into_iter().collect(),
            ),
            platform_resolver: Some(Box::new(any_platform)),
            connect_timeout: Some(MAX_SILENCE),
            read_timeout: Some(MAX_SILENCE),
            user_agent: concat!("moorline/", env!("CARGO_PKG_VERSION")),
            ..ClientConfig::default()
        })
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

struct Pull<'a> {
    client: Client,
    reference: Reference,
    location: &'a Location,
}

/// What is used of an image's configuration.
#[derive(Default, Deserialize)]
struct ImageConfig {
    config: Process,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Process {
    working_dir: String,
}

impl Pull<'_> {
    /// The manifest and its digest.
    async fn manifest(&self, auth: &RegistryAuth) -> Result<(OciImageManifest, String), SourceError> {
        match self.client.pull_image_manifest(&self.reference, auth).await {
            Err(OciDistributionError::UnauthorizedError { .. }) => {}
            other => return other.map_err(|error| failed(self.location, &error)),
        }
        // The client goes on without a token that it cannot get, and keeps the cause to itself.
        let cause = self.client.auth(&self.reference, auth, RegistryOperation::Pull).await.err();
        let cause = cause.map(|cause| format!(" ({})", with_causes(&cause).trim())).unwrap_or_default();
        let refused = match auth {
            RegistryAuth::Anonymous => "gives it to nobody without a login",
            _ => "does not give it to this login",
        };
        let reason = format!(
            "{} {refused}{cause}; check the image's name, and the definition's imagePullSecrets or `docker login`",
            self.reference.registry()
        );
        Err(SourceError::Pull { image: self.location.image.clone(), reason })
    }

    async fn templates(&self, manifest: &OciImageManifest) -> Result<Templates, SourceError> {
        check_sizes(manifest)?;
        let config = self.download(&manifest.config).await?;
        // Crossplane copied the path from the image's working directory. An artifact has none.
        let image: ImageConfig = serde_json::from_reader(BufReader::new(config)).unwrap_or_default();
        let in_working = normalize(&format!("{}/{}", image.config.working_dir, self.location.path));
        let mut layers = Layers::new(in_working.into_iter().chain(self.location.candidates()));
        for layer in &manifest.layers {
            let (file, media_type) = (BufReader::new(self.download(layer).await?), layer.media_type.clone());
            layers = blocking(move || {
                match media_type.rsplit(['.', '+']).next() {
                    Some("gzip") => layers.add(MultiGzDecoder::new(file)),
                    Some("zstd") => {
                        layers.add(zstd::Decoder::with_buffer(file).map_err(SourceError::Archive)?)
                    }
                    Some("tar") => layers.add(file),
                    // A signature or an attestation.
                    _ => Ok(()),
                }
                .map(|()| layers)
            })
            .await?;
        }
        let templates = layers.into_templates()?;
        if templates.is_empty() {
            return Err(SourceError::NotFound {
                within: self.location.image.clone(),
                path: self.location.path.clone(),
            });
        }
        Ok(templates)
    }

    /// A blob that has matched its digest, in a file with no name.
    async fn download(&self, blob: &OciDescriptor) -> Result<File, SourceError> {
        let scratch = |cause| SourceError::File { path: std::env::temp_dir(), cause };
        let mut file = tempfile::tempfile().map_err(scratch)?;
        // By digest alone, so that a manifest cannot send the client to other URLs.
        let stream = self.client.pull_blob_stream(&self.reference, blob.digest.as_str()).await;
        let (mut stream, mut left) = (stream.map_err(|error| failed(self.location, &error))?, size(blob));
        while let Some(chunk) = stream.try_next().await.map_err(|error| failed(self.location, &error))? {
            left = left.checked_sub(chunk.len() as u64).ok_or_else(|| SourceError::Pull {
                image: self.location.image.clone(),
                reason: format!("{} is larger than the manifest says", blob.digest),
            })?;
            file.write_all(&chunk).map_err(scratch)?;
        }
        file.rewind().map_err(scratch).map(|()| file)
    }
}

fn size(blob: &OciDescriptor) -> u64 {
    u64::try_from(blob.size).unwrap_or(u64::MAX)
}

fn check_sizes(manifest: &OciImageManifest) -> Result<(), SourceError> {
    if size(&manifest.config) > MAX_CONFIG_BYTES {
        return Err(SourceError::over_bytes("the image's configuration", MAX_CONFIG_BYTES));
    }
    if manifest.layers.iter().map(size).fold(0, u64::saturating_add) > MAX_IMAGE_BYTES {
        return Err(SourceError::over_bytes("the image", MAX_IMAGE_BYTES));
    }
    Ok(())
}

/// Templates are the same on every platform.
fn any_platform(entries: &[ImageIndexEntry]) -> Option<String> {
    current_platform_resolver(entries).or_else(|| Some(entries.first()?.digest.clone()))
}

fn is_loopback(registry: &str) -> bool {
    let host = registry.rsplit_once(':').map_or(registry, |(host, _)| host);
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

fn failed(location: &Location, error: &dyn std::error::Error) -> SourceError {
    SourceError::Pull { image: location.image.clone(), reason: with_causes(error) }
}

/// An error with its causes, each said once.
fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string);
    causes.fold(
        error.to_string(),
        |said, cause| if said.contains(&cause) { said } else { format!("{said}: {cause}") },
    )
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
    use super::*;

    #[test]
    fn only_loopback_goes_without_tls() {
        for registry in ["localhost", "localhost:5000", "127.0.0.1:5000", "[::1]:5000"] {
            assert!(is_loopback(registry), "{registry}");
        }
        for registry in ["registry.example", "localhost.example:5000", "127.0.0.1.example", "192.0.2.1:5000"]
        {
            assert!(!is_loopback(registry), "{registry}");
        }
    }
}
