//! The page in Chromium. `.ci/suites/browser` runs this, and the checks are in `crates/sync/browser`.

use std::{path::Path, process::Command};

use moorline_sandbox::{Options, Sandbox};

use crate::rig::*;

#[tokio::test]
#[ignore = "needs Chromium and Node.js"]
async fn the_page_works_in_a_browser() {
    let sandbox = Sandbox::start(Options::default()).await.unwrap();
    let repository = Repository::new();
    let states = [
        ("accounts", "ready"),
        ("billing", "failed"),
        ("checkout", "waiting"),
        ("legacy", "off"),
        ("search", "dry-run"),
        ("shop", "ready"),
    ];
    kubectl(&sandbox, "create namespace legacy", "");
    kubectl(&sandbox, "create namespace search", "");
    kubectl(
        &sandbox,
        "annotate namespace search kube-applier.io/enabled=true kube-applier.io/dry-run=true",
        "",
    );
    for (name, _) in states {
        repository.write(name, "web.yaml", deployment("web", "ready")).write(
            name,
            "config.yaml",
            config_map("greeting", "Hello"),
        );
    }
    repository.write("billing", "web.yaml", deployment("web", "ready") + "  replcias: 2\n");
    repository.write("checkout", "web.yaml", deployment("web", "never-ready"));
    repository.write("shop", "secret.yaml", secret("database", "hunter2-old")).commit();
    let flags = ["--create-namespaces", "--timeout=1h", "--repo=manifests.git", "--ref=master", "--poll=1s"];
    let daemon = Launch::bare(sandbox.kubeconfig()).within(&repository.beside("")).args(flags).start();
    daemon.reaches("shop", "ready").await;
    repository.write("shop", "secret.yaml", secret("database", "hunter2-new"));
    let commit = repository
        .write("shop", "config.yaml", config_map("greeting", "<img src=x onerror=alert(1)>"))
        .commit_as("Rotate the shop's password");
    daemon.reaches_at("shop", "ready", &commit).await;
    for (name, state) in states {
        daemon.reaches(name, state).await;
    }

    let mut node = Command::new("node");
    node.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../sync/browser"))
        .args(["--test", "page.test.js"]);
    node.env("PAGE_URL", &daemon.url)
        .env("SCREENSHOTS", Path::new(env!("CARGO_TARGET_TMPDIR")).join("screenshots"));
    assert!(node.status().unwrap().success());
}
