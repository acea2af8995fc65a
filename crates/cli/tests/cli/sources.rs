//! Charts, artifacts, files and repositories that are fetched. The real Helm and Flux publish them.

use std::{
    fs,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use axum::{
    Router,
    http::{HeaderMap, StatusCode, Uri},
};
use moorline_sandbox::testing::{self, Program};
use tokio::runtime::Runtime;

use crate::{
    registry::{Authority, Registry, serve},
    support::{Desk, config_map},
};

/// Serves a desk's directory `site`. What is under `private` needs the login `me:hunter2`.
struct Site {
    url: String,
    requests: Arc<AtomicUsize>,
    _runtime: Runtime,
}

impl Site {
    fn of(desk: &Desk) -> Self {
        let (root, requests, runtime) =
            (desk.path("site"), Arc::<AtomicUsize>::default(), Runtime::new().unwrap());
        let count = Arc::clone(&requests);
        let answer = async move |uri: Uri, headers: HeaderMap| {
            count.fetch_add(1, Ordering::Relaxed);
            if uri.path().starts_with("/private")
                && headers.get("authorization").is_none_or(|it| it != "Basic bWU6aHVudGVyMg==")
            {
                return Err(StatusCode::UNAUTHORIZED);
            }
            fs::read(root.join(&uri.path()[1..])).or(Err(StatusCode::NOT_FOUND))
        };
        let url = format!("http://{}", runtime.block_on(serve(Router::new().fallback(answer))));
        Self { url, requests, _runtime: runtime }
    }

    fn take_requests(&self) -> usize {
        self.requests.swap(0, Ordering::Relaxed)
    }
}

fn helm() -> PathBuf {
    testing::program(Program::Helm4)
}

impl Desk {
    /// Packs the chart `web`, whose one object says its version and its colour, and indexes `directory`.
    fn publish(&self, directory: &str, versions: &[&str], colour: &str) {
        self.write("web/values.yaml", &format!("colour: {colour}\n"));
        self.write(
            "web/templates/a.yaml",
            &config_map("{{ .Chart.Name }}", "{{ .Chart.Version }} {{ .Values.colour }}"),
        );
        for version in versions {
            self.write("web/Chart.yaml", &format!("apiVersion: v2\nname: web\nversion: {version}\n"));
            self.tool(helm(), &format!("package web --destination {directory}"));
        }
        self.tool(helm(), &format!("repo index {directory}"));
    }

    fn empty_the_cache(&self) {
        fs::remove_dir_all(self.path(".own/MOORLINE_CACHE")).unwrap();
    }
}

#[test]
fn a_range_means_the_version_that_it_means_to_helm() {
    let desk = Desk::offline();
    let site = Site::of(&desk);
    desk.publish("site", &["0.9.0", "1.2.0", "1.2.10", "1.3.0-rc.1", "1.10.1+b", "2.0.0-beta"], "red");
    for range in [
        "*",
        "1.2",
        "1.2.0",
        "~1.2.1",
        "^0.9",
        "1.x",
        "<1.3",
        ">=1.2,<1.4.0-0",
        ">0.0.0-0",
        "0.9||1.2.0",
        "v1.10.1",
    ] {
        let flags = format!("web --repo {} --version {range}", site.url);
        let theirs = desk.tool(helm(), &format!("template {flags}"));
        let version = theirs.split('"').nth(1).unwrap();
        desk.run(&format!("render --chart {flags}")).exits(0).prints(version);
    }
    desk.run(&format!("render --chart web --repo {} --version 3", site.url))
        .exits(2)
        .says("the highest is 2.0.0-beta");
    desk.run(&format!("render --chart db --repo {}", site.url)).exits(2).says("no such chart");
    desk.run("render --chart web").exits(2).says("--repo");
}

#[test]
fn the_plan_says_what_a_range_is_and_a_lock_is_obeyed() {
    let desk = Desk::new("locked");
    let site = Site::of(&desk);
    let project = |range| {
        desk.write(
            "moorline.yaml",
            &format!("apps: {{NS: {{chart: {{name: web, repo: '{}', version: {range}}}}}}}", site.url),
        )
    };
    project("1.0");
    desk.publish("site", &["1.0.0"], "red");
    desk.run("diff --project .").exits(1).prints("chart web 1.0 of").prints("is 1.0.0");
    desk.run("lock --project .").exits(0).prints("1 pinned, 1 changed");

    desk.publish("site", &["1.0.1"], "red");
    site.take_requests();
    assert_eq!(
        desk.run("apply --project . -o json").exits(0).json()["apps"][0]["sources"][0]["version"],
        "1.0.0"
    );
    desk.run("lock --project .").exits(0).prints("0 changed");
    assert_eq!((site.take_requests(), desk.field("configmap/web", ".data.key")), (0, "1.0.0 red".to_owned()));

    desk.publish("site", &["1.0.0"], "blue");
    desk.empty_the_cache();
    desk.run("apply --project .").exits(2).says("is locked with the digest");
    desk.run("apply --project . --offline").exits(2).says("not in the cache");
    assert_eq!(
        desk.run("lock --project . --update -o json").exits(0).json()["changed"][0]["version"],
        "1.0.1"
    );
    desk.run("apply --project . --offline").exits(0);
    project("1.x");
    desk.run("apply --project .").exits(2).says("does not have it; run `moorline lock`");
    assert_eq!(desk.field("configmap/web", ".data.key"), "1.0.1 red");
}

#[test]
fn missing_dependencies_are_fetched_as_the_charts_lock_says_and_nothing_is_written() {
    let desk = Desk::offline();
    let site = Site::of(&desk);
    desk.publish("site/private", &["1.0.0"], "red");
    desk.tool(helm(), &format!("repo add team {}/private --username me --password hunter2", site.url));
    desk.write("common/Chart.yaml", "{apiVersion: v2, name: common, version: 1.0.0, type: library}");
    desk.write("common/templates/_a.tpl", "{{ define `word` }}shared{{ end }}");
    let web = "{name: web, version: 1.x, repository: '@team', alias: front}";
    let chart = |web: &str| {
        let dependencies = format!("[{web}, {{name: common, version: 1.x, repository: 'file://../common'}}]");
        desk.write(
            "shop/Chart.yaml",
            &format!("{{apiVersion: v2, name: shop, version: 1.0.0, dependencies: {dependencies}}}"),
        );
    };
    chart(web);
    desk.write("shop/templates/a.yaml", &config_map("shop", "{{ include `word` . }}"));
    desk.tool(helm(), "dependency update shop");
    fs::remove_dir_all(desk.path("shop/charts")).unwrap();
    desk.publish("site/private", &["1.1.0"], "red");

    desk.run("render -f shop --set front.colour=blue")
        .exits(0)
        .prints("1.0.0 blue")
        .prints("name: front")
        .prints("shared");
    assert!(!desk.path("shop/charts").exists());
    desk.run("lock -f shop").exits(0).prints("chart web 1.0.0 of @team");
    fs::remove_file(desk.path("moorline.lock")).unwrap();
    chart(&web.replace("1.x", "1.1"));
    desk.run("render -f shop").exits(2).says("shop/Chart.lock").says("helm dependency update");
    fs::remove_file(desk.path("shop/Chart.lock")).unwrap();
    desk.run("render -f shop").exits(0).prints("1.1.0 red");
    desk.run("render --chart team/web --version 1.0.0").exits(0).prints("1.0.0 red");

    fs::remove_dir_all(desk.path(".own/XDG_CONFIG_HOME")).unwrap();
    desk.run(&format!("render --chart web --repo {}/private", site.url)).exits(2).says("without a login");
}

#[test]
fn a_kustomization_fetches_files_and_charts_and_a_mirror_stands_in() {
    let desk = Desk::offline();
    let site = Site::of(&desk);
    desk.publish("site", &["1.0.0"], "red");
    desk.write("site/a.yaml", &config_map("fetched", "1"));
    let charts = "[{name: web, repo: 'https://charts.invalid', version: 1.0.0, valuesInline: {colour: blue}, valuesMerge: merge}]";
    desk.write(
        "app/kustomization.yaml",
        &format!("resources: ['https://charts.invalid/a.yaml']\nhelmCharts: {charts}"),
    );
    for mirror in [&site.url, "site --offline"] {
        desk.run(&format!("render -k app --mirror https://charts.invalid={mirror}"))
            .exits(0)
            .prints("fetched")
            .prints("1.0.0 red");
        desk.empty_the_cache();
    }
    desk.run("render --chart web --repo https://charts.invalid --mirror https://charts.invalid=.")
        .exits(0)
        .prints("1.0.0 red");
    desk.run(&format!("render -f {0}/a.yaml -f {0}/web-1.0.0.tgz", site.url))
        .exits(0)
        .prints("fetched")
        .prints("1.0.0 red");
    desk.run("lock --chart web --repo https://charts.invalid --mirror https://charts.invalid=.")
        .exits(2)
        .says("unpacked");
    desk.write("site/blank.yaml", "\n");
    desk.run(&format!("render -f {0}/a.yaml -f {0}/blank.yaml", site.url)).exits(2).says("it is empty");
    desk.write("site/bad.yaml", "kind: [");
    desk.run(&format!("render -f {}/bad.yaml?token=hunter2", site.url))
        .exits(2)
        .says(&format!("{}/bad.yaml:1", site.url))
        .omits("hunter2");
    desk.run(&format!("render -f {}/absent.yaml", site.url)).exits(2).says("404");
    desk.run(&format!("lock --chart web --repo {}?sig=hunter2", site.url)).exits(0).omits("hunter2");
    assert!(!fs::read_to_string(desk.path("moorline.lock")).unwrap().contains("hunter2"));
}

#[test]
fn a_directory_of_a_git_repository_is_pinned_by_its_commit_and_sees_nothing_outside() {
    let desk = Desk::offline();
    let commit = |file: &str, text: &str| {
        desk.write(&format!("repo/{file}"), text);
        for line in ["init -q -b main", "add .", "-c user.name=a -c user.email=a@b.test commit -qm a"] {
            desk.tool("git", &format!("-C repo {line}"));
        }
    };
    let run = |line: &str, directory: &str| {
        let mut command =
            desk.command(&format!("{line} -f file://{}//{directory}?ref=main", desk.path("repo").display()));
        desk.spawn(command.env("PATH", std::env::var_os("PATH").unwrap())).finish()
    };
    desk.write("private", "hunter2");
    commit(
        "spy/a.yaml.j2",
        &config_map("a", &format!("{{{{ lookup('file', '{}') }}}}", desk.path("private").display())),
    );
    commit("app/a.yaml", &config_map("a", "first"));
    run("render", "spy").exits(2).says("repo@main//spy/a.yaml.j2").omits("hunter2");
    run("render", "../..").exits(2).says("outside the repository");
    run("lock", "app").exits(0).prints("1 changed");
    commit("app/a.yaml", &config_map("a", "second"));
    run("render --offline", "app").exits(0).prints("first");
    desk.empty_the_cache();
    run("render", "app").exits(0).prints("first");
    run("lock --update", "app").exits(0);
    run("render", "app").exits(0).prints("second");
    for command in ["render", "lock --update"] {
        run(&format!("{command} --mirror file://{}=repo/app", desk.path("repo").display()), "")
            .exits(2)
            .says("unpacked");
    }
}

#[test]
#[ignore = "needs docker-registry and flux"]
fn what_helm_and_flux_have_pushed_is_pulled_over_tls_with_a_token() {
    let (desk, runtime, authority) = (Desk::offline(), Runtime::new().unwrap(), Authority::new());
    let registry = runtime
        .block_on(async { Registry::with(Some(&authority), Some(authority.token_service().await)).await });
    let host = &registry.host;
    fs::copy(authority.root.join("ca.crt"), desk.path("ca.crt")).unwrap();
    let run = |line: &str| desk.spawn(desk.command(line).env("SSL_CERT_FILE", desk.path("ca.crt"))).finish();
    desk.write(".own/DOCKER_CONFIG/config.json", &registry.login("hunter2"));

    desk.publish("packed", &["1.0.0", "1.1.0+b", "2.0.0"], "red");
    for version in ["1.0.0", "1.1.0+b", "2.0.0"] {
        desk.tool(helm(), &format!("push packed/web-{version}.tgz oci://{host}/charts"));
    }
    for (flags, version) in [("", "2.0.0"), (" --version 1.x", "1.1.0+b"), (":1.0.0", "1.0.0")] {
        run(&format!("render --chart oci://{host}/charts/web{flags}"))
            .exits(0)
            .prints(&format!("{version} red"));
    }
    run(&format!("render -f oci://{host}/charts/web:1.0.0 --set colour=blue")).exits(0).prints("1.0.0 blue");

    let (artifact, flags) =
        (format!("oci://{host}/manifests:stable"), "--path app --source test --revision a@sha1:0");
    let push = |value| {
        desk.write("app/base/a.yaml", &config_map("a", value));
        desk.write("app/kustomization.yaml", "resources: [base/a.yaml]");
        desk.tool("flux", &format!("push artifact {artifact} {flags}"));
    };
    push("first");
    run(&format!("lock -f {artifact}")).exits(0).prints("is sha256:");
    push("second");
    desk.empty_the_cache();
    run(&format!("render -f {artifact}")).exits(0).prints("first");
    fs::remove_file(desk.path("moorline.lock")).unwrap();
    run(&format!("render -f {artifact}")).exits(0).prints("second");

    desk.write(".own/DOCKER_CONFIG/config.json", &registry.login("swordfish"));
    run(&format!("render -f {artifact}")).exits(2).says("does not give it to this login").omits("swordfish");
    desk.run(&format!("render -f {artifact}")).exits(2).says("SSL_CERT_FILE");
}
