//! Spellings that kubectl accepts although the YAML specification, and so our parser, does not.

use granit_parser::{ErrorKind, Event, ScanError, StructureStyle};

use super::{budget::Budget, yaml::events};

/// Each takes another pass over the document.
const MAX_MENDS: usize = 200;

/// One document with the spellings put right, on the same lines, that Go's YAML libraries accept and
/// the specification does not. Nothing if it has none.
pub fn mend_yaml(text: &str) -> Option<String> {
    mend(text, &Budget::total())
}

/// The text with each such spelling put right, on the same lines. Nothing if it has none.
pub(super) fn mend(text: &str, budget: &Budget) -> Option<String> {
    let mut mended = None;
    for _ in 0..MAX_MENDS {
        let current = mended.as_deref().unwrap_or(text);
        let error = events(current).find_map(Result::err);
        let Some(next) = error.and_then(|error| mend_one(current, &error)) else { break };
        budget.spend(next.len()).ok()?;
        mended = Some(next);
    }
    mended
}

fn mend_one(text: &str, error: &ScanError) -> Option<String> {
    let (before, rest) = text.split_at_checked(error.marker().byte_offset()?)?;
    let rest = match error.kind() {
        // As in `[kubectl, apply, -f, -]`.
        ErrorKind::PlainScalarStartsWithDashFlowIndicator => format!("'-'{}", rest.strip_prefix('-')?),
        ErrorKind::CommentNotSeparated if rest.starts_with('#') => format!(" {rest}"),
        ErrorKind::UnknownQuotedScalarEscape => without_escaped_apostrophes(rest.strip_prefix('"')?)?,
        // As in a `|` on the line after its key, and no further in.
        _ if rest.starts_with(['|', '>']) && before.trim_end_matches(' ').ends_with('\n') => {
            before.trim_end().ends_with([':', '-']).then(|| format!(" {rest}"))?
        }
        ErrorKind::TabInBlockIndentation | ErrorKind::TabInIndentation | ErrorKind::TabInPlainScalar => {
            return without_tabs_in_brackets(text);
        }
        _ => return None,
    };
    Some(before.to_owned() + &rest)
}

/// Within brackets indentation means nothing, so Go lets it be tabs, as it is in pasted JSON.
pub(super) fn without_tabs_in_brackets(text: &str) -> Option<String> {
    let untabbed = |line: &str| {
        let content = line.trim_start_matches([' ', '\t']);
        " ".repeat(line.len() - content.len()) + content
    };
    let all: String = text.split_inclusive('\n').map(untabbed).collect();
    let (mut mended, mut open) = (text.to_owned(), Vec::new());
    for (event, span) in events(&all).map_while(Result::ok) {
        match event {
            Event::SequenceStart { style, .. } | Event::MappingStart { style, .. } => {
                open.push(span.start.byte_offset().filter(|_| matches!(style, StructureStyle::Flow)));
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                if let Some(start) = open.pop()?.filter(|_| open.last().is_none_or(Option::is_none)) {
                    let within = start..span.end.byte_offset()?;
                    mended.replace_range(within.clone(), all.get(within)?);
                }
            }
            _ => {}
        }
    }
    (mended != text).then_some(mended)
}

/// `rest` follows the opening quote of a string, which the result starts with.
fn without_escaped_apostrophes(rest: &str) -> Option<String> {
    let (mut mended, mut characters) = (String::from('"'), rest.chars());
    let mut found = false;
    loop {
        match characters.next()? {
            '"' => return found.then(|| mended + "\"" + characters.as_str()),
            '\\' => match characters.next()? {
                '\'' => {
                    found = true;
                    mended.push('\'');
                }
                escaped => mended.extend(['\\', escaped]),
            },
            other => mended.push(other),
        }
    }
}
