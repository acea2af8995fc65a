//! A namespace, an API group and a controller for each test.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs,
    net::SocketAddr,
    path::{Path, PathBuf},
};

use kube::{
    Api, Client,
    api::{ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams},
};
use moorline_engine::{Cluster, Event, Options};
use moorline_sandbox::testing::{self, Namespace, PATIENCE, Program, Proxy};
use moorline_stacks::{Controller, ControllerError, Installation, Package, Settings, Templates};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

/// A Jinja template of the objects in a claim's `spec.children`.
pub(crate) const ECHO: &str = "{% for child in spec.children %}\n---\n{{ child | to_json }}\n{% endfor %}\n";

pub(crate) fn in_crate(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub(crate) fn write(root: &Path, name: &str, content: &str) {
    let path = root.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// An environment whose `PATH` has a Helm and kustomize.
pub(crate) fn programs(helm: Program) -> BTreeMap<OsString, OsString> {
    let directories = [helm, Program::Kustomize].map(|program| testing::program(program).with_file_name(""));
    BTreeMap::from([("PATH".into(), std::env::join_paths(directories).unwrap())])
}

pub(crate) fn config_map(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"key": value}})
}

pub(crate) fn merged(mut value: Value, patch: &Value) -> Value {
    json_patch::merge(&mut value, patch);
    value
}

/// A directory with a stack of the kind `Thing`, which may make anything. `patch` changes the definition's `spec`.
pub(crate) fn package(group: &str, patch: &Value, templates: &[(&str, &str)]) -> TempDir {
    let schema =
        json!({"type": "object", "properties": {"spec": {"x-kubernetes-preserve-unknown-fields": true}}});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("things.{group}")},
        "spec": {
            "group": group,
            "names": {"kind": "Thing", "plural": "things"},
            "scope": "Namespaced",
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    });
    let spec = json!({
        "behavior": {
            "crd": {"apiVersion": format!("{group}/v1"), "kind": "Thing"},
            "engine": {"type": "jinja"},
            "source": {"path": "t"},
        },
        "permissionScope": "Cluster",
        "permissions": {"rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]},
    });
    let definition = json!({"apiVersion": "stacks.crossplane.io/v1alpha1", "kind": "StackDefinition", "spec": merged(spec, patch)});
    let directory = tempfile::tempdir().unwrap();
    write(directory.path(), "stack.yaml", &moorline_manifest::to_yaml_stream([&crd, &definition]));
    templates.iter().for_each(|(name, content)| write(directory.path(), &format!("t/{name}"), content));
    directory
}

/// Installs a package directory, with its templates if it has any. Gives the number of objects written.
pub(crate) async fn install(client: Client, root: &Path, namespace: &str, name: &str) -> usize {
    let package = Package::read(root).unwrap();
    let templates = Templates::from_directory(package.definition(), root).ok();
    let installation = Installation::new(&package, name, namespace, templates.as_ref()).unwrap();
    let (cluster, options, stop) = (Cluster::new(client), Options::default(), CancellationToken::new());
    let mut written = 0;
    let count = |event| written += usize::from(matches!(event, Event::Applied { .. }));
    installation.apply(&cluster, "moorline", &options, &stop, count).await.unwrap();
    written
}

pub(crate) struct Running {
    address: SocketAddr,
    stop: CancellationToken,
    task: JoinHandle<Result<(), ControllerError>>,
}

impl Running {
    pub(crate) async fn start(client: Client, mut settings: Settings) -> Self {
        let filter = tracing_subscriber::EnvFilter::new("warn,moorline_stacks=debug");
        tracing_subscriber::fmt().with_env_filter(filter).with_test_writer().try_init().ok();
        settings.listen.set_port(0);
        let controller = Controller::bind(Cluster::new(client), settings).await.unwrap();
        let (address, stop) = (controller.address(), CancellationToken::new());
        Self { address, stop: stop.clone(), task: tokio::spawn(controller.run(stop)) }
    }

    pub(crate) async fn stop(self) {
        self.stop.cancel();
        self.task.await.unwrap().unwrap();
    }

    pub(crate) async fn page(&self, path: &str) -> String {
        http().get(format!("http://{}{path}", self.address)).send().await.unwrap().text().await.unwrap()
    }

    /// The sum of the series whose line starts with `moorline_stack_` and `prefix`.
    pub(crate) async fn metric(&self, prefix: &str) -> u64 {
        let (page, prefix) = (self.page("/metrics").await, format!("moorline_stack_{prefix}"));
        let lines = page.lines().filter(|line| line.starts_with(&prefix));
        lines.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
    }
}

pub(crate) fn http() -> reqwest::Client {
    #[expect(deprecated, reason = "kube uses ring")]
    rustls::crypto::ring::default_provider().install_default().ok();
    reqwest::Client::builder().no_proxy().build().unwrap()
}

pub(crate) struct Rig {
    pub(crate) namespace: Namespace<'static>,
    pub(crate) group: String,
    /// Between the controller and the server.
    pub(crate) proxy: Proxy,
    client: Client,
}

