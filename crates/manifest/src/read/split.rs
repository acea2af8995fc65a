//! Cutting a stream into documents before parsing, so that each is read, and fails, by itself.

use std::sync::Arc;

use serde::de::IgnoredAny;

use super::MAX_DOCUMENTS;
use crate::{
    Problem,
    locator::{Excerpt, Source},
};

/// Cuts at each `---` line, as kubectl does. Like [`json`], it stops once there are too many.
pub(super) fn yaml(source: &Arc<Source>) -> Vec<Arc<Excerpt>> {
    let mut excerpts = Vec::new();
    let (mut start, mut lines_before, mut offset) = (0, 0, 0);
    let (mut has_content, mut has_directive) = (false, false);
    for (index, line) in source.text.split_inclusive('\n').enumerate() {
        if excerpts.len() > MAX_DOCUMENTS {
            break;
        }
        // Files that were joined with `cat` keep their byte-order marks.
        let bare = line.trim_start_matches('\u{feff}');
        match bare
            .strip_prefix("---")
            .filter(|rest| rest.chars().next().is_none_or(|c| " \t\r\n#".contains(c)))
        {
            // A directive belongs to the document after it.
            Some(_) if has_directive && !has_content => has_content = true,
            Some(rest) => {
                if has_content {
                    excerpts.push(Excerpt::new(source, start..offset, lines_before));
                }
                (has_content, has_directive) = (is_content(rest), false);
                let kept = if has_content { bare } else { rest.trim_start_matches([' ', '\t']) };
                (start, lines_before) = (offset + line.len() - kept.len(), index);
            }
            None if has_content => {}
            None if bare.starts_with('%') => has_directive = true,
            None => has_content = is_content(bare),
        }
        offset += line.len();
    }
    if has_content || has_directive {
        excerpts.push(Excerpt::new(source, start..offset, lines_before));
    }
    excerpts
}

fn is_content(line: &str) -> bool {
    let line = line.trim_ascii();
    // A lone carriage return ends a comment too.
    !line.is_empty() && (!line.starts_with('#') || line.contains('\r'))
}

/// Cuts after each JSON value, if the text opens with a brace.
pub(super) fn json(source: &Arc<Source>) -> Option<Result<Vec<Arc<Excerpt>>, Problem>> {
    let text = source.text.as_str();
    if !text.trim_ascii_start().starts_with('{') {
        return None;
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let mut excerpts = Vec::new();
    let (mut offset, mut lines) = (0, 0);
    while let Some(value) = values.next().filter(|_| excerpts.len() <= MAX_DOCUMENTS) {
        if let Err(error) = value {
            return Some(Err(Problem::new(
                source.origin_at(error.line()),
                format_args!("invalid JSON: {error}"),
            )));
        }
        let end = values.byte_offset();
        let padded = text.get(offset..end)?;
        let value = padded.trim_ascii_start();
        lines += padded.matches('\n').count();
        excerpts.push(Excerpt::new(source, end - value.len()..end, lines - value.matches('\n').count()));
        offset = end;
    }
    Some(Ok(excerpts))
}
