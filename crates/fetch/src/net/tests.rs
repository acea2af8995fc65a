//! Against servers on loopback that misbehave. Real repositories and registries are in the command line's tests.

use std::{collections::HashMap, io::Write, sync::Arc};

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::Request,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::json;

use super::*;

const PATIENCE: Duration = Duration::from_secs(60);

type Handler = Box<dyn FnMut(&Seen) -> Response + Send>;

#[derive(Clone, Debug)]
struct Seen {
    path: String,
    login: String,
    etag: String,
    body: String,
}

#[derive(Clone, Default)]
struct Server {
    url: String,
    routes: Arc<Mutex<HashMap<String, Handler>>>,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Server {
    async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), ..Self::default() };
        let shared = server.clone();
        let answer = async move |request: Request| {
            let [login, etag] = ["authorization", "if-none-match"]
                .map(|name| request.headers().get(name).map_or("", |it| it.to_str().unwrap()).to_owned());
            let path = request.uri().path().to_owned();
            let body =
                String::from_utf8(to_bytes(request.into_body(), 1 << 20).await.unwrap().into()).unwrap();
            let seen = Seen { path, login, etag, body };
            shared.seen.lock().push(seen.clone());
            shared
                .routes
                .lock()
                .get_mut(&seen.path)
                .map_or(StatusCode::NOT_FOUND.into_response(), |it| it(&seen))
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
        server
    }

    fn on<R: IntoResponse>(&self, path: &str, mut handler: impl FnMut(&Seen) -> R + Send + 'static) {
        self.routes.lock().insert(path.to_owned(), Box::new(move |seen| handler(seen).into_response()));
    }

    /// A repository under `/charts`, in which each version of `web` holds its own number.
    fn publish(&self, versions: &[&'static str]) {
        let entry = |version: &&str| json!({"version": version, "urls": [format!("web-{version}.tgz")], "digest": digest_of(version.as_bytes())[7..]});
        let index = moorline_manifest::to_yaml(
            &json!({"entries": {"web": Vec::from_iter(versions.iter().map(entry))}}),
        );
        let etag = format!("\"{}\"", versions.len());
        self.on("/charts/index.yaml", move |seen| match seen.etag == etag {
            true => StatusCode::NOT_MODIFIED.into_response(),
            false => ([("etag", etag.clone())], index.clone()).into_response(),
        });
        versions.iter().for_each(|&version| self.on(&format!("/charts/web-{version}.tgz"), move |_| version));
    }

    fn chart(&self, range: &str) -> Wanted {
        Wanted::chart("web", Some(&format!("{}/charts/", self.url)), range).unwrap()
    }

    fn file(&self, path: &str) -> Wanted {
        Wanted::File(format!("{}{path}", self.url))
    }

    fn take_seen(&self) -> Vec<Seen> {
        std::mem::take(&mut self.seen.lock())
    }
}

fn caching() -> (Fetcher, tempfile::TempDir) {
    let directory = tempfile::tempdir().unwrap();
    (Fetcher { cache: Cache::new(directory.path()), ..Fetcher::default() }, directory)
}

fn with_secret(fetcher: &Fetcher, items: &[(&str, &str)]) -> Fetcher {
    let mut fetcher = fetcher.clone();
    fetcher
        .logins
        .add_secret("s", |key| Some(items.iter().find(|item| item.0 == key)?.1.as_bytes()))
        .unwrap();
    fetcher
}

/// The content, or else the error.
async fn get(fetcher: &Fetcher, wanted: &Wanted, locked: Option<&Pin>) -> String {
    match fetcher.get(wanted, locked, PATIENCE).await {
        Ok((_, Content::Bytes(bytes))) => String::from_utf8(bytes).unwrap(),
        Ok(_) => "a directory".to_owned(),
        Err(error) => error.to_string(),
    }
}

#[tokio::test]
async fn an_index_is_not_downloaded_again_while_its_tag_holds() {
    let (server, (fetcher, _cache)) = (Server::start().await, caching());
    server.publish(&["1.0.0", "1.10.0", "1.9.0", "2.0.0-rc.1"]);
    assert_eq!(get(&fetcher, &server.chart(""), None).await, "1.10.0");
    server.take_seen();
    assert_eq!(get(&fetcher, &server.chart(""), None).await, "1.10.0");
    assert_eq!(
        get(&fetcher, &server.chart("^3"), None).await,
        "none of its 4 versions fits; the highest is 2.0.0-rc.1"
    );
    assert_eq!(Vec::from_iter(server.take_seen().into_iter().map(|seen| seen.etag)), ["\"4\""; 2]);
    server.publish(&["1.11.0"]);
    assert_eq!(get(&fetcher, &server.chart(""), None).await, "1.11.0");
}

