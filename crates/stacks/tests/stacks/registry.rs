//! What it takes to push a stack to a registry, and to pull it.

#[path = "../../../fetch/tests/fixtures/registry.rs"]
mod server;

use std::{io::Write, path::PathBuf};

use flate2::{Compression, write::GzEncoder};
use moorline_stacks::{Images, Package, SourceError, Templates};
use serde_json::{Value, json};

pub(crate) use self::server::{Authority, Registry, serve};
use crate::support::{http, package, write};

pub(crate) const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

impl Registry {
    fn url(&self, path: &str) -> String {
        format!("{}://{}/v2/stack/{path}", self.scheme, self.host)
    }

    async fn send(&self, method: &str, url: &str, media_type: &str, body: Vec<u8>) -> reqwest::Response {
        let request = http().request(method.parse().unwrap(), url);
        let request = match &self.token {
            Some(token) => request.bearer_auth(token),
            None => request.basic_auth("me", Some("hunter2")),
        };
        request
            .header("content-type", media_type)
            .body(body)
            .send()
            .await
            .unwrap()
            .error_for_status()
            .unwrap()
    }

    async fn push_blob(&self, media_type: &str, content: Vec<u8>) -> Value {
        let (descriptor, octets) = (descriptor(media_type, &content), "application/octet-stream");
        let begun = self.send("POST", &self.url("blobs/uploads/"), octets, Vec::new()).await;
        let url = format!("{}&digest={}", begun.headers()["location"].to_str().unwrap(), digest(&descriptor));
        self.send("PUT", &url, octets, content).await;
        descriptor
    }

    pub(crate) async fn push_manifest(&self, tag: &str, manifest: Value) -> Value {
        let (body, media_type) = (manifest.to_string().into_bytes(), manifest["mediaType"].as_str().unwrap());
        self.send("PUT", &self.url(&format!("manifests/{tag}")), media_type, body.clone()).await;
        descriptor(media_type, &body)
    }

    /// Pushes an image whose working directory is `/work`.
    pub(crate) async fn push(&self, tag: &str, layers: &[Value]) -> Value {
        let config = json!({"config": {"WorkingDir": "/work"}}).to_string().into_bytes();
        let config = self.push_blob("application/vnd.oci.image.config.v1+json", config).await;
        self.push_manifest(
            tag,
            json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": layers}),
        )
        .await
    }

    pub(crate) async fn layer(&self, compression: &str, files: &[(&str, &str)]) -> Value {
        let mut archive = tar::Builder::new(Vec::new());
        for (name, content) in files {
            let mut header = tar::Header::new_gnu();
            if let Some(target) = content.strip_prefix("-> ") {
                header.set_entry_type(tar::EntryType::Symlink);
                header.set_size(0);
                archive.append_link(&mut header, name, target).unwrap();
            } else {
                header.set_size(content.len() as u64);
                archive.append_data(&mut header, name, content.as_bytes()).unwrap();
            }
        }
        let plain = archive.into_inner().unwrap();
        let packed = match compression {
            "+gzip" => {
                let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
                encoder.write_all(&plain).and_then(|()| encoder.finish()).unwrap()
            }
            "+zstd" => zstd::encode_all(plain.as_slice(), 1).unwrap(),
            _ => plain,
        };
        self.push_blob(&format!("application/vnd.oci.image.layer.v1.tar{compression}"), packed).await
    }

    pub(crate) fn blob_file(&self, descriptor: &Value) -> PathBuf {
        let hex = digest(descriptor).trim_start_matches("sha256:");
        self.directory.path().join(format!("data/docker/registry/v2/blobs/sha256/{}/{hex}/data", &hex[..2]))
    }

    /// With a cache, and a Docker configuration that has this password.
    pub(crate) fn images(&self, password: &str) -> Images {
        write(self.directory.path(), &format!("{password}.json"), &self.login(password));
        let mut images = Images::default();
        images.docker_config = Some(self.directory.path().join(format!("{password}.json")));
        images.cache_dir = Some(self.directory.path().join("cache"));
        images
    }

    /// The names of the templates in the image `stack`, at `:TAG` or `@DIGEST`.
    pub(crate) async fn pull(&self, images: &Images, version: &str) -> Result<String, SourceError> {
        pull(images, &format!("{}/stack{version}", self.host)).await.map(|templates| format!("{templates:?}"))
    }
}

pub(crate) fn descriptor(media_type: &str, content: &[u8]) -> Value {
    let hash = data_encoding::HEXLOWER.encode(ring::digest::digest(&ring::digest::SHA256, content).as_ref());
    json!({"mediaType": media_type, "size": content.len(), "digest": format!("sha256:{hash}")})
}

pub(crate) fn digest(descriptor: &Value) -> &str {
    descriptor["digest"].as_str().unwrap()
}

/// The directory `t` of an image.
pub(crate) async fn pull(images: &Images, image: &str) -> Result<Templates, SourceError> {
    let root = package("example.com", &json!({"behavior": {"source": {"image": image}}}), &[]);
    images.pull(Package::read(root.path()).unwrap().definition()).await
}
