//! Webhook configurations: `v1` has the same fields as `v1beta1`, but other defaults.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::{ConvertError, maps_in, set_default, take};

pub(super) fn to_v1(
    configuration: &mut Map<String, Value>,
    notices: &mut Vec<String>,
) -> Result<(), ConvertError> {
    let mut names = HashSet::new();
    for (index, webhook) in maps_in(configuration, "webhooks").enumerate() {
        let name = webhook.get("name").and_then(Value::as_str).unwrap_or_default().to_owned();
        set_default(webhook, "failurePolicy", "Ignore");
        set_default(webhook, "matchPolicy", "Exact");
        set_default(webhook, "timeoutSeconds", 30);
        set_default(webhook, "admissionReviewVersions", json!(["v1beta1"]));

        // `v1` has no way to say that a webhook must be spared dry runs.
        let side_effects = take(webhook, "sideEffects").filter(|old| old != "Unknown" && old != "Some");
        if side_effects.is_none() {
            notices.push(format!(
                "webhook {name} is given sideEffects: NoneOnDryRun, so dry runs will call it too"
            ));
        }
        webhook.insert("sideEffects".into(), side_effects.unwrap_or_else(|| "NoneOnDryRun".into()));

        if !names.insert(name) {
            let problem = "is the name of an earlier webhook; give each its own";
            return Err(ConvertError::invalid(format!("/webhooks/{index}/name"), problem));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn converted(webhooks: Value) -> Result<(Value, Vec<String>), ConvertError> {
        let (mut fields, mut notices) = (Map::from_iter([("webhooks".into(), webhooks)]), vec![]);
        to_v1(&mut fields, &mut notices)?;
        Ok((fields["webhooks"].clone(), notices))
    }

    #[test]
    fn the_old_defaults_are_spelt_out() {
        let (webhooks, notices) = converted(json!([{"name": "a.b.c"}])).unwrap();
        let expected = json!([{
            "name": "a.b.c", "failurePolicy": "Ignore", "matchPolicy": "Exact", "timeoutSeconds": 30,
            "admissionReviewVersions": ["v1beta1"], "sideEffects": "NoneOnDryRun",
        }]);
        assert_eq!(webhooks, expected);
        assert!(notices[0].contains("a.b.c"));
    }

    #[test]
    fn what_is_set_stays() {
        let webhooks = json!([{
            "name": "a.b.c", "failurePolicy": "Fail", "matchPolicy": "Equivalent", "timeoutSeconds": 3,
            "admissionReviewVersions": ["v1"], "sideEffects": "None",
        }]);
        assert_eq!(converted(webhooks.clone()), Ok((webhooks, vec![])));
    }

    #[test]
    fn names_must_differ() {
        let error = converted(json!([{"name": "a.b.c"}, {"name": "a.b.c"}])).unwrap_err();
        assert_eq!(error.pointer(), "/webhooks/1/name");
    }
}
