//! Each limit is met in a process of its own, whose memory is capped.

use std::{fs, path::Path, time::Duration};

use axum::{Router, body::Body, routing::get};
use moorline_manifest::{Object, Origin};
use moorline_render::Options;
use moorline_sandbox::testing::{Program, block_on, capped};
use moorline_stacks::{Images, Installation, Package, SourceError, Stack, Templates};
use serde_json::{Value, json};
use tar::EntryType;

use crate::{
    registry::{self, MANIFEST, descriptor, digest, serve},
    support::{assert_has, merged, package, programs},
};

const LAYER: &str = "application/vnd.oci.image.layer.v1.tar+zstd";

fn read(root: &Path) -> Result<Templates, SourceError> {
    Templates::from_directory(Package::read(root).unwrap().definition(), root)
}

#[test]
fn a_template_directory() {
    capped(256, || {
        let root = package("example.com", &json!({}), &[("large", "")]);
        fs::File::create(root.path().join("t/large")).unwrap().set_len(1 << 40).unwrap();
        assert_has(&read(root.path()).unwrap_err().to_string(), "limit of 32 MiB");

        (0..=10_000).for_each(|n| fs::write(root.path().join(format!("t/{n}")), "").unwrap());
        fs::remove_file(root.path().join("t/large")).unwrap();
        assert_has(&read(root.path()).unwrap_err().to_string(), "limit of 10000 files");
        fs::remove_file(root.path().join("t/0")).unwrap();
        read(root.path()).unwrap();
    });
}

#[cfg(unix)]
#[test]
fn links_that_multiply_empty_directories() {
    capped(256, || {
        let root = package("example.com", &json!({}), &[]);
        let level = |n| root.path().join(if n == 0 { "t".to_owned() } else { format!("d{n}") });
        (0..=10).for_each(|n| fs::create_dir(level(n)).unwrap());
        for (n, link) in (0..10).flat_map(|n| (0..10).map(move |link| (n, link))) {
            std::os::unix::fs::symlink(level(n + 1), level(n).join(link.to_string())).unwrap();
        }
        assert_has(&read(root.path()).unwrap_err().to_string(), "limit of 10000 directories");
    });
}

#[test]
fn stored_templates() {
    capped(256, || {
        let root = package("example.com", &json!({}), &[("noise", "")]);
        let mut noise = vec![0; 8 << 20];
        fastrand::Rng::with_seed(1).fill(&mut noise);
        fs::write(root.path().join("t/noise"), noise).unwrap();
        let (package, templates) = (Package::read(root.path()).unwrap(), read(root.path()).unwrap());
        let refusal = Installation::new(&package, "s", "shop", Some(&templates)).unwrap_err();
        assert_has(&refusal.to_string(), "limit of 8 MiB");
    });
}

/// Pulls an image of one layer. A real registry would not serve a blob that never ends, as this one does if
/// `layer` is `None`. `patch` changes the manifest.
fn pull(layer: Option<Vec<u8>>, patch: &Value) -> Result<Templates, String> {
    let config = descriptor("application/vnd.oci.image.config.v1+json", b"{}");
    let described = descriptor(LAYER, layer.as_deref().unwrap_or_default());
    let manifest =
        json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [described]});
    let manifest = merged(manifest, patch);
    let layer_path = format!("/v2/stack/blobs/{}", digest(&manifest["layers"][0]));
    let endless =
        || Body::from_stream(futures::stream::repeat_with(|| std::io::Result::Ok(vec![0; 1 << 16])));
    let routes = Router::new()
        .route("/v2/stack/manifests/v1", get(move || async move { manifest.to_string() }))
        .route(&format!("/v2/stack/blobs/{}", digest(&config)), get(async || "{}"))
        .route(&layer_path, get(move || async move { layer.map_or_else(endless, Body::from) }));
    block_on(async {
        let image = format!("{}/stack:v1", serve(routes).await);
        registry::pull(&Images::default(), &image).await.map_err(|error| error.to_string())
    })
}

fn pull_layer(layer: Vec<u8>) -> Result<Templates, String> {
    pull(Some(layer), &json!({}))
}

