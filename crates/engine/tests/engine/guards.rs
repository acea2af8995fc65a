//! Refusals: each comes before any write, and is lifted by the flag that it names.

use moorline_engine::{App, Budget, Error, Guard, Refusal};
use serde_json::json;

use crate::support::{Rig, WIDGET_CRD, WIDGETS, allow, config_maps, deployment, widget};

const NAMESPACE: &str = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: $NS-inner}}\n";
const CLAIM: &str = "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}\n";

impl Rig<'_> {
    async fn refusals(&self, yaml: &str) -> Vec<Refusal> {
        self.proxy.take_requests();
        let error = self.error(yaml).await;
        self.assert_no_writes();
        let Error::Refused(refusals) = error else { panic!("{error}") };
        refusals
    }

    /// Expects exactly these guards to refuse, and the flags that they name to lift them.
    async fn assert_refused(&self, yaml: &str, guards: &[Guard]) -> Vec<Refusal> {
        let refusals = self.refusals(yaml).await;
        assert_eq!(refusals.iter().map(|refusal| refusal.guard).collect::<Vec<_>>(), guards, "{refusals:?}");
        let flags: Vec<_> = refusals.iter().map(|refusal| refusal.flag().replace("--allow ", "")).collect();
        self.apply_with(yaml, allow(&flags.join(" "))).await;
        refusals
    }
}

fn at_risk(refusal: &Refusal) -> Vec<&str> {
    refusal.at_risk.iter().map(|id| id.name.as_str()).collect()
}

#[tokio::test]
async fn budget() {
    let rig = Rig::new("guard").await;
    rig.apply(&config_maps("a b c d e f g h i j k l")).await;
    assert_eq!(rig.refusals(&config_maps("a")).await[0].flag(), "--max-prune 11");
    assert_eq!(
        rig.apply_with(&config_maps("a"), |options| options.budget = Budget::Objects(11)).await.pruned,
        11
    );
}

#[tokio::test]
async fn what_a_failed_run_never_made_adds_nothing_to_the_budget() {
    let rig = Rig::new("guard").await;
    let all = config_maps("a b c d e f g h i j k l");
    rig.apply(&all).await;
    rig.error(&all.replace("name:", "namespace: $NS-missing, name:")).await;
    assert_eq!(rig.refusals(&config_maps("a")).await[0].flag(), "--max-prune 11");
}

#[tokio::test]
async fn a_misspelt_namespace_is_put_right_with_no_flag() {
    let rig = Rig::new("guard").await;
    let invalid = rig.error_with(&config_maps("a"), |options| options.namespace = "My_Shop".to_owned()).await;
    assert!(matches!(invalid, Error::Input(_)), "{invalid}");
    rig.error_with(&config_maps("a"), |options| options.namespace.push_str("-missing")).await;
    assert_eq!(rig.apply(&config_maps("a")).await.created, 1);
}

#[tokio::test]
async fn empty() {
    let rig = Rig::new("guard").await;
    rig.apply(&config_maps("a")).await;
    rig.assert_refused("", &[Guard::Empty]).await;
    assert!(rig.config_maps().await.is_empty());
}

#[tokio::test]
async fn namespace_change() {
    let (mut rig, staging) = (Rig::new("guard").await, Rig::new("guard").await);
    rig.apply(&config_maps("a")).await;
    rig.options.namespace = staging.ns.name().to_owned();
    rig.assert_refused(&config_maps("a"), &[Guard::NamespaceChange]).await;
    assert!(staging.exists("configmaps/a").await && !rig.exists("configmaps/a").await);
}

#[tokio::test]
async fn take_over_keeps_the_uid_and_the_former_app_leaves_the_object_alone() {
    let mut rig = Rig::new("guard").await;
    rig.apply(&config_maps("a b").replace("{value", "{old: x, value")).await;
    let uid = rig.get("configmaps/b").await["metadata"]["uid"].clone();
    let former = std::mem::replace(&mut rig.app, App::new(rig.ns.name(), "second").unwrap());
    rig.assert_refused(&config_maps("b=1"), &[Guard::TakeOver]).await;
    rig.assert_settled(&config_maps("b=1")).await;

    rig.cluster.delete(former, rig.options.clone()).finish().await.into_result().unwrap();
    let taken = rig.get("configmaps/b").await;
    assert_eq!((&taken["metadata"]["uid"], &taken["data"]), (&uid, &json!({"value": "1"})));
}

