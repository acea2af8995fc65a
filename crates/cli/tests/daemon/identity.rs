//! Each team under its own identity.

use moorline_sandbox::testing::{self, Grant};

use crate::rig::*;

const ACCOUNT: (&str, &str) = ("moorline.dev/service-account", "deployer");

#[tokio::test]
async fn rbac_limits_a_team_and_a_missing_identity_never_becomes_the_daemons() {
    let (allowed, limited, absent) =
        (Team::enabled("as").await, Team::enabled("as").await, Team::enabled("as").await);
    let tokenless = Team::with("as", &[ENABLED, ("moorline.dev/delegate-secret", "absent")]).await;
    let mistyped = Team::with("as", &[ENABLED, ("moorline.dev/delegate-secret", "opaque")]).await;
    mistyped.kubectl("create secret generic opaque --from-literal=token=abc");
    allowed.service_account("deployer", &[Grant::all()]).await;
    limited.service_account("deployer", &[Grant::new(&["*"], &[""], &["configmaps"])]).await;
    let (repository, proxy) = (Repository::new(), Proxy::new(testing::shared()));
    for team in [&allowed, &limited, &absent, &tokenless, &mistyped] {
        repository.write(team, "s.yaml", secret("s", "1"));
    }
    repository.commit();
    let daemon = Daemon::launch(&repository, proxy.kubeconfig()).args(["--service-account=deployer"]).start();

    assert_eq!(daemon.reaches(allowed.name(), "ready").await["identity"], "ServiceAccount deployer");
    for (team, expected) in [
        (&limited, "forbidden"),
        (&absent, "forbidden"),
        (&tokenless, "not found"),
        (&mistyped, "not of type"),
    ] {
        let problems = daemon.failure(team.name()).await;
        assert!(problems.contains(expected) && !team.has("secret/s"), "{problems}");
    }
    // The daemon itself reads Namespaces, delegates' Secrets and the list of inventories, and nothing else.
    let is_its_own = |path: &str| path.ends_with("/secrets/absent") || path.ends_with("/secrets/opaque");
    for request in proxy.requests().into_iter().filter(|request| !is_its_own(&request.path)) {
        if let Some((namespace, _)) =
            request.path.split_once("/namespaces/").and_then(|(_, rest)| rest.split_once('/'))
        {
            let user = request.headers.get("impersonate-user").map(|user| user.to_str().unwrap());
            assert_eq!(
                user,
                Some(&*format!("system:serviceaccount:{namespace}:deployer")),
                "{}",
                request.path
            );
        }
    }
}

#[tokio::test]
async fn what_one_team_may_see_does_not_help_another() {
    let (wide, narrow) =
        (Team::with("see", &[ENABLED, ACCOUNT]).await, Team::with("see", &[ENABLED, ACCOUNT]).await);
    wide.service_account("deployer", &[Grant::all().cluster_wide()]).await;
    narrow.service_account("deployer", &[Grant::all()]).await;
    let role = format!(
        "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata:\n  name: {}\n",
        wide.name()
    );
    let repository = Repository::new();
    repository.write(&wide, "role.yaml", &role).commit();
    let daemon = Daemon::start(&repository, &[]);
    daemon.reaches(wide.name(), "ready").await;
    repository.write(&narrow, "role.yaml", &role).commit();
    let problems = daemon.failure(narrow.name()).await;
    assert!(problems.contains("forbidden") && !problems.contains("belongs"), "{problems}");
}

#[tokio::test]
async fn a_misspelled_identity_stops_the_app_until_it_is_mended() {
    let slips = [ENABLED, ("moorline.dev/serviceaccount", "deployer"), ("moorline.dev/maxprune", "1")];
    let (team, repository) = (Team::with("slip", &slips).await, Repository::new());
    team.service_account("deployer", &[Grant::all()]).await;
    repository.write(&team, "s.yaml", secret("s", "1")).commit();
    let daemon = Daemon::start(&repository, &[]);
    let problems = daemon.failure(team.name()).await;
    assert!(problems.contains("the nearest key is moorline.dev/service-account"), "{problems}");
    assert!(!team.has("secret/s"));

    let mend = "moorline.dev/serviceaccount- moorline.dev/service-account=deployer";
    team.kubectl(&format!("annotate namespace {} {mend}", team.name()));
    let app = daemon.reaches(team.name(), "ready").await;
    assert_eq!(app["identity"], "ServiceAccount deployer");
    assert!(app["warnings"].to_string().contains("the nearest key is moorline.dev/max-prune"), "{app}");
}

#[tokio::test]
async fn a_chart_looks_up_nothing_in_another_namespace() {
    let (team, other) = (Team::enabled("lookup").await, Team::enabled("lookup").await);
    team.kubectl("create secret generic s");
    other.kubectl("create secret generic s");
    let finds = |arguments: &str| format!("{{{{ not (empty (lookup `v1` {arguments})) }}}}-");
    let theirs = format!("`Secret` `{}` `s`", other.name());
    let found = ["`Secret` .Release.Namespace `s`", &theirs, "`Secret` `` ``", "`Node` `` ``"].map(finds);
    let repository = Repository::new();
    repository
        .write(&team, "Chart.yaml", "{apiVersion: v2, name: demo, version: 1.0.0}")
        .write(&team, "templates/a.yaml", config_map("found", &found.concat()))
        .commit();
    let daemon = Daemon::start(&repository, &[]);
    daemon.reaches(team.name(), "ready").await;
    assert_eq!(team.value("found").await.unwrap(), "true-false-false-true-");
}
