//! Pulling from Debian's `docker-registry`, which `.ci/suites/registry` provides.

use std::{
    fs,
    io::Write,
    process::{Child, Command, Stdio},
};

use flate2::{Compression, write::GzEncoder};
use moorline_sandbox::testing;
use moorline_stacks::{Images, Package, SourceError};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{ECHO, Rig, assert_has, config_map, http, install, package, write};

/// The user `me`, with the password `hunter2`.
const HTPASSWD: &str = "me:$2b$04$cjGJiMBkt7wu.97BC4w8suCFTmS/5fvISRk97pkIFYsHx4Kx.Xn5O";
pub(crate) const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";

/// A registry that asks for a password.
struct Registry {
    host: String,
    directory: TempDir,
    process: Child,
}

impl Registry {
    async fn start() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path();
        let config = json!({
            "version": 0.1,
            "storage": {"filesystem": {"rootdirectory": root.join("data")}},
            "auth": {"htpasswd": {"realm": "test", "path": root.join("htpasswd")}},
            "http": {"addr": "127.0.0.1:0"},
        });
        write(root, "config.yaml", &config.to_string());
        write(root, "htpasswd", HTPASSWD);
        let mut command = Command::new("docker-registry");
        command.arg("serve").arg(root.join("config.yaml")).stdout(Stdio::null());
        let process = command.stderr(fs::File::create(root.join("log")).unwrap()).spawn().unwrap();
        let mut registry = Self { host: String::new(), process, directory };
        registry.host = testing::eventually("the registry", async || {
            let log = fs::read_to_string(registry.directory.path().join("log")).ok()?;
            Some(log.split_once("listening on ")?.1.split_once('"')?.0.to_owned())
        })
        .await;
        registry
    }

    async fn send(&self, method: &str, url: &str, media_type: &str, body: Vec<u8>) -> reqwest::Response {
        let request = http().request(method.parse().unwrap(), url).basic_auth("me", Some("hunter2"));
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
        let begun = self
            .send("POST", &format!("http://{}/v2/stack/blobs/uploads/", self.host), octets, Vec::new())
            .await;
        let url = format!("{}&digest={}", begun.headers()["location"].to_str().unwrap(), digest(&descriptor));
        self.send("PUT", &url, octets, content).await;
        descriptor
    }

    async fn push_manifest(&self, tag: &str, manifest: Value) -> Value {
        let (body, media_type) = (manifest.to_string().into_bytes(), manifest["mediaType"].as_str().unwrap());
        self.send("PUT", &format!("http://{}/v2/stack/manifests/{tag}", self.host), media_type, body.clone())
            .await;
        descriptor(media_type, &body)
    }

    /// Pushes an image whose working directory is `/work`.
    async fn push(&self, tag: &str, layers: &[Value]) -> Value {
        let config = json!({"config": {"WorkingDir": "/work"}}).to_string().into_bytes();
        let config = self.push_blob("application/vnd.oci.image.config.v1+json", config).await;
        self.push_manifest(
            tag,
            json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": layers}),
        )
        .await
    }

    async fn layer(&self, compression: &str, files: &[(&str, &str)]) -> Value {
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

    fn blob_file(&self, descriptor: &Value) -> std::path::PathBuf {
        let hex = digest(descriptor).trim_start_matches("sha256:");
        self.directory.path().join(format!("data/docker/registry/v2/blobs/sha256/{}/{hex}/data", &hex[..2]))
    }

    fn login(&self, password: &str) -> String {
        json!({"auths": {&self.host: {"username": "me", "password": password}}}).to_string()
    }

    /// With a cache, and a Docker configuration that has this password.
    fn images(&self, password: &str) -> Images {
        write(self.directory.path(), &format!("{password}.json"), &self.login(password));
        let mut images = Images::default();
        images.docker_config = Some(self.directory.path().join(format!("{password}.json")));
        images.cache_dir = Some(self.directory.path().join("cache"));
        images
    }

    /// The names of the templates in the image `stack`, at `:TAG` or `@DIGEST`.
    async fn pull(&self, images: &Images, version: &str) -> Result<String, SourceError> {
        let source = json!({"image": format!("{}/stack{version}", self.host)});
        let root = package("example.com", &json!({"behavior": {"source": source}}), &[]);
        images
            .pull(Package::read(root.path()).unwrap().definition())
            .await
            .map(|templates| format!("{templates:?}"))
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

pub(crate) fn descriptor(media_type: &str, content: &[u8]) -> Value {
    let hash = data_encoding::HEXLOWER.encode(ring::digest::digest(&ring::digest::SHA256, content).as_ref());
    json!({"mediaType": media_type, "size": content.len(), "digest": format!("sha256:{hash}")})
}

pub(crate) fn digest(descriptor: &Value) -> &str {
    descriptor["digest"].as_str().unwrap()
}

#[tokio::test]
#[ignore = "needs docker-registry"]
async fn layers_are_pulled_once_and_a_moved_tag_is_followed() {
    let registry = Registry::start().await;
    let (images, pinned) = (registry.images("hunter2"), |manifest: &Value| format!("@{}", digest(manifest)));
    let layers = [
        registry
            .layer("+gzip", &[(".registry/t/a", ""), (".registry/t/gone", ""), ("bin/sh", "-> /bin/busybox")])
            .await,
        registry.layer("+zstd", &[(".registry/t/b", ""), (".registry/t/.wh.gone", "")]).await,
        registry.layer("", &[(".registry/t/c", "-> a")]).await,
    ];
    let first = registry.push("v1", &layers).await;
    assert_eq!(registry.pull(&images, ":v1").await.unwrap(), r#"{"a", "b", "c"}"#);
    layers.iter().for_each(|layer| fs::remove_file(registry.blob_file(layer)).unwrap());
    assert_eq!(registry.pull(&images, ":v1").await.unwrap(), r#"{"a", "b", "c"}"#);
    assert_eq!(registry.pull(&images, &pinned(&first)).await.unwrap(), r#"{"a", "b", "c"}"#);

    let mut second = registry.push("other", &[registry.layer("+gzip", &[("work/t/d", "")]).await]).await;
    second["platform"] = json!({"os": "linux", "architecture": "s390x"});
    let index = registry
        .push_manifest("v1", json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": [second]}))
        .await;
    for version in [":v1", &pinned(&index)] {
        assert_eq!(registry.pull(&images, version).await.unwrap(), r#"{"d"}"#);
    }
}

#[tokio::test]
#[ignore = "needs docker-registry"]
async fn what_is_altered_too_large_or_escapes_is_refused() {
    let registry = Registry::start().await;
    let images = registry.images("hunter2");
    let refusal = async |version: &str| registry.pull(&images, version).await.unwrap_err().to_string();
    let alter = |descriptor: &Value, old: &str, new: &str| {
        let text = fs::read_to_string(registry.blob_file(descriptor)).unwrap();
        fs::write(registry.blob_file(descriptor), text.replace(old, new)).unwrap();
    };

    let layer = registry.layer("", &[("t/a", "original")]).await;
    let manifest = registry.push("v1", std::slice::from_ref(&layer)).await;
    let wrong = registry.pull(&registry.images("swordfish"), ":v1").await.unwrap_err().to_string();
    assert!(wrong.contains("does not give it to this login") && !wrong.contains("swordfish"), "{wrong}");
    alter(&layer, "original", "tampered");
    assert_has(&refusal(":v1").await.to_lowercase(), "digest");
    alter(&layer, "tampered", "original");
    alter(&manifest, "2048", "2049");
    assert_has(&refusal(&format!("@{}", digest(&manifest))).await.to_lowercase(), "digest");

    for (tag, size, expected) in
        [("huge", 600 << 20, "limit of 512 MiB"), ("liar", 10, "larger than the manifest says")]
    {
        registry.push(tag, &[crate::support::merged(layer.clone(), &json!({"size": size}))]).await;
        assert_has(&refusal(&format!(":{tag}")).await, expected);
    }
    for (tag, file, expected) in
        [("link", ("t/a", "-> ../../outside"), "leads outside"), ("none", ("u/a", ""), "has no templates")]
    {
        registry.push(tag, &[registry.layer("+gzip", &[file]).await]).await;
        assert_has(&refusal(&format!(":{tag}")).await, expected);
    }
    assert!(!registry.directory.path().join("cache").exists());
}

#[tokio::test]
#[ignore = "needs docker-registry"]
async fn the_controller_pulls_with_a_secret_and_outlives_its_registry() {
    let (registry, rig) = (Registry::start().await, Rig::new("image").await);
    registry.push("v1", &[registry.layer("+gzip", &[("t/all.yaml.j2", ECHO)]).await]).await;
    let pod = json!({"imagePullSecrets": [{"name": "login"}]});
    let spec = json!({
        "behavior": {"source": {"image": format!("{}/stack:v1", registry.host)}},
        "controller": {"deployment": {"spec": {"template": {"spec": pod}}}},
    });
    install(rig.namespace.client(), package(&rig.group, &spec, &[]).path(), rig.name(), "pulled").await;
    let _controller = rig.start(|settings| settings.resync = std::time::Duration::from_secs(1)).await;
    assert_has(&rig.definitions().condition("pulled", "Synced", "LoadFailed").await, "the pull Secret login");

    let secret = json!({"type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": registry.login("hunter2")}});
    rig.of("v1", "Secret").apply("login", secret).await;
    rig.definitions().condition("pulled", "Synced", "Loaded").await;
    let storage = registry.directory.path().join("data");
    fs::rename(&storage, storage.with_extension("lost")).unwrap();
    assert_has(&rig.definitions().condition("pulled", "Synced", "LoadFailed").await, "cannot pull");
    rig.claim("a", &[config_map("a", "x")]).await;
    rig.things().ready("a").await;
}
