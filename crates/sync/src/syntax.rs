//! Values that are written alike in an annotation, a Waybill, a variable and a flag.

use moorline_manifest::GroupKind;

/// Text that does not have the form that its setting needs.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{text:?} is not {expected}")]
pub struct InvalidValue {
    text: String,
    expected: &'static str,
}

/// Reads a boolean as Go, and so kube-applier, spells it.
pub fn parse_bool(text: &str) -> Result<bool, InvalidValue> {
    match text {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Ok(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Ok(false),
        _ => Err(InvalidValue { text: text.to_owned(), expected: "\"true\" or \"false\"" }),
    }
}

/// Reads an entry of a prune list: `group/version/Kind`, where the core group is `core`. The version plays no part.
pub fn parse_kind(text: &str) -> Result<GroupKind, InvalidValue> {
    match text.trim().split('/').collect::<Vec<_>>()[..] {
        [group, version, kind] if ![group, version, kind].contains(&"") => {
            Ok(GroupKind::new(if group == "core" { "" } else { group }, kind))
        }
        _ => Err(InvalidValue {
            text: text.to_owned(),
            expected: "of the form group/version/Kind, such as core/v1/ConfigMap",
        }),
    }
}

/// Whether the text can be the name of a Secret or a ServiceAccount, and so is safe in a request's path.
pub(crate) fn is_name(text: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty() && label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    text.len() <= 253 && text.split('.').all(is_label)
}
