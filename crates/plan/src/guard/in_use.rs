//! The guard that keeps configuration for as long as a Pod refers to it.

use std::collections::HashMap;

use moorline_manifest::{Meta, ObjectId};
use serde_json::Value;

use super::Lineage;
use crate::kinds;

/// Each ConfigMap and Secret that one of `pods` needs, with such a Pod.
///
/// Pods that have ended, are terminating or go with this run need nothing.
pub fn config_in_use(pods: &[Value], lineage: &Lineage) -> HashMap<ObjectId, ObjectId> {
    let ended = |pod: &Value| matches!(pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed"));
    (pods.iter())
        .filter(|pod| !ended(pod) && !pod.is_terminating() && !lineage.goes(pod.uid()))
        .flat_map(|pod| {
            let user = ObjectId::new("", "Pod", pod.namespace(), pod.name());
            kinds::config_of_pod(pod.namespace(), &pod["spec"])
                .into_iter()
                .map(move |config| (config, user.clone()))
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_pods_that_stay_count() {
        let pod = |name: &str, phase, deleted: Option<&str>| {
            json!({"metadata": {"name": name, "uid": name, "namespace": "n", "deletionTimestamp": deleted},
                   "spec": {"volumes": [{"configMap": {"name": name}}]}, "status": {"phase": phase}})
        };
        let pods = [
            pod("running", "Running", None),
            pod("pending", "Pending", None),
            pod("ended", "Succeeded", None),
            pod("terminating", "Running", Some("now")),
            pod("pruned", "Running", None),
        ];
        let mut lineage = Lineage::default();
        lineage.mark_going("pruned");
        let mut used: Vec<_> = config_in_use(&pods, &lineage).into_keys().map(|id| id.name).collect();
        used.sort();
        assert_eq!(used, ["pending", "running"]);
    }
}
