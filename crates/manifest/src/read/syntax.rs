//! Putting a syntax error into words that name its cause, and quote nothing: the text may be a password.

use granit_parser::{ErrorKind, ScanError};

const TAB: &str = "the line is indented with a tab; use spaces";

/// The line of `text` to look at, and what is wrong there.
pub fn explain_error(text: &str, error: &ScanError) -> (usize, String) {
    let line = error.marker().line();
    let numbered = || (1..).zip(text.lines());
    // The parser often stumbles only on the line after the one at fault.
    let near = numbered().take(line).skip(line.saturating_sub(3));
    let stray = near.filter_map(|(number, text)| Some((number, stray_text(text)?))).last();
    let parsers_own = error.info();
    let (line, cause) = stray.unwrap_or_else(|| match error.kind() {
        ErrorKind::TabInPlainScalar => {
            let tab = numbered().skip(line).find(|(_, text)| text.trim_start_matches(' ').starts_with('\t'));
            (tab.map_or(line, |(number, _)| number), TAB)
        }
        ErrorKind::TabInBlockIndentation | ErrorKind::TabInIndentation => (line, TAB),
        ErrorKind::UnexpectedCharacter { .. } => {
            (line, "a character that cannot stand here; put the value in quotes")
        }
        ErrorKind::UnknownAnchor => {
            (line, "an alias has no anchor in this document; put a value that starts with * in quotes")
        }
        _ => (line, &parsers_own),
    });
    (line, format!("invalid YAML: {cause}"))
}

/// What gets into a file by pasting or merging.
fn stray_text(line: &str) -> Option<&'static str> {
    let starts = |marks: &[&str]| marks.iter().any(|mark| line.starts_with(mark));
    if starts(&["```"]) {
        Some("the line is a Markdown fence; remove it")
    } else if starts(&["<<<<<<<", "=======", ">>>>>>>"]) {
        Some("the line marks a merge conflict; resolve it")
    } else if starts(&["//"]) {
        Some("a comment starts with #, and JSON has none")
    } else if line.contains(":\u{a0}") || line.trim_start_matches([' ', '-']).starts_with('\u{a0}') {
        Some("the line has a no-break space (U+00A0); type a plain one")
    } else {
        None
    }
}
