//! The values of YAML and JSON files, in the order in which they are written.

use std::ops::Range;

use granit_parser::{Event, Options, Parser, ScalarStyle, StructureStyle};
use moorline_manifest::go_yaml::Scalar;

use super::{Leaf, Part, TOOL, cipher::MARK, spell::Slot};
use crate::Error;

/// The operator of this kind decrypts in the cluster.
const FOR_OPERATOR: &str = "SopsSecret";

/// A map or a list that is being read.
enum Level {
    Map { key: Option<String>, column: usize },
    List { index: usize },
}

/// The format, and the parts that SOPS has written.
pub(super) fn parts(name: &str, text: &str) -> Result<(&'static str, Vec<Part>), Error> {
    let documents = documents(text);
    // A generator would copy such a file without reading it.
    let has_block = text.contains("\nsops:") || text.starts_with('{') && text.contains(r#""sops""#);
    if documents.is_none() && has_block && !text.contains(FOR_OPERATOR) {
        return Err(Error::Damaged { tool: TOOL, fault: "it is no valid YAML or JSON", line: None });
    }
    let mut parts: Vec<Part> = Vec::new();
    let mac = |part: &Part| part.metadata.iter().find(|(key, _)| key == "mac").map(|(_, mac)| mac.clone());
    for document in documents.unwrap_or_default() {
        let is_for_operator =
            document.leaves.iter().any(|leaf| leaf.path == "kind:" && leaf.text == FOR_OPERATOR);
        match parts.last_mut() {
            _ if mac(&document).is_none() || is_for_operator => {}
            Some(last) if mac(last) == mac(&document) => {
                last.leaves.extend(document.leaves);
                last.blocks.extend(document.blocks);
            }
            _ => parts.push(document),
        }
    }
    let has_only_data = matches!(&*parts, [part] if matches!(&*part.leaves, [leaf] if leaf.path == "data:"));
    let format = match text.trim_start().starts_with('{') {
        true if has_only_data && !name.ends_with(".json") => "binary",
        true => "json",
        false => "yaml",
    };
    Ok((format, parts))
}

fn documents(text: &str) -> Option<Vec<Part>> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    let mut scan = Scan { text, ..Scan::default() };
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.ok()?;
        let place = span.start.byte_offset()?..span.end.byte_offset()?;
        match event {
            Event::MappingStart { style, .. } => scan.open(Level::Map { key: None, column: 0 }, style),
            Event::SequenceStart { style, .. } => scan.open(Level::List { index: 0 }, style),
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => scan.close(place.end)?,
            Event::Scalar { value, style, .. } => {
                scan.scalar(&value, matches!(style, ScalarStyle::Plain { .. }), place)?
            }
            Event::Alias { .. } => scan.advance()?,
            Event::DocumentEnd { .. } => scan.documents.push(std::mem::take(&mut scan.part)),
            _ => {}
        }
    }
    Some(scan.documents)
}

#[derive(Default)]
struct Scan<'a> {
    text: &'a str,
    documents: Vec<Part>,
    part: Part,
    /// Each with whether it is in brackets.
    levels: Vec<(Level, bool)>,
    /// Where the last key of the top level starts, and where the last scalar or bracket ends.
    top_key: usize,
    end: usize,
}