impl Rig {
    pub(crate) async fn new(prefix: &str) -> Self {
        let namespace = testing::namespace(prefix).await;
        let (group, proxy, client) =
            (format!("{}.example.com", namespace.name()), Proxy::new(&namespace), namespace.client());
        Self { namespace, group, proxy, client }
    }

    /// With the stack `echo` installed, and a controller.
    pub(crate) async fn echo(prefix: &str, patch: &Value) -> (Self, Running) {
        let rig = Self::new(prefix).await;
        rig.install("echo", patch, ECHO).await;
        let controller = rig.start(|_| ()).await;
        (rig, controller)
    }

    pub(crate) fn name(&self) -> &str {
        self.namespace.name()
    }

    pub(crate) async fn install(&self, name: &str, patch: &Value, template: &str) {
        let root = package(&self.group, patch, &[("all.yaml.j2", template)]);
        install(self.client.clone(), root.path(), self.name(), name).await;
    }

    pub(crate) async fn start(&self, change: impl FnOnce(&mut Settings)) -> Running {
        let mut settings = Settings::default();
        settings.inventory_namespace = self.name().to_owned();
        settings.definitions_namespace = Some(self.name().to_owned());
        settings.leader_election = false;
        change(&mut settings);
        Running::start(self.proxy.client(), settings).await
    }

    /// The objects of a kind in the rig's namespace, or in none if the kind has none.
    pub(crate) fn of(&self, api_version: &str, kind: &str) -> Objects {
        self.of_in(
            if kind.starts_with("Cluster") || kind.starts_with("Custom") { "" } else { self.name() },
            api_version,
            kind,
        )
    }

    pub(crate) fn of_in(&self, namespace: &str, api_version: &str, kind: &str) -> Objects {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
        let api = match namespace {
            "" => Api::all_with(self.client.clone(), &resource),
            _ => Api::namespaced_with(self.client.clone(), namespace, &resource),
        };
        Objects { api, resource }
    }

    pub(crate) fn things(&self) -> Objects {
        self.of(&format!("{}/v1", self.group), "Thing")
    }

    pub(crate) fn config_maps(&self) -> Objects {
        self.of("v1", "ConfigMap")
    }

    pub(crate) fn definitions(&self) -> Objects {
        self.of("stacks.crossplane.io/v1alpha1", "StackDefinition")
    }

    /// Makes or changes a claim of the `echo` stack.
    pub(crate) async fn claim(&self, name: &str, children: &[Value]) {
        self.things().apply(name, json!({"spec": {"children": children}})).await;
    }

    pub(crate) async fn await_event(&self, reason: &str, text: &str) {
        let events = self.of("v1", "Event").api;
        testing::eventually(&format!("the Event {reason}: {text}"), async || {
            let all = events.list(&ListParams::default()).await.unwrap().items;
            let says = |event: &DynamicObject| {
                event.data["message"].as_str().is_some_and(|said| said.contains(text))
            };
            all.iter().any(|event| event.data["reason"] == reason && says(event)).then_some(())
        })
        .await;
    }
}

pub(crate) struct Objects {
    api: Api<DynamicObject>,
    resource: ApiResource,
}

impl Objects {
    /// Null if there is none.
    pub(crate) async fn get(&self, name: &str) -> Value {
        json!(self.api.get_opt(name).await.unwrap())
    }

    pub(crate) async fn apply(&self, name: &str, fields: Value) {
        let ApiResource { api_version, kind, .. } = &self.resource;
        let object =
            merged(fields, &json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}));
        self.api.patch(name, &PatchParams::apply("test").force(), &Patch::Apply(object)).await.unwrap();
    }

    pub(crate) async fn patch(&self, name: &str, patch: Value) {
        self.api.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await.unwrap();
    }

    pub(crate) async fn delete(&self, name: &str, params: DeleteParams) {
        self.api.delete(name, &params).await.unwrap();
    }

    pub(crate) async fn until(&self, name: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let deadline = std::time::Instant::now() + PATIENCE;
        loop {
            let object = self.get(name).await;
            if holds(&object) {
                return object;
            }
            assert!(std::time::Instant::now() < deadline, "gave up on {name}, which is {object}");
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    }

    pub(crate) async fn gone(&self, name: &str) {
        self.until(name, Value::is_null).await;
    }

    /// Waits until a condition has this reason for the current generation, and gives its message.
    pub(crate) async fn condition(&self, name: &str, kind: &str, reason: &str) -> String {
        let holds = |object: &Value| {
            let found = condition(object, kind);
            found["reason"] == reason && found["observedGeneration"] == object["metadata"]["generation"]
        };
        condition(&self.until(name, holds).await, kind)["message"].as_str().unwrap().to_owned()
    }

    pub(crate) async fn ready(&self, name: &str) -> Value {
        self.condition(name, "Ready", "Available").await;
        self.get(name).await
    }
}

pub(crate) fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

#[track_caller]
pub(crate) fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
