//! Waiting, against real controllers and a simulated node.

mod builtin;
mod custom;
mod failures;
mod watches;

use std::time::Duration;

use futures::StreamExt;
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams},
};
use moorline_engine::{
    App, Cluster, ErrorKind, Event, Object, ObjectId, Options, Origin, Readiness, Report, Run,
};
use moorline_sandbox::{
    node::OUTCOME,
    testing::{Namespace, PATIENCE},
};
use serde_json::{Value, json};

pub(crate) fn app(namespace: &Namespace<'_>) -> App {
    App::new(namespace.name(), "app").unwrap()
}

pub(crate) fn options(namespace: &Namespace<'_>) -> Options {
    let mut options = Options::default();
    options.namespace = namespace.name().to_owned();
    options.timeout = PATIENCE;
    options
}

fn objects(values: &[Value]) -> Vec<Object> {
    values.iter().map(|value| Object::new(value.clone(), Origin::new("app.yaml")).unwrap()).collect()
}

pub(crate) fn start(client: Client, namespace: &Namespace<'_>, values: &[Value]) -> Run {
    Cluster::new(client).apply(app(namespace), objects(values), options(namespace))
}

/// Applies as an administrator, and expects success.
pub(crate) async fn apply(namespace: &Namespace<'_>, values: &[Value]) -> Report {
    succeeds(start(namespace.client(), namespace, values)).await
}

async fn succeeds(run: Run) -> Report {
    let report = run.finish().await;
    assert!(report.error.is_none(), "{:?}", report.error);
    report
}

/// The message of a run that ends on a failed object, and not for want of time.
async fn fails(run: Run) -> String {
    let report = run.finish().await;
    assert!(report.readiness.values().any(Readiness::is_failed), "{report:?}");
    let error = report.error.unwrap();
    assert_eq!(error.kind(), ErrorKind::Objects, "{error}");
    error.to_string()
}

/// Follows a run until an object is pending for a reason that holds `words`.
async fn pending(run: &mut Run, words: &str) {
    let mut seen = Vec::new();
    while let Some(event) = run.next().await {
        match event {
            Event::Readiness { readiness: Readiness::Pending(why), .. } if why.contains(words) => return,
            other => seen.push(other),
        }
    }
    panic!("nothing was pending on {words:?}: {seen:#?}");
}

fn states(report: &Report) -> Vec<String> {
    report.readiness.iter().map(|(id, readiness)| format!("{} {readiness}", id.kind)).collect()
}

pub(crate) fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub(crate) fn config_map(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"key": value}})
}

fn template(name: &str, outcome: &str) -> Value {
    json!({
        "metadata": {"labels": {"name": name}, "annotations": {OUTCOME: outcome}},
        "spec": {"containers": [{"name": "main", "image": "web:1.4"}]},
    })
}

pub(crate) fn workload(kind: &str, name: &str, outcome: &str) -> Value {
    let spec = json!({"selector": {"matchLabels": {"name": name}}, "template": template(name, outcome)});
    object("apps/v1", kind, name, spec)
}

fn job(outcome: &str) -> Value {
    let mut template = template("task", outcome);
    template["spec"]["restartPolicy"] = json!("Never");
    object("batch/v1", "Job", "task", json!({"backoffLimit": 0, "template": template}))
}

/// An administrator's access to the objects of `like`'s type.
pub(crate) fn api(namespace: &Namespace<'_>, like: &Value) -> Api<DynamicObject> {
    let ObjectId { group, kind, .. } = ObjectId::of(like);
    let version = like["apiVersion"].as_str().unwrap().rsplit('/').next().unwrap();
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(&group, version, &kind));
    Api::namespaced_with(namespace.client(), namespace.name(), &resource)
}

/// Does what the object's controller would.
pub(crate) async fn set_status(namespace: &Namespace<'_>, object: &Value, status: Value) {
    let patch = Patch::Merge(json!({"status": status}));
    api(namespace, object)
        .patch_status(&ObjectId::of(object).name, &PatchParams::default(), &patch)
        .await
        .unwrap();
}

/// Long enough for any run to write and look, on a machine that is not overloaded.
const SHORT_TIMEOUT: Duration = Duration::from_secs(8);
