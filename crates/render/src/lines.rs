//! Generated text that knows which line of its source each of its lines comes from.

/// Text built piece by piece from a template.
#[derive(Default)]
pub(crate) struct Mapped {
    text: String,
    source_lines: Vec<usize>,
    next_line: usize,
}

impl Mapped {
    /// Appends text that stands in the source as it is, from `line` on.
    pub(crate) fn push_copied(&mut self, text: &str, line: usize) {
        self.next_line = line;
        for piece in text.split_inclusive('\n') {
            self.push_line(piece, self.next_line);
            self.next_line += usize::from(piece.ends_with('\n'));
        }
    }

    /// Appends text that an expression on `line` produced.
    pub(crate) fn push_generated(&mut self, text: &str, line: usize) {
        self.next_line = line;
        text.split_inclusive('\n').for_each(|piece| self.push_line(piece, line));
    }

    fn push_line(&mut self, piece: &str, line: usize) {
        if self.text.is_empty() || self.text.ends_with('\n') {
            self.source_lines.push(line);
        }
        self.text.push_str(piece);
    }

    /// The line of the source at which the last piece ended.
    pub(crate) fn next_line(&self) -> usize {
        self.next_line.max(1)
    }

    /// The line of the source that made `line` of the text. Both count from 1.
    pub(crate) fn source_line(&self, line: usize) -> usize {
        self.source_lines.get(line.saturating_sub(1)).copied().unwrap_or_else(|| self.next_line())
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn into_text(self) -> String {
        self.text
    }
}
