//! The objects that are applied, and their files.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};
use tempfile::TempDir;

const KINDS: usize = 5;
const OBJECTS_PER_NAMESPACE: usize = 100;

/// Small services of five objects each, a hundred objects to a Namespace.
pub(super) struct Workload {
    pub(super) name: String,
    pub(super) namespaces: Vec<Value>,
    pub(super) objects: Vec<Value>,
    dir: TempDir,
}

impl Workload {
    pub(super) fn new(name: &str, size: usize) -> Result<Self> {
        let namespace = |index: usize| format!("{name}-{}", index / OBJECTS_PER_NAMESPACE);
        let namespaces = (0..size).step_by(OBJECTS_PER_NAMESPACE).map(
            |index| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace(index)}}),
        );
        let objects = (0..size)
            .step_by(KINDS)
            .flat_map(|index| service(&format!("service-{}", index / KINDS), &namespace(index)));
        Ok(Self {
            name: name.to_owned(),
            namespaces: namespaces.collect(),
            objects: objects.take(size).collect(),
            dir: tempfile::tempdir()?,
        })
    }

    /// A chart whose templates are the manifests.
    pub(super) fn chart(&self) -> &Path {
        self.dir.path()
    }

    pub(super) fn manifests(&self) -> PathBuf {
        self.chart().join("templates")
    }

    /// The objects of one kind.
    pub(super) fn each(&mut self, kind: &str) -> impl Iterator<Item = &mut Value> {
        self.objects.iter_mut().filter(move |object| object["kind"] == kind)
    }

    /// Writes the objects as YAML, a file to a Namespace. The Namespaces sort first, for kubectl.
    pub(super) fn write(&self) -> Result<()> {
        fs::create_dir_all(self.manifests())?;
        fs::write(self.chart().join("Chart.yaml"), "apiVersion: v2\nname: bench\nversion: 1.0.0\n")?;
        let files = std::iter::once(&self.namespaces[..]).chain(self.objects.chunks(OBJECTS_PER_NAMESPACE));
        for (index, objects) in files.filter(|objects| !objects.is_empty()).enumerate() {
            let documents = objects.iter().map(serde_saphyr::to_string).collect::<Result<Vec<_>, _>>()?;
            fs::write(self.manifests().join(format!("{index:04}.yaml")), documents.join("---\n"))?;
        }
        Ok(())
    }
}

pub(super) fn service(name: &str, namespace: &str) -> [Value; KINDS] {
    let labels = json!({"app.kubernetes.io/name": name});
    let metadata = json!({"name": name, "namespace": namespace, "labels": labels});
    let container = json!({
        "name": "main",
        "image": "example.com/service:1.0",
        "ports": [{"name": "http", "containerPort": 8080}],
        "envFrom": [{"configMapRef": {"name": name}}, {"secretRef": {"name": name}}],
        "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": "http"}},
    });
    [
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}),
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"LOG_LEVEL": "info"}}),
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"TOKEN": "ZXhhbXBsZQ=="}}),
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {
            "clusterIP": "None", "selector": labels, "ports": [{"name": "http", "port": 80, "targetPort": "http"}],
        }}),
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": {
            "replicas": 1,
            "selector": {"matchLabels": labels},
            "template": {
                "metadata": {"labels": labels},
                "spec": {"serviceAccountName": name, "containers": [container]},
            },
        }}),
    ]
}