#[tokio::test]
async fn a_pin_costs_no_request_and_a_damaged_cache_is_filled_again() {
    let (server, (fetcher, cache)) = (Server::start().await, caching());
    server.publish(&["1.0.0"]);
    let (wanted, offline) = (server.chart("1.x"), Fetcher { is_offline: true, ..fetcher.clone() });
    assert!(get(&offline, &wanted, None).await.contains("not in the cache"));
    let (pin, _) = fetcher.get(&wanted, None, PATIENCE).await.unwrap();
    server.publish(&["1.0.0", "1.1.0"]);
    server.take_seen();
    assert_eq!([get(&fetcher, &wanted, Some(&pin)).await, get(&offline, &wanted, None).await], ["1.0.0"; 2]);
    assert!(server.take_seen().is_empty());

    for file in std::fs::read_dir(cache.path().join("sources")).unwrap() {
        std::fs::write(file.unwrap().path(), "damaged").unwrap();
    }
    assert!(get(&offline, &wanted, Some(&pin)).await.contains("not in the cache"));
    assert_eq!(get(&fetcher, &wanted, Some(&pin)).await, "1.0.0");
}

#[tokio::test]
async fn a_fault_of_the_server_is_an_error_and_leaves_the_cache_sound() {
    let (server, (mut fetcher, _cache)) = (Server::start().await, caching());
    let start = || stream::iter([Ok::<_, std::io::Error>("1.")]);
    let cut = move || {
        let end = stream::once(tokio::time::sleep(Duration::from_millis(50)))
            .map(|()| Err(std::io::Error::other("")));
        Body::from_stream(start().chain(end)).into_response()
    };
    let faults: [(Box<dyn Fn() -> Response + Send>, _); 6] = [
        (Box::new(cut), "has broken off the download"),
        (Box::new(|| "other".into_response()), "announces the digest"),
        (Box::new(|| (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "0")]).into_response()), "answers 429"),
        (
            Box::new(move || Body::from_stream(start().chain(stream::pending())).into_response()),
            "no answer within the limit",
        ),
        (
            Box::new(|| {
                Body::from_stream(stream::repeat_with(|| std::io::Result::Ok(vec![0; 1 << 20])))
                    .into_response()
            }),
            "limit of 100 MiB",
        ),
        (
            Box::new(|| (StatusCode::FOUND, [("location", "web-1.0.0.tgz")]).into_response()),
            "redirects more than",
        ),
    ];
    fetcher.http.silence = Duration::from_secs(3);
    server.publish(&["1.0.0"]);
    for (fault, expected) in faults {
        server.on("/charts/web-1.0.0.tgz", move |_| fault());
        let error = get(&fetcher, &server.chart(""), None).await;
        assert!(error.contains(expected), "{error}");
    }
    let mut refusals = 0..2;
    server.on("/charts/web-1.0.0.tgz", move |_| {
        refusals.next().map_or(Ok("1.0.0"), |_| Err(StatusCode::TOO_MANY_REQUESTS))
    });
    assert_eq!(get(&fetcher, &server.chart(""), None).await, "1.0.0");
}

#[tokio::test]
async fn a_login_goes_only_to_its_host_and_path() {
    let (server, other) = (Server::start().await, Server::start().await);
    let echo = |seen: &Seen| if seen.login.is_empty() { "none".to_owned() } else { seen.login.clone() };
    for path in ["/team/a", "/team2/a"] {
        [&server, &other].iter().for_each(|server| server.on(path, echo));
    }
    for (path, target) in [
        ("/team/near", "a".to_owned()),
        ("/team/beside", "/team2/a".to_owned()),
        ("/team/far", format!("{}/team/a", other.url)),
    ] {
        server.on(path, move |_| (StatusCode::FOUND, [("location", target.clone())]));
    }
    let fetcher = with_secret(
        &Fetcher::default(),
        &[("url", &format!("{}/team", server.url)), ("username", "me"), ("password", "pw")],
    );
    let login = "Basic bWU6cHc=";
    for (path, expected) in [
        ("/team/a", login),
        ("/team/near", login),
        ("/team2/a", "none"),
        ("/team/beside", "none"),
        ("/team/far", "none"),
    ] {
        assert_eq!(get(&fetcher, &server.file(path), None).await, expected, "{path}");
    }
    let written = |path: &str| Wanted::File(server.url.replace("//", "//me:pw@") + path);
    assert_eq!(get(&Fetcher::default(), &written("/team/a"), None).await, login);
    let absent = written("/absent?token=pw");
    assert!(!format!("{absent:?} {}", get(&Fetcher::default(), &absent, None).await).contains("pw"));
}

