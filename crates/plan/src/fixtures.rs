//! Small builders for this crate's tests.

use moorline_manifest::{Object, Origin};
use serde_json::{Value, json};

use crate::{App, Desired, Live};

pub(crate) fn app() -> App {
    App::new("inv", "shop").unwrap()
}

pub(crate) fn live(metadata: Value) -> Live {
    Live::from_value(&json!({ "metadata": metadata })).unwrap()
}

pub(crate) fn applied_by(manager: &str, fields: Value) -> Value {
    json!({"manager": manager, "operation": "Apply", "apiVersion": "v1", "fieldsV1": fields})
}

pub(crate) fn updated_by(manager: &str, fields: Value) -> Value {
    json!({"manager": manager, "operation": "Update", "apiVersion": "v1", "fieldsV1": fields})
}

/// An object in `namespace`, if that is not empty, with the top-level fields of `rest`.
pub(crate) fn object(api_version: &str, kind: &str, namespace: &str, name: &str, mut rest: Value) -> Object {
    rest["apiVersion"] = api_version.into();
    rest["kind"] = kind.into();
    rest["metadata"]["name"] = name.into();
    let mut object = Object::new(rest, Origin::new("test.yaml")).unwrap();
    object.set_namespace(namespace);
    object
}

pub(crate) fn desired(api_version: &str, kind: &str, namespace: &str, name: &str, rest: Value) -> Desired {
    Desired::new(&app(), object(api_version, kind, namespace, name, rest)).unwrap()
}
