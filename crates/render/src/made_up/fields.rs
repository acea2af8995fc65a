//! Finding the made-up fields of an object, and the live field that each of them stands for.

use std::cmp::Reverse;

use moorline_manifest::{Meta, pointer_token};
use moorline_plan::MADE_FROM;
use serde_json::Value;

use super::frame::common;

/// Longer lists are paired by place.
const MOST_PAIRS: usize = 250_000;

/// A field in which two renders with stand-ins differ.
pub(super) struct Difference<'a> {
    pub(super) pointer: String,
    pub(super) stand_ins: [&'a Value; 2],
    /// The live field, and its pointer, which is another if a list was reordered.
    pub(super) live: Option<(&'a Value, String)>,
}

impl<'a> Difference<'a> {
    pub(super) fn all(stand_ins: [&'a Value; 2], live: Option<&'a Value>) -> Vec<Self> {
        let mut found = Vec::new();
        Self { pointer: String::new(), stand_ins, live: live.map(|live| (live, String::new())) }
            .narrow(&mut found);
        found
    }

    fn narrow(self, found: &mut Vec<Self>) {
        let below = |step: &str, stand_ins, live: Option<(&'a Value, &str)>| Self {
            pointer: format!("{}/{step}", self.pointer),
            stand_ins,
            live: live
                .zip(self.live.as_ref())
                .map(|((value, step), (_, above))| (value, format!("{above}/{step}"))),
        };
        let live = self.live.as_ref().map(|(live, _)| *live);
        match self.stand_ins {
            [one, other] if one == other => {}
            [Value::Object(ours), Value::Object(theirs)] => {
                for (key, one, other) in
                    ours.iter().filter_map(|(key, one)| Some((key, one, theirs.get(key)?)))
                {
                    let step = pointer_token(key);
                    below(&step, [one, other], live.and_then(|live| live.get(key)).zip(Some(&*step)))
                        .narrow(found);
                }
            }
            [Value::Array(ours), Value::Array(theirs)] if ours.len() == theirs.len() => {
                let items: Vec<_> = ours.iter().zip(theirs).map(|(one, other)| [one, other]).collect();
                let live = live.and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
                for (index, paired) in pair(&items, live).into_iter().enumerate() {
                    let step = paired.unwrap_or_default().to_string();
                    below(&index.to_string(), items[index], paired.map(|at| (&live[at], &*step)))
                        .narrow(found);
                }
            }
            _ => found.push(self),
        }
    }
}

/// For each item, the place of the live one that is most like it.
fn pair(items: &[[&Value; 2]], live: &[Value]) -> Vec<Option<usize>> {
    if items.len().saturating_mul(live.len()) > MOST_PAIRS {
        return (0..items.len()).map(|at| (at < live.len()).then_some(at)).collect();
    }
    let pairs = (0..items.len()).flat_map(|item| (0..live.len()).map(move |at| (item, at)));
    let mut rated: Vec<_> =
        pairs.filter_map(|(item, at)| Some((likeness(items[item], &live[at])?, item, at))).collect();
    rated.sort_by_key(|&(likeness, item, at)| (Reverse(likeness), item.abs_diff(at)));
    let (mut paired, mut is_taken) = (vec![None; items.len()], vec![false; live.len()]);
    for (_, item, at) in rated {
        if paired[item].is_none() && !std::mem::replace(&mut is_taken[at], true) {
            paired[item] = Some(at);
        }
    }
    paired
}

/// How much of what is not made up the live value has too. Nothing if it is plainly another item.
fn likeness([one, other]: [&Value; 2], live: &Value) -> Option<usize> {
    /// More than the bytes around a span can count for.
    const EQUAL: usize = 1 << 16;
    match (one, other, live) {
        (Value::Object(fields), _, Value::Object(_)) => {
            let is_renamed =
                one["name"] == other["name"] && !one["name"].is_null() && one["name"] != live["name"];
            let of_fields =
                fields.iter().filter_map(|(key, field)| likeness([field, &other[key]], &live[key]));
            (!is_renamed).then(|| of_fields.sum())
        }
        (Value::Array(ours), Value::Array(theirs), Value::Array(live)) => Some(
            ours.iter()
                .zip(theirs)
                .zip(live)
                .filter_map(|((one, other), live)| likeness([one, other], live))
                .sum(),
        ),
        _ if one == other => (one == live).then_some(EQUAL),
        (Value::String(one), Value::String(other), Value::String(live)) => {
            let start = common(one.bytes(), other.bytes()).min(common(one.bytes(), live.bytes()));
            let end = common(one.bytes().rev(), other.bytes().rev())
                .min(common(one.bytes().rev(), live.bytes().rev()));
            Some((start + end).min(EQUAL - 1))
        }
        _ => Some(0),
    }
}

/// The entries of an object's annotation: the pointer of each made-up field, with the digests of what went into it.
pub(super) fn made_from(object: &Value) -> impl Iterator<Item = (&str, &str)> {
    object.annotation(MADE_FROM).unwrap_or_default().split(',').filter_map(|entry| entry.rsplit_once('='))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_item_is_paired_with_its_own_counterpart_wherever_that_is() {
        for (template, live, expected) in [
            (
                json!([{"name": "b", "v": "%"}, {"name": "a", "v": "%"}]),
                json!([{"name": "a", "v": "A"}, {"name": "b", "v": "B"}]),
                json!(["B", "A"]),
            ),
            (json!([{"name": "new", "v": "%"}]), json!([{"name": "old", "v": "A"}]), json!([null])),
            (
                json!([{"user": "b", "v": "%"}, {"user": "a", "v": "%"}]),
                json!([{"user": "a", "v": "A"}]),
                json!([null, "A"]),
            ),
            (
                json!(["--key=%", "-v", "--token=%"]),
                json!(["--token=T", "--key=K", "-v"]),
                json!(["--key=K", "--token=T"]),
            ),
            (json!(["%", "fixed"]), json!(["fixed"]), json!([null])),
        ] {
            let stand_ins = ["x", "y"]
                .map(|text| serde_json::from_str::<Value>(&template.to_string().replace('%', text)).unwrap());
            let found = Difference::all([&stand_ins[0], &stand_ins[1]], Some(&live));
            assert_eq!(
                Value::from_iter(found.iter().map(|field| json!(field.live.as_ref().map(|it| it.0)))),
                expected
            );
        }
    }
}
