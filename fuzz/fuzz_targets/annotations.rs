//! Any text may stand in each annotation that steers a run, and as the path of a field.
#![no_main]

use moorline_manifest::{Object, Origin};
use moorline_plan::{
    App, Desired, Live, Owner,
    fields::{Conflict, locate},
    order::Graph,
};
use serde_json::json;

const KEYS: [&str; 10] = [
    "argocd.argoproj.io/tracking-id",
    "config.k8s.io/owning-inventory",
    "config.kubernetes.io/depends-on",
    "helm.sh/hook",
    "helm.sh/hook-delete-policy",
    "helm.sh/hook-weight",
    "meta.helm.sh/release-name",
    "moorline.dev/generated-fields",
    "moorline.dev/ignore-fields",
    "moorline.dev/prune",
];

libfuzzer_sys::fuzz_target!(|text: &str| {
    let app = App::new("moorline", "fuzz").unwrap();
    for key in KEYS {
        let value = json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": "a", "namespace": "n", "annotations": {key: text}},
            "spec": {"replicas": 1, "a.b": ["é"], "containers": [{"name": "web", "ports": [{"port": 80}]}]},
        });
        assert!(value.pointer(&locate(&value, text)).is_some());
        let _ = Owner::rival(&app, &serde_json::from_value::<Live>(value.clone()).unwrap());

        let object = Object::new(value.clone(), Origin::new("fuzz.yaml")).unwrap();
        let Ok(desired) = Desired::new(&app, object) else { continue };
        let mut body = desired.keeping_generated(&value);
        for field in [text, ".spec.replicas"] {
            Conflict::new(field, text).yield_if_due(&desired, &mut body, &value, false);
        }
        let _ = Graph::new(&[desired]);
    }
});
