//! Pulling from Debian's `docker-registry`, which `.ci/suites/registry` provides.

use std::fs;

use axum::{Json, Router, routing::get};
use moorline_stacks::Images;
use serde_json::{Value, json};

use crate::{
    registry::{Authority, Registry, digest, pull, serve},
    support::{ECHO, Rig, assert_has, config_map, install, package},
};

const INDEX: &str = "application/vnd.oci.image.index.v1+json";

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

/// Trust comes from the environment, so the test runs again with its own authority in `SSL_CERT_FILE`.
#[tokio::test]
#[ignore = "needs docker-registry"]
async fn a_registry_with_tls_takes_a_password_or_a_token() {
    let Some(authority) = Authority::trusted() else { return Authority::run_again_trusting_one() };
    for registry in [
        Registry::with(Some(&authority), None).await,
        Registry::with(Some(&authority), Some(authority.token_service().await)).await,
    ] {
        registry.push("v1", &[registry.layer("+gzip", &[("t/a", "")]).await]).await;
        let refusal = async |images| registry.pull(&images, ":v1").await.unwrap_err().to_string();
        assert_has(&refusal(Images::default()).await, "gives it to nobody without a login");
        let wrong = refusal(registry.images("swordfish")).await;
        assert!(wrong.contains("does not give it to this login") && !wrong.contains("swordfish"), "{wrong}");
        assert_eq!(registry.pull(&registry.images("hunter2"), ":v1").await.unwrap(), r#"{"a"}"#);
    }
}

#[tokio::test]
#[ignore = "needs docker-registry"]
async fn an_unknown_authority_is_refused_even_on_loopback() {
    let registry = Registry::with(Some(&Authority::new()), None).await;
    let refusal = registry.pull(&registry.images("hunter2"), ":v1").await.unwrap_err().to_string();
    assert!(refusal.contains("UnknownIssuer") && refusal.contains("SSL_CERT_FILE"), "{refusal}");
}

#[tokio::test]
async fn a_token_that_fits_no_header_is_refused() {
    let tokens = serve(Router::new().route("/", get(async || Json(json!({"token": "a\nb"}))))).await;
    let challenge = [("www-authenticate", format!(r#"Bearer realm="http://{tokens}/""#))];
    let host = serve(Router::new().route("/v2/", get(move || async move { challenge }))).await;
    let refusal = pull(&Images::default(), &format!("{host}/stack:v1")).await.unwrap_err();
    assert_has(&refusal.to_string(), "control character");
}