fn compressed(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

/// A layer of empty files, and of links where there is a target.
fn layer(entries: impl IntoIterator<Item = (String, Option<String>)>) -> Vec<u8> {
    let mut archive = tar::Builder::new(zstd::Encoder::new(Vec::new(), 1).unwrap());
    for (path, target) in entries {
        let mut header = tar::Header::new_gnu();
        header.set_size(0);
        header.set_entry_type(if target.is_some() { EntryType::Symlink } else { EntryType::Regular });
        match target {
            Some(target) => archive.append_link(&mut header, path, target).unwrap(),
            None => archive.append_data(&mut header, path, std::io::empty()).unwrap(),
        }
    }
    archive.into_inner().unwrap().finish().unwrap()
}

#[test]
fn an_image_as_pulled() {
    capped(256, || {
        let sized = |sizes: &[i64]| {
            let layer = |size| merged(descriptor(LAYER, b"any"), &json!({"size": size}));
            json!({"layers": sizes.iter().map(layer).collect::<Value>()})
        };
        for (patch, expected) in [
            (sized(&[256 << 20, (256 << 20) + 1]), "limit of 512 MiB"),
            (sized(&[-1, 5]), "limit of 512 MiB"),
            (sized(&[1 << 20]), "larger than the manifest says"),
            (json!({"config": {"size": (4 << 20) + 1}}), "limit of 4 MiB"),
        ] {
            assert_has(&pull(None, &patch).unwrap_err(), expected);
        }
    });
}

#[test]
fn an_image_as_unpacked() {
    capped(256, || {
        let mebibyte = compressed(&[b'a'; 1 << 20]);
        for (path, kind, mebibytes, limit) in [
            ("other", EntryType::Regular, 2048, "limit of 2048 MiB"),
            ("t/a", EntryType::Regular, 1024, "limit of 32 MiB"),
            ("long-name", EntryType::GNULongName, 1024, "limit of 1 MiB"),
        ] {
            let mut header = tar::Header::new_gnu();
            header.set_path(path).unwrap();
            header.set_entry_type(kind);
            header.set_size((mebibytes as u64) << 20);
            header.set_cksum();
            let layer = [compressed(header.as_bytes()), mebibyte.repeat(mebibytes)].concat();
            assert_has(&pull_layer(layer).unwrap_err(), limit);
        }
        let files = |count, name: String| layer((0..count).map(|n| (format!("t/{n}{name}"), None)));
        assert_has(&pull_layer(files(10_001, String::new())).unwrap_err(), "limit of 10000 files");
        assert_has(&pull_layer(files(40, "a".repeat(900_000))).unwrap_err(), "limit of 32 MiB");
    });
}

#[test]
fn links_in_an_image() {
    capped(256, || {
        let chain =
            |links| layer((0..=links).map(|n| (format!("t/{n}"), (n < links).then(|| (n + 1).to_string()))));
        pull_layer(chain(16)).unwrap();
        assert_has(&pull_layer(chain(17)).unwrap_err(), "limit of 16 links");

        // Each level has ten links to the next. The second kind gives many ways to few names.
        let (distinct, nested) = (|n: usize| n.to_string(), |n: usize| "x/".repeat(n) + "x");
        for (name, expected) in
            [(distinct as fn(_) -> _, "limit of 10000 files"), (nested, "two files have the path")]
        {
            let links = (0..12).flat_map(|level| {
                (0..10).map(move |n| (format!("t/{level}/{}", name(n)), Some(format!("/t/{}", level + 1))))
            });
            assert_has(&pull_layer(layer(links.chain([("t/12".to_owned(), None)]))).unwrap_err(), expected);
        }
    });
}

#[test]
fn time_limit_of_a_program_that_renders_a_claim() {
    capped(1024, || {
        let endless =
            "{{ $n := until 99999 }}{{ range $n }}{{ range $n }}{{ range $n }}{{ end }}{{ end }}{{ end }}";
        let chart =
            [("Chart.yaml", "apiVersion: v2\nname: c\nversion: 1.0.0\n"), ("templates/a.yaml", endless)];
        let root = package("example.com", &json!({"behavior": {"engine": {"type": "helm3"}}}), &chart);
        let definition = Package::read(root.path()).unwrap().definition().clone();
        let stack = Stack::new(definition, &read(root.path()).unwrap()).unwrap();
        let claim = json!({"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "blog"}});
        let claim = Object::new(claim, Origin::new("claim.yaml")).unwrap();
        let mut options = Options::default();
        options.env = programs(Program::Helm4);
        options.timeout = Duration::from_millis(50);
        let error = block_on(stack.children(&claim, &options)).unwrap_err();
        assert_has(&error.to_string(), "takes longer than the limit of 50ms");
        options.env.insert("MOORLINE_HELM".into(), "program".into());
        let error = block_on(stack.children(&claim, &options)).unwrap_err();
        assert_has(&error.to_string(), "helm did not finish within 50ms, and was stopped; ");
    });
}
