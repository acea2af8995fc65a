//! Each limit of the daemon, passed while its process has little memory.

use std::{
    fs,
    io::{self, BufRead, BufReader, Read},
    net::{TcpListener, TcpStream},
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use k8s_openapi::api::core::v1::ConfigMap;
use moorline_sandbox::testing;
use serde_json::{Value, json};

use crate::{rig::*, waybills};

/// With a name of its own, so that it takes no other test's apps for orphans.
fn launch(mebibytes: u64) -> Launch {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let name = format!("--app=limits-{}", NEXT.fetch_add(1, Ordering::Relaxed));
    Launch::capped(mebibytes, testing::shared().kubeconfig()).args([name])
}

/// The status of a POST that has this many bytes, does not announce them, and goes on whatever the answer.
fn post(daemon: &Daemon, path: &str, header: &str, bytes: u64) -> u16 {
    let host = daemon.url.trim_start_matches("http://");
    let stream = TcpStream::connect(host).unwrap();
    let head = format!(
        "POST {path} HTTP/1.1\r\nHost: {host}\r\n{header}\r\nTransfer-Encoding: chunked\r\n\r\n{bytes:x}\r\n"
    );
    let mut request = head.as_bytes().chain(io::repeat(b'a').take(bytes)).chain(&b"\r\n0\r\n\r\n"[..]);
    let mut status = String::new();
    thread::scope(|scope| {
        // It fails if the daemon hangs up, which it should.
        scope.spawn(|| io::copy(&mut request, &mut &stream));
        BufReader::new(&stream).read_line(&mut status).unwrap();
    });
    status.split(' ').nth(1).unwrap().parse().unwrap()
}

#[tokio::test]
async fn a_webhook_is_never_held_and_no_body_passes_its_limit() {
    let repository = Repository::new();
    repository.commit();
    let secret = repository.beside("secret");
    fs::write(&secret, "sesame").unwrap();
    let daemon =
        launch(160).following(&repository).args(["--webhook-secret-file".as_ref(), &*secret]).start();

    let webhook = |bytes| post(&daemon, "/api/v1/webhook", "X-Gitlab-Token: sesame", bytes);
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| assert_eq!(webhook(25 << 20), 202));
        }
    });
    assert_eq!([webhook((25 << 20) + 1), webhook(1 << 30)], [413; 2]);
    let form = |path, bytes| post(&daemon, path, "Content-Type: application/x-www-form-urlencoded", bytes);
    for (path, accepted) in [("/run", 303), ("/api/v1/forceRun", 200)] {
        assert_eq!([16 << 10, (16 << 10) + 1, 1 << 30].map(|bytes| form(path, bytes)), [accepted, 413, 413]);
    }
    daemon.stop().await;
}

#[tokio::test]
async fn a_fetch_or_a_renderer_that_hangs_is_stopped() {
    // It takes connections and never answers.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/org/repo", silent.local_addr().unwrap());
    let daemon = launch(160).args(["--repo", &url, "--fetch-timeout=1s"]).start();
    let error = eventually("the fetch to be stopped", async || {
        Some(daemon.source_error().await).filter(|error| error.contains("git fetch"))
    });
    assert!(error.await.ends_with("within 1s, and was stopped; --fetch-timeout allows more"));

    let (team, repository) = (Team::enabled("silent").await, Repository::new());
    repository.write(&team, "kustomization.yaml", format!("resources: [{url}//base]\n")).commit();
    let daemon =
        launch(160).following(&repository).args(["--fetch-timeout=1s", "--remote-hosts=127.0.0.1"]).start();
    assert!(daemon.failure(team.name()).await.contains("did not finish within 1s"));
}