#[tokio::test]
async fn cascade_counts_only_what_is_not_going_anyway() {
    let rig = Rig::new("guard").await;
    let service = "---\n{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}\n";
    let inner = (deployment("web", "", "", "") + service)
        .replace("metadata: {name: web}", "metadata: {name: web, namespace: $NS-inner}");
    rig.apply(&(config_maps("a") + NAMESPACE + &inner)).await;
    let strangers = "/api/v1/namespaces/$NS-inner/configmaps";
    rig.create(strangers, json!({"metadata": {"name": "stranger"}})).await;
    assert_eq!(at_risk(&rig.refusals(&config_maps("a")).await[0]), ["stranger"]);

    rig.remove(&format!("{strangers}/stranger")).await;
    let report = rig.run(&config_maps("a")).await;
    assert_eq!(report.warnings, [""; 0]);
    assert_eq!(report.into_result().unwrap().pruned, 3);
    assert!(!rig.exists("/api/v1/namespaces/$NS-inner").await);
}

#[tokio::test]
async fn cascade_counts_what_the_input_still_puts_in_a_namespace() {
    let rig = Rig::new("guard").await;
    rig.apply(&(config_maps("a") + NAMESPACE)).await;
    let new = config_maps("new").replace("name: new", "name: new, namespace: $NS-inner");
    assert_eq!(at_risk(&rig.assert_refused(&(config_maps("a") + &new), &[Guard::Cascade]).await[0]), ["new"]);
    assert!(rig.exists("/api/v1/namespaces/$NS-inner/configmaps/new").await);
}

#[tokio::test]
async fn the_owner_of_an_object_of_the_input_stays_for_as_long_as_it_owns_that() {
    let rig = Rig::new("guard").await;
    rig.apply(&config_maps("owner child")).await;
    let uid = rig.get("configmaps/owner").await["metadata"]["uid"].clone();
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": uid});
    rig.patch("configmaps/child", json!({"metadata": {"ownerReferences": [owner]}})).await;
    let summary = rig.apply_with(&config_maps("child"), allow("cascade")).await;
    assert_eq!((summary.pruned, summary.held), (0, 1));

    rig.patch("configmaps/child", json!({"metadata": {"ownerReferences": null}})).await;
    assert_eq!(rig.apply(&config_maps("child")).await.pruned, 1);
}

#[tokio::test]
async fn a_crd_stays_while_one_of_its_objects_owns_an_object_of_the_input() {
    let rig = Rig::new("guard").await;
    rig.apply(&(config_maps("child") + WIDGET_CRD)).await;
    let theirs =
        json!({"apiVersion": "$NS.example.com/v1", "kind": "Widget", "metadata": {"name": "theirs"}});
    let uid = rig.create(WIDGETS, theirs).await["metadata"]["uid"].clone();
    let owner = json!({"apiVersion": "$NS.example.com/v1", "kind": "Widget", "name": "theirs", "uid": uid});
    rig.patch("configmaps/child", json!({"metadata": {"ownerReferences": [owner]}})).await;
    let summary = rig.apply_with(&config_maps("child"), allow("cascade")).await;
    assert_eq!((summary.pruned, summary.held), (0, 1));
}

#[tokio::test]
async fn namespace_change_of_a_template_that_writes_the_namespace_itself() {
    let (mut rig, staging) = (Rig::new("guard").await, Rig::new("guard").await);
    let rendered =
        |namespace: &str| config_maps("a").replace("name: a", &format!("name: a, namespace: {namespace}"));
    rig.apply(&rendered(rig.ns.name())).await;
    rig.options.namespace = staging.ns.name().to_owned();
    rig.assert_refused(&rendered(staging.ns.name()), &[Guard::NamespaceChange]).await;
    rig.options.namespace = rig.ns.name().to_owned();
    assert_eq!(rig.refusals(&rendered(rig.ns.name())).await[0].guard, Guard::NamespaceChange);
}

