//! Generated text that knows where each of its lines came from.

use std::sync::Arc;

use bstr::ByteSlice;

use crate::{Place, syntax::Source};

/// What a template has written.
pub struct Output {
    source: Arc<Source>,
    text: Vec<u8>,
    pieces: Vec<Piece>,
    /// The line that is being written, counted from 1.
    line: u32,
    is_line_blank: bool,
}

/// A line belongs to the piece that wrote its first visible character.
struct Piece {
    /// The first line that may be this piece's.
    from_line: u32,
    /// The line on which its text began.
    start_line: u32,
    at: u32,
    /// What an action included on the way. None for text that was copied.
    included: Option<Box<[Output]>>,
}

impl Output {
    pub(super) fn new(source: &Arc<Source>) -> Self {
        Self {
            source: Arc::clone(source),
            text: Vec::new(),
            pieces: Vec::new(),
            line: 1,
            is_line_blank: true,
        }
    }

    /// Appends what the source makes at offset `at`. `may_trace` is asked before a record of that is kept.
    pub(super) fn push(
        &mut self,
        text: &[u8],
        at: u32,
        included: Option<Box<[Self]>>,
        may_trace: impl FnOnce() -> bool,
    ) {
        let newlines = memchr::memchr_iter(b'\n', text).count() as u32;
        let ends_blank = text.iter().rev().take_while(|byte| **byte != b'\n').all(u8::is_ascii_whitespace);
        if (newlines > 0 || self.is_line_blank && !ends_blank) && may_trace() {
            let from_line = self.line + u32::from(!self.is_line_blank);
            self.pieces.push(Piece { from_line, start_line: self.line, at, included });
        }
        self.is_line_blank = ends_blank && (newlines > 0 || self.is_line_blank);
        self.line += newlines;
        self.text.extend_from_slice(text);
    }

    /// The text.
    pub fn text(&self) -> &[u8] {
        &self.text
    }

    fn piece(&self, line: usize) -> Option<&Piece> {
        self.pieces.get(self.pieces.partition_point(|piece| piece.from_line as usize <= line).checked_sub(1)?)
    }

    /// The line of the template that made a line of the text. Both count from 1.
    pub fn place(&self, line: usize) -> Option<Place> {
        let piece = self.piece(line)?;
        let copied_lines = line.min(self.line as usize).saturating_sub(piece.start_line as usize);
        Some(self.source.place(piece.at).below(if piece.included.is_none() { copied_lines } else { 0 }))
    }

    /// That place, and then the one in each template through which the line was included, as far as that shows.
    pub fn trail(&self, line: usize) -> Vec<Place> {
        let steps = std::iter::successors(Some((self, line)), |(output, line)| output.included_line(*line));
        steps.filter_map(|(output, line)| output.place(line)).filter(Place::is_in_file).collect()
    }

    /// Functions indent and trim what was included, so the line is found again by what it says.
    fn included_line(&self, line: usize) -> Option<(&Self, usize)> {
        let piece = self.piece(line)?;
        let own_lines = self.lines().take(line).skip(piece.from_line as usize - 1);
        let wanted = self.lines().nth(line.checked_sub(1)?)?;
        let repeats = own_lines.filter(|text| *text == wanted).count();
        let candidates = piece.included.iter().flatten().flat_map(|output| {
            (1..).zip(output.lines()).filter(|(_, text)| *text == wanted).map(move |(line, _)| (output, line))
        });
        candidates.take(repeats).last()
    }

    fn lines(&self) -> impl Iterator<Item = &[u8]> {
        self.text.split_str("\n").map(<[u8]>::trim_ascii)
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        // Outputs nest as deeply as includes do.
        if !self.pieces.is_empty() {
            crate::meter::with_stack(|| self.pieces.clear());
        }
    }
}