#[tokio::test]
async fn a_commit_of_too_many_files_is_not_checked_out_and_the_next_goes_in() {
    let (team, repository) = (Team::enabled("files").await, Repository::new());
    let good = repository.write(&team, "a.yaml", config_map("a", "1")).commit();
    let mut entry = format!("100644 blob {}", repository.git(&["hash-object", "-w", "--stdin"]));
    for _ in 0..3 {
        let listing: String = (0..100).map(|name| format!("{entry}\t{name}\n")).collect();
        entry = format!("040000 tree {}", repository.git_reading(&listing, &["mktree"]));
    }
    let vast = repository.git(&["commit-tree", "-m", "Add files", entry.rsplit(' ').next().unwrap()]);
    repository.git(&["update-ref", "HEAD", &vast]);
    let daemon = launch(320).following(&repository).start();
    let error = daemon.source_error().await;
    assert!(error.contains("more than the limit of 1000000 files"), "{error}");
    repository.git(&["update-ref", "HEAD", &good]);
    team.gets("a", "1").await;
}

#[tokio::test]
async fn a_flood_of_requests_for_a_busy_app_takes_one_place() {
    let (team, repository, proxy) =
        (Team::enabled("flood").await, Repository::new(), Proxy::new(testing::shared()));
    repository.write(&team, "a.yaml", config_map("a", "1")).commit();
    let gate = proxy.hold(|request| request.is_write() && request.path.ends_with("/a"));
    let daemon = Launch::capped(160, proxy.kubeconfig()).following(&repository).args(["--app=flood"]).start();
    gate.reached().await;
    for _ in 0..300 {
        daemon.force(team.name()).await;
    }
    gate.open();
    let is_forced = |run: &&Value| run["trigger"] == "forced" && run["state"] == "ready";
    let app = daemon.reaches(team.name(), "ready").await;
    // The one in the queue and, if the first run has made way by now, the one that is held in its place.
    assert!(matches!(app["runs"].as_array().unwrap().iter().filter(is_forced).count(), 1 | 2), "{app}");
}

#[tokio::test]
async fn diffs_are_cut_short_and_then_counted() {
    let (team, repository) =
        (Team::with("large", &[ENABLED, ("kube-applier.io/dry-run", "1")]).await, Repository::new());
    for index in 0..12 {
        let value = ("é".repeat(50) + "\n").repeat(3000);
        repository.write(&team, &format!("{index}.yaml"), config_map(&format!("c{index}"), &value));
    }
    repository.commit();
    let daemon = launch(160).following(&repository).start();
    let change = daemon.reaches(team.name(), "dry-run").await["last_change"].clone();
    let diffs = change["diffs"].as_array().unwrap().iter().map(|it| it["diff"].as_str().unwrap());
    let sizes: Vec<_> = diffs.map(|diff| diff.strip_suffix("… (cut short)").unwrap().len()).collect();
    assert_eq!((sizes.len(), &change["omitted"]), (8, &4.into()));
    assert!(sizes.iter().all(|size| *size <= 8 << 10) && sizes.iter().sum::<usize>() <= 64 << 10);
}

#[tokio::test]
async fn rows_come_in_pages_and_only_the_last_runs_and_first_problems_are_kept() {
    let (team, repository) = (Team::enabled("faults").await, Repository::new());
    (0..60).for_each(|index| _ = repository.write(&team, &format!("{index}.yaml"), "not an object"));
    (0..1000).for_each(|index| _ = repository.write(format!("Not_{index}"), "file", ""));
    repository.commit();
    let daemon = launch(160).following(&repository).start();
    let problems = daemon.reaches(team.name(), "failed").await["problems"].clone();
    assert_eq!((problems.as_array().unwrap().len(), &problems[50]["message"]), (51, &"and 10 more".into()));
    for (page, rows) in [(1, 200), (5, 200), (6, 1), (9, 1)] {
        assert_eq!(daemon.get(&format!("/?page={page}")).await.1.matches("href=\"/ns/").count(), rows);
    }
    for _ in 0..11 {
        let before = daemon.reaches("Not_0", "off").await["runs"][0].clone();
        daemon.force("Not_0").await;
        daemon.until("Not_0", "another run", |app| app["runs"][0] != before).await;
    }
    assert_eq!(daemon.app("Not_0").await["runs"].as_array().unwrap().len(), 10);
}

