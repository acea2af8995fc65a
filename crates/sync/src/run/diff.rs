//! The engine's diffs, as the page shows them. They hold no Secret's value to begin with.

use std::{collections::HashMap, fmt::Write, sync::Arc, time::Duration};

use jiff::Timestamp;
use moorline_engine::{Diff, FieldChange, SavedPlan};
use serde_json::Value;
use similar::TextDiff;

use crate::status::{Action, Change, Commit, ObjectDiff, ObjectStatus, PlannedStep, shorten};

const LONGEST_DIFF: usize = 8 << 10;
/// For all of an app's diffs.
const ROOM: usize = 64 << 10;
/// Charged for each object on top of its text.
const HEADING: usize = 200;
const CONTEXT_LINES: usize = 2;
const PATIENCE: Duration = Duration::from_millis(20);

/// What a run changed, if anything. `earlier` is what this gave for the diffs that came before `fields`.
pub(super) fn change(
    earlier: &[ObjectDiff],
    fields: &[Arc<Diff>],
    objects: &[ObjectStatus],
    commit: &Arc<Commit>,
    dry_run: bool,
) -> Option<Change> {
    let fields: HashMap<_, _> = fields.iter().map(|diff| (&diff.object, diff)).collect();
    let earlier: HashMap<_, _> = earlier.iter().map(|shown| (&shown.id, &shown.diff)).collect();
    let (mut diffs, mut omitted, mut used) = (Vec::new(), 0, 0);
    for object in objects {
        let Some(action) = object.action.filter(|action| *action != Action::Unchanged) else { continue };
        if used >= ROOM {
            omitted += 1;
            continue;
        }
        let room = LONGEST_DIFF.min(ROOM - used);
        let diff = fields.get(&object.id).map(|diff| shorten(text(&diff.fields), room));
        let diff = diff.or_else(|| earlier.get(&object.id).map(ToString::to_string)).unwrap_or_default();
        used += HEADING + diff.len();
        diffs.push(ObjectDiff { id: object.id.clone(), action, diff });
    }
    (!diffs.is_empty()).then(|| Change {
        commit: Arc::clone(commit),
        time: Timestamp::now(),
        dry_run,
        diffs,
        omitted,
    })
}

/// Every step of a plan, with as many of their diffs as there is room for.
pub(crate) fn steps(plan: &SavedPlan, diffs: &[Arc<Diff>]) -> Vec<PlannedStep> {
    let (diffs, mut room): (HashMap<_, _>, _) =
        (diffs.iter().map(|diff| (&diff.object, diff)).collect(), ROOM);
    let step = |(id, verb): (&moorline_engine::ObjectId, &str)| {
        let diff =
            diffs.get(id).map(|diff| shorten(text(&diff.fields), LONGEST_DIFF.min(room))).unwrap_or_default();
        room = room.saturating_sub(diff.len());
        PlannedStep { id: id.clone(), verb: verb.to_owned(), diff }
    };
    plan.steps().map(step).collect()
}

pub(crate) fn text(fields: &[FieldChange]) -> String {
    let mut text = String::new();
    for field in fields {
        let _ = match (field.drift, &field.by) {
            _ if field.path.is_empty() => Ok(()),
            (true, Some(manager)) => writeln!(text, "@ {} (changed in the cluster by {manager})", field.path),
            (true, None) => writeln!(text, "@ {} (changed in the cluster)", field.path),
            (false, _) => writeln!(text, "@ {}", field.path),
        };
        text += &lines(field.before.as_ref(), field.after.as_ref());
    }
    text
}

/// Of a long value, such as a file in a ConfigMap, only the lines around each change.
fn lines(before: Option<&Value>, after: Option<&Value>) -> String {
    let [before, after] = [before, after].map(|value| match value {
        Some(Value::String(plain)) if !plain.is_empty() => plain.clone(),
        Some(value) => moorline_manifest::to_yaml(value),
        None => String::new(),
    });
    let ends_differ =
        !before.is_empty() && !after.is_empty() && before.ends_with('\n') != after.ends_with('\n');
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(&before, &after);
    let hunks = diff.grouped_ops(CONTEXT_LINES).into_iter().map(|hunk| {
        let changes = hunk.iter().flat_map(|operation| diff.iter_changes(operation));
        changes
            .map(|change| {
                let remark =
                    if ends_differ && change.missing_newline() { " (no newline at the end)" } else { "" };
                format!("{} {}{remark}\n", change.tag(), change.value().trim_end_matches('\n'))
            })
            .collect()
    });
    match hunks.collect::<Vec<String>>().join("  …\n") {
        // A Secret's old and new values are hidden behind the same word.
        same if same.is_empty() => format!("- {}\n+ {}\n", before.trim_end(), after.trim_end()),
        different => different,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_shown_by_the_lines_that_differ() {
        let cases = [
            (Some(json!(1)), Some(json!(2)), "- 1\n+ 2\n"),
            (Some(json!("a\n")), Some(json!("a")), "- a\n+ a (no newline at the end)\n"),
            (None, Some(json!({"a": [true]})), "+ a:\n+ - true\n"),
            (Some(json!("(hidden)")), Some(json!("(hidden)")), "- (hidden)\n+ (hidden)\n"),
            (Some(json!("1\n2\n3\n4\n5\n")), Some(json!("1\n2\n3\n4\nfive\n")), "  3\n  4\n- 5\n+ five\n"),
        ];
        for (before, after, expected) in cases {
            assert_eq!(lines(before.as_ref(), after.as_ref()), expected);
        }
    }
}