#[tokio::test]
async fn what_one_login_has_fetched_is_not_in_the_cache_for_another() {
    let (server, (anonymous, _cache)) = (Server::start().await, caching());
    server
        .on("/a", |seen| Some("private").filter(|_| !seen.login.is_empty()).ok_or(StatusCode::UNAUTHORIZED));
    let owner = with_secret(&anonymous, &[("url", &server.url), ("username", "me"), ("password", "pw")]);
    let (pin, _) = owner.get(&server.file("/a"), None, PATIENCE).await.unwrap();
    assert!(
        get(&anonymous, &server.file("/a"), Some(&pin)).await.contains("gives it to nobody without a login")
    );
}

#[tokio::test]
async fn a_host_that_is_not_listed_is_not_reached_by_any_way() {
    let (server, mut fetcher) = (Server::start().await, Fetcher::default());
    let hidden = Server::start().await;
    let by_name = hidden.url.replace("127.0.0.1", "localhost");
    let (target, challenge) = (format!("{by_name}/a"), format!("Bearer realm=\"{by_name}/token\""));
    let index = json!({"entries": {"web": [{"version": "1.0.0", "urls": [target]}]}}).to_string();
    server.on("/away", move |_| (StatusCode::FOUND, [("location", target.clone())]));
    server.on("/charts/index.yaml", move |_| index.clone());
    server.on("/v2/", move |_| (StatusCode::UNAUTHORIZED, [("www-authenticate", challenge.clone())]));
    for hosts in [Hosts::Listed, Hosts::Public] {
        fetcher.http.hosts = hosts(vec!["127.0.0.1".into()]);
        let artifact = Wanted::Artifact(server.url.replace("http", "oci") + "/a");
        for wanted in
            [server.file("/away"), server.chart(""), artifact, Wanted::File(by_name.replace("http", "https"))]
        {
            assert!(get(&fetcher, &wanted, None).await.contains("--remote-hosts"), "{wanted:?}");
        }
    }
    assert!(hidden.take_seen().is_empty());
}

#[tokio::test]
async fn an_identity_token_buys_a_token_and_tags_come_in_pages() {
    let server = Server::start().await;
    let (challenge, host) =
        (format!("Bearer realm=\"{}/token\",service=\"s\"", server.url), server.url.replace("http://", ""));
    server.on("/v2/", move |_| (StatusCode::UNAUTHORIZED, [("www-authenticate", challenge.clone())]));
    server.on("/token", |seen| {
        let is_known =
            seen.body.contains("grant_type=refresh_token&refresh_token=secret") && seen.login.is_empty();
        is_known.then_some(r#"{"access_token": "bought"}"#).ok_or(StatusCode::UNAUTHORIZED)
    });
    server.on("/v2/web/tags/list", |_| {
        ([("link", "</v2/web/tags/more>; rel=\"next\"")], r#"{"tags": ["1.0.0", "7"]}"#)
    });
    server.on("/v2/web/tags/more", |_| r#"{"tags": ["1.2.0_build"]}"#);
    let layer = json!({"mediaType": "application/tar+gzip", "size": 5, "digest": digest_of(b"chart")});
    server.on("/v2/web/manifests/1.2.0_build", move |_| json!({"layers": [layer]}).to_string());
    server.on(&format!("/v2/web/blobs/{}", digest_of(b"chart")), |_| "chart");

    let config = json!({"auths": {&host: {"auth": "bWU6", "identitytoken": "secret"}}}).to_string();
    let fetcher = with_secret(&Fetcher::default(), &[(".dockerconfigjson", &config)]);
    assert_eq!(
        get(&fetcher, &Wanted::chart(&format!("oci://{host}/web"), None, "").unwrap(), None).await,
        "chart"
    );
    assert_eq!(server.take_seen().pop().unwrap().login, "Bearer bought");
}

fn archive(name: &str, kind: tar::EntryType, size: u64) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    let pack = |bytes: &[u8]| {
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packer.write_all(bytes).and_then(|()| packer.finish()).unwrap()
    };
    [pack(header.as_bytes()), pack(&vec![0; 1 << 20]).repeat(1 + (size >> 20) as usize)].concat()
}

#[test]
fn an_archive_that_is_odd_or_too_large_is_refused() {
    use tar::EntryType::{Directory, Regular, Symlink};

    moorline_sandbox::testing::capped(128, || {
        let whole = archive("a.yaml", Regular, 1);
        for (archive, expected) in [
            (archive("a", Regular, 300 << 20), "limit of 256 MiB"),
            (archive("../a", Regular, 0), "outside the artifact"),
            (archive("/a", Regular, 0), "outside the artifact"),
            (archive("a", Symlink, 0), "is a link"),
            (archive("a", Directory, 0), "holds no file"),
            (whole[..whole.len() - 4].to_vec(), "cannot be unpacked"),
        ] {
            let error = unpack(&archive, tempfile::tempdir().unwrap().path()).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    });
}
