//! Objects of any type, and failed requests.

use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject},
};
use moorline_manifest::{Object, ObjectId, Origin};

/// The objects of a type in one namespace, or those that have none.
pub(super) fn dynamic_api(client: Client, namespace: &str, resource: &ApiResource) -> Api<DynamicObject> {
    if namespace.is_empty() {
        Api::all_with(client, resource)
    } else {
        Api::namespaced_with(client, namespace, resource)
    }
}

/// A live object, which stands for its own origin in messages.
pub(super) fn as_object(live: &DynamicObject) -> Option<Object> {
    let value = serde_json::to_value(live).ok()?;
    let origin = Origin::new(ObjectId::of(&value).to_string());
    Object::new(value, origin).ok()
}

/// The HTTP status with which the server refused a request.
pub(super) fn code(error: &kube::Error) -> Option<u16> {
    match error {
        kube::Error::Api(status) => Some(status.code),
        _ => None,
    }
}
