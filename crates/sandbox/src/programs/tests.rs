use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};

use super::*;

const PROGRAM: &[u8] = b"#!/bin/sh\necho tool\n";
/// The head of a reply whose body never ends.
const ENDLESS: &[u8] = b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n";

fn package() -> (Package, Vec<u8>) {
    let mut tar = tar::Builder::new(bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast()));
    for path in ["info/index.json", "bin/other", "bin/tool"] {
        let mut header = tar::Header::new_gnu();
        header.set_size(PROGRAM.len() as u64);
        tar.append_data(&mut header, path, PROGRAM).unwrap();
    }
    let bytes = tar.into_inner().unwrap().finish().unwrap();
    let sha256 = hex::encode(ring::digest::digest(&ring::digest::SHA256, &bytes)).leak();
    (Package { file: "tool-1-0.tar.bz2", size: bytes.len() as u64, sha256, programs: &["tool"] }, bytes)
}

fn reply(length: usize, body: &[u8]) -> Vec<u8> {
    [format!("HTTP/1.1 200 OK\r\ncontent-length: {length}\r\nconnection: close\r\n\r\n").as_bytes(), body]
        .concat()
}

/// A store with an empty cache, whose mirror gives these replies in turn, and counts its requests.
fn store(replies: Vec<Vec<u8>>) -> (Store, tempfile::TempDir, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let cache = tempfile::tempdir().unwrap();
    let url = format!("http://{}/channel/", listener.local_addr().unwrap());
    let requests = Arc::new(AtomicUsize::new(0));
    let count = Arc::clone(&requests);
    std::thread::spawn(move || {
        for reply in replies.iter().cycle() {
            let (mut stream, _) = listener.accept().unwrap();
            let head: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|l| !l.is_empty()).collect();
            assert_eq!(head[0], "GET /channel/linux-64/tool-1-0.tar.bz2 HTTP/1.1");
            count.fetch_add(1, SeqCst);
            let _ = stream.write_all(reply);
            if reply == ENDLESS {
                let _ = std::io::copy(&mut std::io::repeat(0), &mut stream);
            }
        }
    });
    (Store::default().cache(cache.path()).mirror(url), cache, requests)
}

fn names(dir: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(dir).unwrap().map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[tokio::test]
async fn concurrent_first_starts_download_once() {
    let (package, bytes) = package();
    let (store, _cache, requests) = store(vec![reply(bytes.len(), &bytes)]);
    let reported = Arc::new(AtomicU64::new(0));
    let last = Arc::clone(&reported);
    let store = store.on_progress(move |progress| last.store(progress.done, SeqCst));

    for bin in futures::future::try_join_all((0..8).map(|_| store.install(package))).await.unwrap() {
        assert_eq!(names(&bin), ["tool"]);
        assert_eq!(fs::read(bin.join("tool")).unwrap(), PROGRAM);
    }
    assert_eq!(requests.load(SeqCst), 1);
    assert_eq!(reported.load(SeqCst), package.size);
}

#[tokio::test]
async fn a_broken_download_installs_nothing() {
    let (package, bytes) = package();
    let size = bytes.len();
    let cases = [
        (reply(size, &bytes[..size / 2]), "cannot download"),
        (b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n".to_vec(), "cannot download"),
        (reply(size, &vec![0; size]), "does not match"),
        (reply(size + 1, &[&bytes[..], b"x"].concat()), "does not match"),
    ];
    futures::future::join_all(cases.map(|(reply, expected)| async move {
        let (store, cache, requests) = store(vec![reply]);
        let message = store.install(package).await.unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
        assert_eq!(names(&cache.path().join(package.file)), ["lock"]);
        assert_eq!(requests.load(SeqCst), 3);
    }))
    .await;
}

#[test]
fn a_download_ends_at_its_pinned_size() {
    crate::testing::capped(128, || {
        let (store, _cache, _) = store(vec![ENDLESS.to_vec()]);
        let store = store.on_progress(|progress| assert!(progress.done <= progress.total));
        let error = crate::testing::block_on(store.install(package().0)).unwrap_err();
        assert!(matches!(error, Error::Corrupt { .. }), "{error}");
    });
}

#[tokio::test]
async fn a_cut_connection_and_the_remains_of_a_killed_run_are_overcome() {
    let (package, bytes) = package();
    let (store, cache, _) = store(vec![reply(bytes.len(), &bytes[..9]), reply(bytes.len(), &bytes)]);
    let home = cache.path().join(package.file);
    fs::create_dir_all(home.join("bin")).unwrap();
    fs::create_dir_all(home.join("bin.partial")).unwrap();
    fs::write(home.join("bin.partial/tool"), "half").unwrap();

    let bin = store.install(package).await.unwrap();
    assert_eq!(fs::read(bin.join("tool")).unwrap(), PROGRAM);
    assert_eq!(names(&home), ["bin", "lock"]);
}

#[tokio::test]
async fn a_directory_of_programs_replaces_downloads() {
    let (store, dir, requests) = store(vec![Vec::new()]);
    fs::write(dir.path().join("etcd"), PROGRAM).unwrap();
    let store = store.bin(dir.path());

    assert_eq!(store.fetch(Program::Etcd).await.unwrap(), dir.path().join("etcd"));
    let missing = store.fetch(Program::ApiServer(KubeVersion::default())).await.unwrap_err();
    assert!(missing.to_string().contains("kube-apiserver is missing"), "{missing}");
    assert_eq!(requests.load(SeqCst), 0);
}