impl Scan<'_> {
    fn open(&mut self, level: Level, style: StructureStyle) {
        self.levels.push((level, matches!(style, StructureStyle::Flow)));
    }

    fn close(&mut self, end: usize) -> Option<()> {
        if self.levels.pop()?.1 {
            self.end = end;
        }
        self.advance()
    }

    fn is_in_metadata(&self) -> bool {
        matches!(self.levels.first(), Some((Level::Map { key: Some(key), .. }, _)) if key == "sops")
    }

    /// Goes past a value that has ended.
    fn advance(&mut self) -> Option<()> {
        if self.levels.len() == 1 && self.is_in_metadata() {
            self.part.blocks.push(self.block(self.levels[0].1)?);
        }
        match self.levels.last_mut() {
            Some((Level::Map { key, .. }, _)) => *key = None,
            Some((Level::List { index }, _)) => *index += 1,
            None => {}
        }
        Some(())
    }

    /// The metadata that has just ended: its lines, or in brackets all that goes with one comma.
    fn block(&self, is_in_brackets: bool) -> Option<Range<usize>> {
        let (before, end) = (self.text.get(..self.top_key)?, self.text.get(..self.end)?.trim_end().len());
        let after = |mark| self.text[end..].find(mark).map(|distance| end + distance + 1);
        Some(match before.trim_end().strip_suffix(',') {
            _ if !is_in_brackets => line_start(before)..after('\n').unwrap_or(self.text.len()),
            Some(earlier) => earlier.len()..end,
            None => self.top_key..after(',').unwrap_or(end),
        })
    }

    fn scalar(&mut self, value: &str, is_plain: bool, place: Range<usize>) -> Option<()> {
        let (before, depth) = (self.text.get(..place.start)?, self.levels.len());
        let gap = std::mem::replace(&mut self.end, place.end)..place.start;
        let is_in_metadata = self.is_in_metadata();
        if let Some((Level::Map { key: key @ None, column }, is_in_brackets)) = self.levels.last_mut() {
            // One long line of JSON would be searched again for each key.
            (*key, *column) =
                (Some(value.to_owned()), if *is_in_brackets { 0 } else { before.len() - line_start(before) });
            self.top_key = if depth == 1 { place.start } else { self.top_key };
            self.comments(gap);
            return Some(());
        }
        if is_in_metadata {
            self.part.metadata.push((self.flattened(), value.to_owned()));
            return self.advance();
        }
        self.comments(gap);
        let slot = match self.levels.last() {
            Some((_, true)) | None => Slot::Json,
            Some((Level::Map { column, .. }, _)) => Slot::Field { column: *column },
            Some((Level::List { .. }, _)) => {
                Slot::Item { dash: before.rfind('-')?, column: before.len() - line_start(before) }
            }
        };
        let text = match Scalar::of(value) {
            _ if !is_plain => value.to_owned(),
            Scalar::Null => return self.advance(),
            Scalar::Bool(truth) => if truth { "True" } else { "False" }.to_owned(),
            Scalar::Float(f64::INFINITY) => "+Inf".to_owned(),
            Scalar::Float(f64::NEG_INFINITY) => "-Inf".to_owned(),
            Scalar::Float(number) => number.to_string(),
            _ => value.to_owned(),
        };
        self.part.leaves.push(Leaf { place, path: self.path(), text, slot });
        self.advance()
    }

    /// Notes the encrypted comments between two scalars. One may belong to the map of either.
    fn comments(&mut self, gap: Range<usize>) {
        let earlier = self.part.leaves.last().map(|leaf| leaf.path.as_str());
        let between = self.text.get(gap.clone()).unwrap_or_default();
        let mut found = Vec::new();
        for (start, _) in between.match_indices(MARK).filter(|(start, _)| between[..*start].ends_with('#')) {
            let text = between[start..].lines().next().unwrap_or_default().trim_end();
            let before = &self.text[..gap.start + start - 1];
            let line = &before[line_start(before)..];
            let slot = match line.trim_start().len() {
                0 => Slot::LineComment,
                length => Slot::EndComment {
                    line: line_start(before),
                    indent: line.len() - length,
                    from: before.trim_end().len(),
                },
            };
            for path in earlier.map(str::to_owned).into_iter().chain([self.path()]) {
                let place = gap.start + start..gap.start + start + text.len();
                found.push(Leaf { place, path, text: text.to_owned(), slot });
            }
        }
        self.part.leaves.extend(found);
    }

    fn path(&self) -> String {
        let key = |(level, _): &'_ (Level, bool)| match level {
            Level::Map { key: Some(key), .. } => format!("{key}:"),
            _ => String::new(),
        };
        self.levels.iter().map(key).collect()
    }

    fn flattened(&self) -> String {
        let step = |(level, _): &(Level, bool)| match level {
            Level::Map { key, .. } => format!("__map_{}", key.as_deref().unwrap_or_default()),
            Level::List { index } => format!("__list_{index}"),
        };
        self.levels.iter().skip(1).map(step).collect::<String>().replacen("__map_", "", 1)
    }
}

fn line_start(before: &str) -> usize {
    before.rfind('\n').map_or(0, |end| end + 1)
}
