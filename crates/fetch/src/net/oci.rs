//! Pulling from an OCI registry.

use std::{
    collections::HashMap,
    fs::File,
    io::{Seek, Write},
    sync::LazyLock,
};

pub use oci_spec::distribution::Reference;
use regex::Regex;
use reqwest::{
    StatusCode,
    header::{ACCEPT, HeaderValue, LINK, WWW_AUTHENTICATE},
};
use serde::{Deserialize, de::DeserializeOwned};
use url::{Url, form_urlencoded};

use super::{
    Error, Http, Logins,
    http::{Request, Response, Tls, is_private},
    logins::Login,
};

const MANIFESTS: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";
const CHART_LAYERS: [&str; 2] =
    ["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];
/// For a manifest, a token or a page of tags.
const MAX_JSON_BYTES: u64 = 4 << 20;
const MAX_TAG_PAGES: usize = 200;

/// A layer, a configuration, or a manifest in an index.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Blob {
    /// What it is.
    pub media_type: String,
    /// Its length. One that makes no sense passes every limit.
    #[serde(deserialize_with = "size")]
    pub size: u64,
    pub(super) digest: String,
    platform: HashMap<String, serde_json::Value>,
}

fn size<'de, D: serde::Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
    Ok(serde_json::Number::deserialize(input)?.as_u64().unwrap_or(u64::MAX))
}

/// An image's manifest, or an index of such.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    config: Blob,
    layers: Vec<Blob>,
    manifests: Vec<Blob>,
}

pub(super) fn parse(name: &str) -> Result<Reference, Error> {
    name.parse().map_err(|error| Error::Other(format!("this names nothing in a registry: {error}")))
}

/// One repository of a registry, and the way into it.
pub(super) struct Repository {
    http: Http,
    /// Up to `/v2/`.
    root: Url,
    name: String,
    login: Option<Login>,
    tls: Tls,
    authorization: Option<String>,
}

impl Repository {
    /// Logs in, over TLS unless the registry is one of the `insecure`, or is on loopback and has none.
    pub(super) async fn open(
        http: &Http,
        reference: &Reference,
        logins: &Logins,
        insecure: &[String],
    ) -> Result<Self, Error> {
        let (registry, name) = (reference.resolve_registry(), reference.repository().to_owned());
        let root = |scheme| {
            Url::parse(&format!("{scheme}://{registry}/v2/")).map_err(|error| Error::Other(error.to_string()))
        };
        let (login, tls) = logins.for_registry(reference.registry(), &name).await?;
        let first = root(if insecure.iter().any(|listed| listed == registry) { "http" } else { "https" })?;
        let mut repository = Self { http: http.clone(), root: first, name, login, tls, authorization: None };
        let greeting = match repository.send(repository.root.clone()).await {
            // A certificate that is not trusted is no reason to do without one.
            Err(Error::NoTls(_) | Error::Other(_))
                if repository.root.scheme() == "https" && is_private(&root("http")?) =>
            {
                repository.root = root("http")?;
                repository.send(repository.root.clone()).await
            }
            greeting => greeting,
        };
        repository.answer(&greeting?).await?;
        Ok(repository)
    }

    async fn send(&self, url: Url) -> Result<Response, Error> {
        let authorization = self.authorization.as_deref().filter(|_| url.origin() == self.root.origin());
        let mut request = Request::new(url).authorized(authorization)?;
        request.tls = self.tls.clone();
        request.headers.insert(ACCEPT, HeaderValue::from_static(MANIFESTS));
        self.http.send(request).await
    }