#[tokio::test]
async fn cascade_is_checked_again_just_before_the_delete() {
    let rig = Rig::new("guard").await;
    rig.apply(&(config_maps("a") + WIDGET_CRD + &widget("own"))).await;
    let gate = rig.proxy.hold(|request| request.method == "DELETE");
    let run = rig.start(&config_maps("a"), |_| {});
    gate.reached().await;
    rig.create(
        WIDGETS,
        json!({"apiVersion": "$NS.example.com/v1", "kind": "Widget", "metadata": {"name": "late"}}),
    )
    .await;
    gate.open();
    assert!(matches!(run.finish().await.error, Some(Error::Refused(_))));

    let refusals = rig.assert_refused(&config_maps("a"), &[Guard::Cascade]).await;
    assert_eq!(at_risk(&refusals[0]), ["late"]);
}

#[tokio::test]
async fn a_keep_mark_that_comes_during_the_delete_is_honoured() {
    let rig = Rig::new("guard").await;
    rig.apply(&config_maps("a b")).await;
    let gate = rig.proxy.hold(|request| request.method == "DELETE");
    let run = rig.start(&config_maps("a"), |_| {});
    gate.reached().await;
    rig.patch("configmaps/b", json!({"metadata": {"annotations": {"moorline.dev/prune": "false"}}})).await;
    gate.open();
    assert_eq!(run.finish().await.into_result().unwrap().released, 1);
    assert!(rig.exists("configmaps/b").await);
}

#[tokio::test]
async fn the_inventorys_namespace_always_stays() {
    let rig = Rig::new("guard").await;
    rig.apply(&(config_maps("a") + &NAMESPACE.replace("-inner", ""))).await;
    assert_eq!(rig.apply_with(&config_maps("a"), allow("cascade")).await.released, 1);
}

#[tokio::test]
async fn data_loss_of_a_claim() {
    let rig = Rig::new("guard").await;
    rig.apply(&(config_maps("a") + CLAIM)).await;
    rig.assert_refused(&config_maps("a"), &[Guard::DataLoss]).await;
    assert!(!rig.exists("persistentvolumeclaims/data").await);
}

#[tokio::test]
async fn data_loss_by_way_of_a_namespace_is_not_lifted_with_cascade() {
    let rig = Rig::new("guard").await;
    rig.apply(&(config_maps("a") + NAMESPACE)).await;
    rig.create("/api/v1/namespaces/$NS-inner/persistentvolumeclaims", rig.objects(CLAIM)[0].value().clone())
        .await;
    let Error::Refused(refusals) = rig.error_with(&config_maps("a"), allow("cascade")).await else {
        panic!()
    };
    assert_eq!((refusals[0].guard, at_risk(&refusals[0])), (Guard::DataLoss, vec!["data"]));
}

#[tokio::test]
async fn data_loss_by_way_of_an_owner() {
    let rig = Rig::new("guard").await;
    let database = |name: &str, policy: &str| {
        let claims = "volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]";
        let spec = format!("{claims}, persistentVolumeClaimRetentionPolicy: {{whenDeleted: {policy}}}");
        deployment(name, &spec, "", "").replace("Deployment", "StatefulSet")
    };
    rig.apply(&(config_maps("a") + &database("safe", "Retain") + &database("risky", "Delete"))).await;
    let refusals = rig.assert_refused(&config_maps("a"), &[Guard::DataLoss]).await;
    assert_eq!(at_risk(&refusals[0]), ["data-risky-0"]);
    assert!(rig.exists("persistentvolumeclaims/data-safe-0").await);
}

#[tokio::test]
async fn data_loss_by_replacement() {
    let rig = Rig::new("guard").await;
    let claim = CLAIM.replace("name: data", "name: data, annotations: {moorline.dev/recreate: 'true'}");
    rig.apply(&claim).await;
    rig.assert_refused(&claim.replace("ReadWriteOnce", "ReadWriteMany"), &[Guard::DataLoss]).await;
}

#[tokio::test]
async fn the_deletion_guards_read_nothing_unless_something_is_deleted() {
    let rig = Rig::new("guard").await;
    rig.apply(&(config_maps("a") + NAMESPACE)).await;
    rig.apply(&(config_maps("a=1 b") + NAMESPACE)).await;
    let is_guards_read = |path: &str| path.ends_with("/pods") || path.ends_with("/persistentvolumeclaims");
    assert!(!rig.proxy.requests().iter().any(|request| is_guards_read(&request.path)));
}
