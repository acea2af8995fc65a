//! Objects for unit tests.

use moorline_manifest::{Object, Origin};
use serde_json::{Value, json};

use crate::Definition;

pub(crate) fn object(value: Value) -> Object {
    Object::new(value, Origin::new("test.yaml")).unwrap()
}

/// A valid definition, with a merge patch applied to its `spec`.
pub(crate) fn definition_object(patch: &Value) -> Object {
    let mut spec = json!({
        "behavior": {
            "crd": {"apiVersion": "example.com/v1", "kind": "Site"},
            "engine": {"type": "jinja"},
            "source": {"path": "templates"},
        },
        "permissionScope": "Cluster",
    });
    json_patch::merge(&mut spec, patch);
    object(json!({
        "apiVersion": "stacks.crossplane.io/v1alpha1",
        "kind": "StackDefinition",
        "metadata": {"name": "site"},
        "spec": spec,
    }))
}

pub(crate) fn definition(patch: &Value) -> Definition {
    Definition::read(&definition_object(patch)).unwrap()
}

/// The claim `shop/blog`, with a merge patch applied.
pub(crate) fn claim(patch: &Value) -> Object {
    let metadata = json!({"name": "blog", "namespace": "shop", "uid": "u1"});
    let mut claim = json!({"apiVersion": "example.com/v1", "kind": "Site", "metadata": metadata});
    json_patch::merge(&mut claim, patch);
    object(claim)
}

/// An object named `child`, with a merge patch applied.
pub(crate) fn child(api_version: &str, kind: &str, patch: &Value) -> Object {
    let mut child = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "child"}});
    json_patch::merge(&mut child, patch);
    object(child)
}