    fn url(&self, kind: &str, name: &str) -> Url {
        let mut url = self.root.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(self.name.split('/')).extend([kind, name]);
        }
        url
    }

    /// Some registries greet anybody, and ask for a login only now.
    async fn json<T: DeserializeOwned>(&mut self, url: Url) -> Result<(T, String, Option<String>), Error> {
        let mut response = self.send(url.clone()).await?;
        if response.status() == StatusCode::UNAUTHORIZED && self.authorization.is_none() {
            self.answer(&response).await?;
            response = self.send(url).await?;
        }
        let link = response.header(LINK).map(str::to_owned);
        self.read(response).await.map(|(value, digest)| (value, digest, link))
    }

    async fn read<T: DeserializeOwned>(&self, response: Response) -> Result<(T, String), Error> {
        let response = response.success_with(self.login.is_some())?;
        let (bytes, digest) = self.http.copy(response, MAX_JSON_BYTES, Vec::new()).await?;
        let invalid = |_| Error::Other("the registry's answer is not what the OCI specification has".into());
        Ok((serde_json::from_slice(&bytes).map_err(invalid)?, digest))
    }

    /// Meets the challenge of a response, if it has one.
    async fn answer(&mut self, response: &Response) -> Result<(), Error> {
        static PARAMETER: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new(r#"(\w+)=(?:"([^"]*)"|([^,\s]*))"#).ok());
        let Some(challenge) = response.header(WWW_AUTHENTICATE) else { return Ok(()) };
        let parameter = |name: &str| {
            let found = PARAMETER
                .as_ref()?
                .captures_iter(challenge)
                .find(|found| found[1].eq_ignore_ascii_case(name))?;
            found.get(2).or(found.get(3)).map(|value| value.as_str())
        };
        let is_bearer = challenge.get(..6).is_some_and(|scheme| scheme.eq_ignore_ascii_case("bearer"));
        self.authorization = match (&self.login, parameter("realm").filter(|_| is_bearer)) {
            (Some(Login::Token(_)), _) | (_, None) => self.login.as_ref().and_then(Login::header),
            (_, Some(realm)) => Some(format!("Bearer {}", self.token(realm, parameter("service")).await?)),
        };
        Request::new(self.root.clone()).authorized(self.authorization.as_deref()).map(drop)
    }

    async fn token(&self, realm: &str, service: Option<&str>) -> Result<String, Error> {
        #[derive(Deserialize)]
        struct Granted {
            token: Option<String>,
            access_token: Option<String>,
        }
        let mut url =
            Url::parse(realm).map_err(|_| Error::Other("the registry's token service has no URL".into()))?;
        if self.login.is_some() && self.root.scheme() == "https" && !is_private(&url) {
            return Err(Error::Other(
                "the registry wants the login sent to its token service without TLS".into(),
            ));
        }
        let scope = format!("repository:{}:pull", self.name);
        let pairs = service.map(|service| ("service", service)).into_iter().chain([("scope", &*scope)]);
        let mut request = if let Some(Login::Identity(token)) = &self.login {
            let grant =
                [("grant_type", "refresh_token"), ("refresh_token", token), ("client_id", "moorline")];
            let form =
                form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs.chain(grant)).finish();
            Request { form: Some(form), ..Request::new(url) }
        } else {
            url.query_pairs_mut().extend_pairs(pairs);
            Request::new(url).authorized(self.login.as_ref().and_then(Login::header).as_deref())?
        };
        request.tls = self.tls.clone();
        let (Granted { token, access_token }, _) = self.read(self.http.send(request).await?).await?;
        token
            .or(access_token)
            .ok_or_else(|| Error::Other("the registry's token service gives no token".into()))
    }

    pub(super) async fn tags(&mut self) -> Result<Vec<String>, Error> {
        #[derive(Deserialize)]
        struct Page {
            tags: Option<Vec<String>>,
        }
        let (mut tags, mut url) = (Vec::new(), self.url("tags", "list"));
        for _ in 0..MAX_TAG_PAGES {
            let (page, _, link) = self.json::<Page>(url.clone()).await?;
            tags.extend(page.tags.into_iter().flatten());
            match link.and_then(|link| url.join(link.split_once('<')?.1.split_once('>')?.0).ok()) {
                Some(next) => url = next,
                None => return Ok(tags),
            }
        }
        Err(Error::Other(format!(
            "its tags fill more than the limit of {MAX_TAG_PAGES} pages; name an exact version"
        )))
    }

    /// `version` is a tag or a digest.
    pub(super) async fn image(mut self, version: &str) -> Result<Image, Error> {
        let (mut manifest, digest) = self.manifest(version).await?;
        // Templates and manifests are the same on every platform, but an attestation is for none.
        let is_real = |entry: &&Blob| entry.platform.get("os").is_none_or(|os| os != "unknown");
        if let Some(entry) = manifest.manifests.iter().find(is_real).map(|entry| entry.digest.clone()) {
            manifest = self.manifest(&entry).await?.0;
        }
        Ok(Image { repository: self, manifest, digest })
    }

    async fn manifest(&mut self, version: &str) -> Result<(Manifest, String), Error> {
        let (manifest, found, _) = self.json(self.url("manifests", version)).await?;
        match version.contains(':') && version != found {
            true => Err(Error::NotAsAnnounced { announced: version.to_owned(), found }),
            false => Ok((manifest, found)),
        }
    }
}

/// An image or an artifact whose manifest has been read.
pub struct Image {
    repository: Repository,
    manifest: Manifest,
    digest: String,
}

impl Image {
    /// Logs in and reads the manifest, over TLS unless the registry is one of the `insecure`, or is on loopback and
    /// has none.
    pub async fn open(
        http: &Http,
        reference: &Reference,
        logins: &Logins,
        insecure: &[String],
    ) -> Result<Self, Error> {
        let version = reference.digest().or(reference.tag()).unwrap_or("latest");
        Repository::open(http, reference, logins, insecure).await?.image(version).await
    }

    /// The digest of what its reference names, which may be an index.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// The blob of its configuration.
    pub fn config(&self) -> &Blob {
        &self.manifest.config
    }

    /// Its layers, lowest first.
    pub fn layers(&self) -> &[Blob] {
        &self.manifest.layers
    }

    pub(super) fn chart_layer(&self) -> Option<&Blob> {
        self.layers().iter().find(|layer| CHART_LAYERS.contains(&layer.media_type.as_str()))
    }

    /// A blob that has matched its digest and its size, in a file with no name.
    pub async fn download(&self, blob: &Blob) -> Result<File, Error> {
        let mut file = self.copy(blob, tempfile::tempfile().map_err(Error::Scratch)?).await?;
        file.rewind().map_err(Error::Scratch).map(|()| file)
    }

    /// By digest alone, so that a manifest cannot send the client to other URLs.
    pub(super) async fn copy<W: Write>(&self, blob: &Blob, sink: W) -> Result<W, Error> {
        let Self { repository, .. } = self;
        let response = repository.send(repository.url("blobs", &blob.digest)).await?;
        match repository.http.copy(response.success_with(repository.login.is_some())?, blob.size, sink).await
        {
            Err(Error::TooLarge(_)) => {
                Err(Error::Other(format!("{} is larger than the manifest says", blob.digest)))
            }
            Ok((_, found)) if found != blob.digest => {
                Err(Error::NotAsAnnounced { announced: blob.digest.clone(), found })
            }
            copied => copied.map(|(sink, _)| sink),
        }
    }
}
