//! The controller as `deploy/stacks` runs it: with few rights, and in two replicas.

use std::time::Duration;

use kube::api::DeleteParams;
use moorline_engine::{App, Cluster, Options};
use moorline_render::Source;
use moorline_sandbox::testing::{self, Program};
use moorline_stacks::{Package, Settings};
use serde_json::Value;

use crate::support::{ECHO, Rig, Running, config_map, in_crate, install, programs};

#[tokio::test]
async fn the_example_runs_with_the_rights_of_the_deployment() {
    let rig = Rig::new("deployed").await;
    let mut options = moorline_render::Options::default();
    options.env = programs(Program::Helm3);
    let manifests =
        moorline_render::render(&[Source::Path(in_crate("../../deploy/stacks"))], &options).await.unwrap();
    let app = App::new(rig.name(), "controller").unwrap();
    let run = Cluster::new(rig.namespace.client()).apply(app, manifests.objects, Options::default());
    run.finish().await.into_result().unwrap();
    let example = in_crate("../../examples/stack");
    install(rig.namespace.client(), &example, rig.name(), "site").await;
    let roles = rig.of("rbac.authorization.k8s.io/v1", "ClusterRole");
    roles.until("moorline-stacks", |role| role["rules"].to_string().contains("sites/status")).await;

    let mut config = rig.namespace.config();
    config.auth_info.impersonate = Some("system:serviceaccount:moorline-stacks:moorline-stacks".to_owned());
    let mut settings = Settings::default();
    settings.inventory_namespace = "moorline-stacks".to_owned();
    settings.definitions_namespace = Some(rig.name().to_owned());
    let _controller = Running::start(config.try_into().unwrap(), settings).await;

    let claim = Package::read(&example)
        .unwrap()
        .read_claims(&example.join("claim.yaml"), rig.name())
        .unwrap()
        .remove(0);
    let (sites, services) = (rig.of(claim.api_version(), "Site"), rig.of("v1", "Service"));
    sites.apply("blog", claim.into_value()).await;
    assert_eq!(sites.ready("blog").await["status"]["children"].as_array().unwrap().len(), 3);
    assert_eq!(rig.of("apps/v1", "Deployment").get("blog").await["status"]["readyReplicas"], 2);
    rig.await_event("Applied", "created Deployment").await;
    services.delete("blog", DeleteParams::default()).await;
    services.until("blog", Value::is_object).await;
    sites.delete("blog", DeleteParams::default()).await;
    sites.gone("blog").await;
    assert!(services.get("blog").await.is_null() && rig.config_maps().get("blog").await.is_null());
}

#[tokio::test]
async fn a_replica_stands_by_and_takes_over() {
    let rig = Rig::new("leader").await;
    rig.install("echo", &serde_json::json!({}), ECHO).await;
    let elected = |settings: &mut Settings| settings.leader_election = true;
    let leads = async |replica: &Running| (replica.metric("leader").await == 1).then_some(());
    let first = rig.start(elected).await;
    testing::eventually("a leader", async || leads(&first).await).await;
    let second = rig.start(elected).await;
    testing::eventually("a standby", async || (second.page("/readyz").await == "ready\n").then_some(()))
        .await;
    tokio::time::sleep(Duration::from_millis(500)).await;
    assert_eq!((second.metric("leader").await, second.page("/healthz").await.as_str()), (0, "ok\n"));

    first.stop().await;
    rig.claim("a", &[config_map("a", "x")]).await;
    rig.things().ready("a").await;
    assert!(leads(&second).await.is_some());
}
