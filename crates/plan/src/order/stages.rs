//! The stages of a prune. Each is gone before the next begins.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
};

use moorline_manifest::ObjectId;

use super::depends_on::{self, DEPENDS_ON};
use crate::{Live, hook::WAVE, kinds};

/// Among the children of a template stack, a higher priority is deleted first.
const DELETION_PRIORITY: &str = "templatestacks.crossplane.io/deletion-priority";

/// What can block requests goes first, and what an operator must finalize goes while the operator,
/// its rights and its configuration are still there.
fn rank(id: &ObjectId) -> usize {
    match id.type_parts() {
        _ if kinds::extends_api_server(id) => 0,
        _ if !kinds::is_built_in(id) => 1,
        _ if kinds::is_workload(id) => 2,
        ("", "Namespace") => 5,
        ("", "PersistentVolume") | ("storage.k8s.io" | "apiextensions.k8s.io", _) => 4,
        _ => 3,
    }
}

/// Sorts the objects that are to be deleted into stages, the reverse of the order of applying.
pub fn prune_stages(doomed: &[(&ObjectId, &Live)]) -> Vec<Vec<ObjectId>> {
    let mut levels: HashMap<_, _> = doomed.iter().map(|(id, _)| (*id, rank(id))).collect();
    let edges: Vec<_> = (doomed.iter())
        .flat_map(|(id, live)| {
            depends_on::parse(live.annotation(DEPENDS_ON)).flatten().map(move |target| (*id, target))
        })
        .collect();
    // As many rounds as edges settle any chain, and end a cycle that someone edited in.
    for _ in &edges {
        let mut settled = true;
        for (dependent, target) in &edges {
            let after = levels.get(dependent).map_or(0, |level| level + 1);
            if let Some(level) = levels.get_mut(target).filter(|level| **level < after) {
                (*level, settled) = (after, false);
            }
        }
        if settled {
            break;
        }
    }
    let wave = |live: &Live| live.annotation(WAVE).and_then(|text| text.trim().parse().ok()).unwrap_or(0_i64);
    let first_wave = doomed.iter().map(|(_, live)| wave(live)).min();
    let mut stages = BTreeMap::<_, Vec<_>>::new();
    for (id, live) in doomed {
        let priority: i64 =
            live.annotation(DELETION_PRIORITY).and_then(|text| text.parse().ok()).unwrap_or(0);
        // What holds others goes after them, whatever its wave.
        let wave = if kinds::holds_objects(id) { first_wave } else { Some(wave(live)) };
        stages
            .entry((Reverse(priority), id.is_namespace(), Reverse(wave), levels.get(id)))
            .or_default()
            .push((*id).clone());
    }
    stages.into_values().collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::live;

    fn stages(objects: &[(&str, &str, &str, Value)]) -> Vec<String> {
        let objects: Vec<_> = (objects.iter())
            .map(|(group, kind, name, annotations)| {
                (ObjectId::new(*group, *kind, "", *name), live(json!({ "annotations": annotations })))
            })
            .collect();
        let doomed: Vec<_> = objects.iter().map(|(id, live)| (id, live)).collect();
        prune_stages(&doomed)
            .iter()
            .map(|stage| stage.iter().map(|id| id.name.as_str()).collect::<Vec<_>>().join(" "))
            .collect()
    }

    #[test]
    fn custom_objects_go_before_their_operator() {
        let objects = [
            ("", "Namespace", "namespace"),
            ("apiextensions.k8s.io", "CustomResourceDefinition", "crd"),
            ("rbac.authorization.k8s.io", "ClusterRole", "role"),
            ("", "ConfigMap", "config"),
            ("apps", "Deployment", "operator"),
            ("gateway.networking.k8s.io", "Gateway", "custom"),
            ("admissionregistration.k8s.io", "MutatingWebhookConfiguration", "webhook"),
        ];
        let objects = objects.map(|(group, kind, name)| (group, kind, name, json!({})));
        assert_eq!(stages(&objects), ["webhook", "custom", "operator", "role config", "crd", "namespace"]);
    }

    #[test]
    fn dependents_and_higher_priorities_go_first() {
        let objects = [
            ("", "ConfigMap", "c", json!({})),
            ("", "ConfigMap", "b", json!({DEPENDS_ON: "/ConfigMap/c"})),
            ("", "ConfigMap", "a", json!({DEPENDS_ON: "/ConfigMap/b"})),
            ("", "ConfigMap", "urgent", json!({DELETION_PRIORITY: "5"})),
        ];
        assert_eq!(stages(&objects), ["urgent", "a", "b", "c"]);
    }
}
