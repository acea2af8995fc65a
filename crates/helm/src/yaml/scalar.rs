//! Writing a string in the style that was chosen for it.

use moorline_manifest::go_yaml::{Quoting, escape, is_break, is_printable};

use super::{Style, Writer};

/// A line is folded at the first space past this column.
const WIDTH: usize = 80;

impl Writer<'_> {
    /// Plain, or in quotes.
    pub(super) fn flowing(&mut self, text: &str, quoting: Quoting, indent: usize, folds: bool) {
        let quote = match quoting {
            Quoting::Single => "'",
            Quoting::Double => "\"",
            _ if !folds || self.column + text.len() < WIDTH => return self.word(text),
            _ => "",
        };
        self.word(quote);
        // Go's library looks for a byte-order mark at the start, whichever character it is writing.
        let (escapes_all, mut previous) = (text.starts_with('\u{feff}'), ' ');
        for (index, character) in text.char_indices() {
            let rest = &text[index + character.len_utf8()..];
            let is_escaped = escapes_all
                || matches!(character, '"' | '\\' | '\t')
                || is_break(character)
                || !is_printable(character, self.style == Style::Pretty);
            let may_fold = folds && previous != ' ' && self.column > WIDTH && !rest.is_empty();
            match (quoting, character) {
                (Quoting::Double, _) if is_escaped => self.put(&escape(character)),
                (Quoting::Double, ' ') if may_fold => {
                    self.indent(indent);
                    self.put(if rest.starts_with(' ') { "\\" } else { "" });
                }
                (_, ' ') if may_fold && !rest.starts_with(' ') => self.indent(indent),
                _ if is_break(character) => self.end_line(character),
                _ => {
                    if self.column == 0 && is_break(previous) {
                        self.indent(indent);
                    }
                    self.put(if (quoting, character) == (Quoting::Single, '\'') {
                        "''"
                    } else {
                        &text[index..text.len() - rest.len()]
                    });
                }
            }
            previous = character;
        }
        self.put(quote);
    }

    pub(super) fn literal(&mut self, text: &str, indent: usize) {
        self.word("|");
        self.put(if text.starts_with(|c| c == ' ' || is_break(c)) { "2" } else { "" });
        self.put(match text.strip_suffix(is_break) {
            None => "-",
            Some(before) if before.is_empty() || before.ends_with(is_break) => "+",
            Some(_) => "",
        });
        self.end_line('\n');
        for line in text.split_inclusive(is_break) {
            let content = line.trim_end_matches(is_break);
            if !content.is_empty() {
                self.indent(indent);
                self.put(content);
            }
            line[content.len()..].chars().for_each(|line_break| self.end_line(line_break));
        }
    }
}