#[tokio::test]
async fn a_long_subject_or_problem_is_cut_short() {
    let (team, repository) = (Team::enabled("long").await, Repository::new());
    repository.write(&team, "kustomization.yaml", format!("resources: [{}]", "a/".repeat(3000))).commit();
    repository.git_reading(&"s".repeat(1 << 20), &["commit", "--allow-empty", "--file=-"]);
    let app = launch(160).following(&repository).start().reaches(team.name(), "failed").await;
    let kept = |text: &Value| text.as_str().unwrap().strip_suffix("… (cut short)").unwrap().len();
    assert_eq!(
        [&app["summary"]["commit"]["subject"], &app["problems"][0]["message"]].map(kept),
        [200, 4 << 10]
    );
}

#[tokio::test]
async fn only_the_first_leftovers_are_listed() {
    let (team, repository) = (Team::enabled("left").await, Repository::new());
    let api = kube::Api::<ConfigMap>::default_namespaced(team.client());
    for index in 0..501 {
        let annotations = json!({"kubectl.kubernetes.io/last-applied-configuration": "{}"});
        let left = json!({"metadata": {"name": format!("left-{index}"), "annotations": annotations}});
        api.create(&Default::default(), &serde_json::from_value(left).unwrap()).await.unwrap();
    }
    repository.write(&team, "a.yaml", config_map("a", "1")).commit();
    let daemon = launch(160).following(&repository).start();
    let app = daemon.until(team.name(), "leftovers", |app| !app["leftovers"][0].is_null()).await;
    assert_eq!(app["leftovers"].as_array().unwrap().len(), 500);
}

#[tokio::test]
async fn the_output_in_a_waybill_is_cut_short() {
    let (_turn, repository) = (waybills::TURN.lock().await, Repository::new());
    let launch = waybills::launch_as(&repository, |kubeconfig| Launch::capped(256, kubeconfig));
    let team = waybills::team("output", json!({"dryRun": true})).await;
    let objects: Vec<_> = (0..130).map(|index| config_map(&format!("{index:a>250}"), "")).collect();
    repository.write(&team, "a.yaml", objects.join("---\n")).commit();
    launch.start().reaches(team.name(), "dry-run").await;
    let output = team.kubectl("get waybill main -o jsonpath={.status.lastRun.output}");
    assert_eq!(output.strip_suffix("… (cut short)").map(str::len), Some(32 << 10));
}

#[tokio::test]
async fn a_replica_that_never_ends_its_answer_does_not_take_the_page_away() {
    let (team, repository) = (Team::enabled("endless").await, Repository::new());
    repository.commit();
    let other = TcpListener::bind("127.0.0.1:0").unwrap();
    let annotations =
        json!({"moorline.dev/address": other.local_addr().unwrap(), "moorline.dev/token": "token"});
    let lease = json!({
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": "other", "labels": {"moorline.dev/replicas-of": "pair"}, "annotations": annotations},
        "spec": {"holderIdentity": "other"},
    });
    team.kubectl_apply(&lease.to_string());
    let answer = thread::spawn(move || {
        let (mut stream, _) = other.accept().unwrap();
        BufReader::new(&stream).read_line(&mut String::new()).unwrap();
        io::copy(&mut b"HTTP/1.1 200 OK\r\n\r\n".chain(io::repeat(b' ').take(1 << 30)), &mut stream)
    });
    let launch = Launch::capped(320, team.kubeconfig()).following(&repository);
    let daemon = launch.args(["--app=endless", "--replicas=pair", "--replica-name=one"]).start();
    let hung_up = async || (daemon.get("/").await.0 == 200 && answer.is_finished()).then_some(());
    eventually("the daemon to hang up", hung_up).await;
    assert!(answer.join().unwrap().is_err());
    daemon.stop().await;
}
