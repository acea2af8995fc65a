//! Spellings that the YAML specification allows, and Go's library does not.
//!
//! In a manifest it does no harm to take them. A chart that reads YAML goes another way when that fails.

use granit_parser::{Event, ScalarStyle, StructureStyle};

use super::{mend::without_tabs_in_brackets, yaml::events};

/// The line of the first such spelling in the first document.
pub(super) fn refused_line(text: &str) -> Option<usize> {
    if !text.contains(['\t', '?']) && !text.contains("\\/") {
        return None;
    }
    let mut in_brackets = Vec::new();
    // The parser would stop at such a tab. All stays in its place without it.
    let mended = text.contains('\t').then(|| without_tabs_in_brackets(text)).flatten();
    let first = events(mended.as_deref().unwrap_or(text))
        .map_while(Result::ok)
        .take_while(|(event, _)| !matches!(event, Event::DocumentEnd { .. }));
    for (event, span) in first {
        let (start, end) = (span.start.byte_offset()?, span.end.byte_offset()?);
        let is_refused = match event {
            Event::SequenceStart { style, .. } | Event::MappingStart { style, .. } => {
                in_brackets.push(matches!(style, StructureStyle::Flow));
                false
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => in_brackets.pop().is_none(),
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. } if start < end => {
                let after = text.get(end..)?;
                let gap = after.strip_suffix(after.trim_start())?;
                // A document that is all in brackets, as JSON is, has no indentation for a tab to break.
                in_brackets.last() == Some(&true) && value.contains('?')
                    || in_brackets.first() != Some(&true) && gap.contains("\n\t")
            }
            Event::Scalar { style: ScalarStyle::DoubleQuoted { .. }, .. } => {
                text.get(start..end)?.split(r"\\").any(|part| part.contains(r"\/"))
            }
            Event::Scalar {
                value, style: ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. }, ..
            } => {
                let header = text.get(..start)?.trim_end().trim_end_matches(['+', '-']);
                value.trim_start_matches('\n').starts_with('\t') && header.ends_with(['|', '>'])
            }
            _ => false,
        };
        if is_refused {
            return Some(span.start.line());
        }
    }
    None
}
