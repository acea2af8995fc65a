//! Debian's `docker-registry` on loopback, and what it takes to push to it.

use std::{
    env, fs,
    io::Write,
    net::SocketAddr,
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode},
    routing::get,
};
use data_encoding::{BASE64, BASE64URL_NOPAD};
use flate2::{Compression, write::GzEncoder};
use moorline_sandbox::testing;
use moorline_stacks::{Images, Package, SourceError, Templates};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, PKCS_ECDSA_P384_SHA384,
};
use ring::{
    rand::SystemRandom,
    signature::{ECDSA_P384_SHA384_FIXED_SIGNING, EcdsaKeyPair},
};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, pem::PemObject};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{assert_has, http, package, write};

/// The user `me`, with the password `hunter2`.
const HTPASSWD: &str = "me:$2b$04$cjGJiMBkt7wu.97BC4w8suCFTmS/5fvISRk97pkIFYsHx4Kx.Xn5O";
pub(crate) const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

const ISSUER: &str = "test";
/// Names the directory of the authority that this process trusts.
const TRUSTED: &str = "STACKS_TEST_AUTHORITY";

/// A directory with `ca.crt`, and a certificate and key for loopback that it has signed.
pub(crate) struct Authority {
    root: PathBuf,
    _directory: Option<TempDir>,
}

impl Authority {
    pub(crate) fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "test authority");
        let issuer =
            CertifiedIssuer::self_signed(params, KeyPair::generate_for(&PKCS_ECDSA_P384_SHA384).unwrap())
                .unwrap();
        let (key, params) = (
            KeyPair::generate_for(&PKCS_ECDSA_P384_SHA384).unwrap(),
            CertificateParams::new(["127.0.0.1".to_owned()]),
        );
        let certificate = params.unwrap().signed_by(&key, &issuer).unwrap();
        let directory = tempfile::tempdir().unwrap();
        write(directory.path(), "ca.crt", &issuer.pem());
        write(directory.path(), "server.crt", &certificate.pem());
        write(directory.path(), "server.key", &key.serialize_pem());
        Self { root: directory.path().to_owned(), _directory: Some(directory) }
    }

    pub(crate) fn trusted() -> Option<Self> {
        Some(Self { root: env::var_os(TRUSTED)?.into(), _directory: None })
    }

    pub(crate) fn run_again_trusting_one() {
        let authority = Self::new();
        let output = Command::new(env::current_exe().unwrap())
            .args(["--ignored", "--exact", std::thread::current().name().unwrap()])
            .env(TRUSTED, &authority.root)
            .env("SSL_CERT_FILE", authority.root.join("ca.crt"))
            .output();
        assert_has(&String::from_utf8_lossy(&output.unwrap().stdout), "ok. 1 passed");
    }

    /// Starts a service that trades the password for a token, as hosted registries have.
    pub(crate) async fn token_service(&self) -> TokenService {
        let certificate = CertificateDer::from_pem_file(self.root.join("server.crt")).unwrap();
        let key = PrivatePkcs8KeyDer::from_pem_file(self.root.join("server.key")).unwrap();
        let (algorithm, random) = (&ECDSA_P384_SHA384_FIXED_SIGNING, SystemRandom::new());
        let key = EcdsaKeyPair::from_pkcs8(algorithm, key.secret_pkcs8_der(), &random).unwrap();
        let header = json!({"alg": "ES384", "x5c": [BASE64.encode(&certificate)]});
        let access = json!([{"type": "repository", "name": "stack", "actions": ["pull", "push"]}]);
        let claims = json!({"iss": ISSUER, "aud": ISSUER, "exp": u32::MAX, "access": access});
        let signed =
            [header, claims].map(|part| BASE64URL_NOPAD.encode(part.to_string().as_bytes())).join(".");
        let signature = key.sign(&random, signed.as_bytes()).unwrap();
        let token = format!("{signed}.{}", BASE64URL_NOPAD.encode(signature.as_ref()));

        let (reply, login) = (json!({"token": token}), format!("Basic {}", BASE64.encode(b"me:hunter2")));
        let answer = move |headers: HeaderMap| async move {
            let is_known = headers.get("authorization").is_some_and(|given| *given == login);
            is_known.then_some(Json(reply)).ok_or(StatusCode::UNAUTHORIZED)
        };
        let realm = format!("http://{}/", serve(Router::new().route("/", get(answer))).await);
        let bundle = self.root.join("ca.crt");
        let config = json!({"realm": realm, "service": ISSUER, "issuer": ISSUER, "rootcertbundle": bundle});
        TokenService { config, token }
    }
}

pub(crate) struct TokenService {
    config: Value,
    token: String,
}

/// A registry that asks for a password, or for a token that the password buys.
pub(crate) struct Registry {
    pub(crate) host: String,
    pub(crate) directory: TempDir,
    scheme: &'static str,
    token: Option<String>,
    process: Child,
}

impl Registry {
    pub(crate) async fn start() -> Self {
        Self::with(None, None).await
    }

    pub(crate) async fn with(tls: Option<&Authority>, tokens: Option<TokenService>) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path();
        let mut config = json!({
            "version": 0.1,
            "storage": {"filesystem": {"rootdirectory": root.join("data")}},
            "auth": {"htpasswd": {"realm": "test", "path": root.join("htpasswd")}},
            "http": {"addr": "127.0.0.1:0"},
        });
        if let Some(Authority { root, .. }) = tls {
            config["http"]["tls"] =
                json!({"certificate": root.join("server.crt"), "key": root.join("server.key")});
        }
        if let Some(tokens) = &tokens {
            config["auth"] = json!({"token": tokens.config});
        }
        let (scheme, token) = (tls.map_or("http", |_| "https"), tokens.map(|tokens| tokens.token));
        write(root, "config.yaml", &config.to_string());
        write(root, "htpasswd", HTPASSWD);
        let mut command = Command::new("docker-registry");
        command.arg("serve").arg(root.join("config.yaml")).stdout(Stdio::null());
        let process = command.stderr(fs::File::create(root.join("log")).unwrap()).spawn().unwrap();
        let mut registry = Self { host: String::new(), directory, scheme, token, process };
        registry.host = testing::eventually("the registry", async || {
            let log = fs::read_to_string(registry.directory.path().join("log")).ok()?;
            Some(log.split_once("listening on ")?.1.split_once(['"', ','])?.0.to_owned())
        })
        .await;
        registry
    }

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

    pub(crate) fn login(&self, password: &str) -> String {
        json!({"auths": {&self.host: {"username": "me", "password": password}}}).to_string()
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

/// The directory `t` of an image.
pub(crate) async fn pull(images: &Images, image: &str) -> Result<Templates, SourceError> {
    let root = package("example.com", &json!({"behavior": {"source": {"image": image}}}), &[]);
    images.pull(Package::read(root.path()).unwrap().definition()).await
}

/// Serves on loopback, for as long as the runtime lives.
pub(crate) async fn serve(routes: Router) -> SocketAddr {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, routes).into_future());
    address
}
