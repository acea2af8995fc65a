//! One conversation with a registry: the login, the manifest and the blobs.

use std::{
    error::Error,
    fs::File,
    io::{self, BufReader, Seek, Write},
    net::IpAddr,
    time::Duration,
};

use flate2::bufread::MultiGzDecoder;
use futures::TryStreamExt;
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
    blocking,
};

const MAX_IMAGE_BYTES: u64 = 512 << 20;
const MAX_CONFIG_BYTES: u64 = 4 << 20;

/// An image whose manifest has been read.
pub(super) struct Pull<'a> {
    /// It remembers credentials by registry, so no two stacks may share one.
    client: Client,
    reference: &'a Reference,
    location: &'a Location,
    manifest: OciImageManifest,
    digest: String,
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

impl<'a> Pull<'a> {
    /// Logs in and reads the manifest, over TLS unless the registry is one of the `insecure`, or is on
    /// loopback and has none.
    pub(super) async fn begin(
        reference: &'a Reference,
        location: &'a Location,
        auth: &RegistryAuth,
        insecure: &[String],
        silence: Duration,
    ) -> Result<Self, SourceError> {
        let registry = reference.resolve_registry();
        let attempt = async |is_plain| {
            let client = client(registry, is_plain, silence)?;
            log_in(&client, reference, auth).await?;
            let (manifest, digest) = client.pull_image_manifest(reference, auth).await?;
            Ok(Self { client, reference, location, manifest, digest })
        };
        let is_plain = insecure.iter().any(|listed| listed == registry);
        match attempt(is_plain).await {
            Err(error) if !is_plain && is_loopback(registry) && lacks_tls(&error) => attempt(true).await,
            outcome => outcome,
        }
        .map_err(|error| location.cannot_pull(explain(&error, reference.registry(), auth, silence)))
    }

    /// The digest that the reference names, which may be that of an index, or else the manifest's.
    pub(super) fn digest(&self) -> &str {
        self.reference.digest().unwrap_or(&self.digest)
    }

    pub(super) async fn templates(&self) -> Result<Templates, SourceError> {
        let manifest = &self.manifest;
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
        let failed = |error: &dyn Error| self.location.cannot_pull(with_causes(error));
        let mut file = tempfile::tempfile().map_err(scratch)?;
        // By digest alone, so that a manifest cannot send the client to other URLs.
        let stream = self.client.pull_blob_stream(self.reference, blob.digest.as_str()).await;
        let (mut stream, mut left) = (stream.map_err(|error| failed(&error))?, size(blob));
        while let Some(chunk) = stream.try_next().await.map_err(|error| failed(&error))? {
            left = left.checked_sub(chunk.len() as u64).ok_or_else(|| {
                self.location.cannot_pull(format!("{} is larger than the manifest says", blob.digest))
            })?;
            file.write_all(&chunk).map_err(scratch)?;
        }
        file.rewind().map_err(scratch).map(|()| file)
    }
}

fn client(registry: &str, is_plain: bool, silence: Duration) -> Result<Client, OciDistributionError> {
    // It fails only if the program has chosen a provider already.
    #[expect(deprecated, reason = "kube uses ring, and a second provider would double the TLS code")]
    rustls::crypto::ring::default_provider().install_default().ok();
    Client::try_from(ClientConfig {
        protocol: ClientProtocol::HttpsExcept(is_plain.then(|| registry.to_owned()).into_iter().collect()),
        platform_resolver: Some(Box::new(any_platform)),
        connect_timeout: Some(silence),
        read_timeout: Some(silence),
        user_agent: concat!("moorline/", env!("CARGO_PKG_VERSION")),
        ..ClientConfig::default()
    })
}

/// Left to itself, the client hides why it got no token, and panics on one that no header can hold.
async fn log_in(
    client: &Client,
    reference: &Reference,
    auth: &RegistryAuth,
) -> Result<(), OciDistributionError> {
    match client.auth(reference, auth, RegistryOperation::Pull).await? {
        Some(token) if token.contains(char::is_control) => {
            Err(OciDistributionError::RegistryTokenDecodeError("it has a control character".to_owned()))
        }
        _ => Ok(()),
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

/// A certificate that is not trusted is no reason to do without one.
fn lacks_tls(error: &OciDistributionError) -> bool {
    matches!(error, OciDistributionError::RequestError(cause) if cause.is_connect())
        && !matches!(tls_fault(error), Some(rustls::Error::InvalidCertificate(_)))
}

fn tls_fault(error: &OciDistributionError) -> Option<&rustls::Error> {
    // The `source` of an I/O error passes over the error that it wraps.
    let mut causes =
        std::iter::successors(error.source(), |&cause| match cause.downcast_ref::<io::Error>() {
            Some(wrapper) => wrapper.get_ref().map(|wrapped| wrapped as _),
            None => cause.source(),
        });
    causes.find_map(<dyn Error>::downcast_ref)
}

/// Why there is no manifest, and what to do about it.
fn explain(error: &OciDistributionError, registry: &str, auth: &RegistryAuth, silence: Duration) -> String {
    use OciDistributionError::{AuthenticationFailure, RequestError, UnauthorizedError};

    match (error, tls_fault(error)) {
        (AuthenticationFailure(_) | UnauthorizedError { .. }, _) => {
            let refused = match auth {
                RegistryAuth::Anonymous => "gives it to nobody without a login",
                _ => "does not give it to this login",
            };
            format!(
                "{registry} {refused} ({}); check the image's name, and the definition's imagePullSecrets or \
                 `docker login`",
                error.to_string().trim()
            )
        }
        (_, Some(rustls::Error::InvalidCertificate(_))) => {
            format!(
                "{}; if its authority is private, name that certificate in SSL_CERT_FILE",
                with_causes(error)
            )
        }
        (_, Some(rustls::Error::InvalidMessage(_))) => {
            format!("{registry} does not speak TLS; to do without, add --insecure-registry {registry}")
        }
        (RequestError(cause), _) if cause.is_timeout() => {
            format!(
                "{registry} gave no answer within the limit of {silence:?}; check the network, and try again"
            )
        }
        _ => with_causes(error),
    }
}

/// An error with its causes, each said once.
fn with_causes(error: &dyn Error) -> String {
    let causes = std::iter::successors(error.source(), |&cause| cause.source()).map(ToString::to_string);
    causes.fold(
        error.to_string(),
        |said, cause| if said.contains(&cause) { said } else { format!("{said}: {cause}") },
    )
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
