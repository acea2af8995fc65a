use super::*;
use crate::fixtures::{app, applied_by, live, updated_by};

const US: &str = "moorline:inv.shop";

/// Each manager that is left after the patch, with its fields.
fn owners(handover: &Handover) -> Value {
    let patch = handover.patch().unwrap();
    let entries = items(&patch["metadata"]["managedFields"]).iter();
    entries.map(|entry| (entry["manager"].as_str().unwrap(), entry["fieldsV1"].clone())).collect()
}

#[test]
fn adoption_absorbs_the_applier_and_leaves_people_and_controllers_their_fields() {
    let data = |key: &str| json!({"f:data": {format!("f:{key}"): {}}});
    let live = live(json!({
        "annotations": {"meta.helm.sh/release-name": "a", BOOKKEEPING[0]: "{}", "note": "stays"},
        "managedFields": [
            updated_by("helm", data("a")),
            updated_by("kubectl-client-side-apply", data("b")),
            updated_by("kubectl-edit", data("c")),
            updated_by("operator", data("d")),
        ],
    }));
    let (app, body) = (app(), json!({}));
    let handover = Handover::new(&app, &live, &body).adopt();
    let expected =
        json!({US: {"f:data": {"f:a": {}, "f:b": {}}}, "kubectl-edit": data("c"), "operator": data("d")});
    assert_eq!(owners(&handover), expected);
    let stripped = json!({"meta.helm.sh/release-name": null, BOOKKEEPING[0]: null});
    assert_eq!(handover.patch().unwrap()["metadata"]["annotations"], stripped);
}

#[test]
fn replicas_are_let_go_only_when_the_manifest_drops_them() {
    let live = live(
        json!({"managedFields": [applied_by(US, json!({"f:spec": {"f:replicas": {}, "f:paused": {}}}))]}),
    );
    let (app, with, without) = (app(), json!({"spec": {"replicas": 2}}), json!({"spec": {}}));
    assert_eq!(Handover::new(&app, &live, &with).release_replicas().patch(), None);
    assert_eq!(
        owners(&Handover::new(&app, &live, &without).release_replicas()),
        json!({US: {"f:spec": {"f:paused": {}}}})
    );
}

#[test]
fn an_item_in_the_place_of_ours_is_claimed_and_one_beside_ours_is_not() {
    let theirs = json!({"f:ports": {r#"k:{"port":81,"protocol":"TCP"}"#: {".": {}}}});
    let live = live(json!({"managedFields": [updated_by("kubectl-edit", theirs.clone())]}));
    let (app, body) = (app(), json!({"ports": [{"port": 80}]}));
    let port = |number| json!({"port": number, "protocol": "TCP"});

    let replaced = Handover::new(&app, &live, &body).claim_substitutes(&json!({"ports": [port(81)]}));
    assert_eq!(owners(&replaced), json!({ US: theirs }));
    let added = Handover::new(&app, &live, &body).claim_substitutes(&json!({"ports": [port(80), port(81)]}));
    assert_eq!(added.patch(), None);
}

#[test]
fn a_removed_label_is_no_reason_to_claim_other_labels() {
    let live =
        live(json!({"managedFields": [updated_by("kubectl-label", json!({"f:labels": {"f:theirs": {}}}))]}));
    let (app, body) = (app(), json!({"labels": {"ours": "1"}}));
    let handover = Handover::new(&app, &live, &body).claim_substitutes(&json!({"labels": {"theirs": "1"}}));
    assert_eq!(handover.patch(), None);
}
