//! The lines on which the keys and list entries of a document stand.

use granit_parser::Event;

use super::{
    scalar,
    yaml::{Events, events},
};
use crate::pointer_token;

#[derive(Default)]
pub(crate) struct Outline {
    line: usize,
    fields: Vec<(String, Outline)>,
    items: Vec<Outline>,
}

impl Outline {
    /// The outline of the document in `text`, down to `depth`, and as far as it can be parsed.
    pub(crate) fn of(text: &str, depth: usize) -> Self {
        let mut events = events(text);
        let root = events.by_ref().map_while(Result::ok).find(|(event, _)| event.is_node());
        root.map_or_else(Self::default, |(event, span)| {
            Self::node(&event, span.start.line(), &mut events, depth)
        })
    }

    /// Recursion ends at the parser's own limits of nesting.
    fn node(start: &Event<'_>, line: usize, events: &mut Events<'_>, depth: usize) -> Self {
        let mut outline = Self { line, ..Self::default() };
        let is_map = matches!(start, Event::MappingStart { .. });
        if !is_map && !matches!(start, Event::SequenceStart { .. }) {
            return outline;
        }
        let mut key = None;
        while let Some((event, span)) =
            events.next().and_then(Result::ok).filter(|(event, _)| event.is_node())
        {
            let child = Self::node(&event, span.start.line(), events, depth.saturating_sub(1));
            match key.take() {
                _ if depth == 0 => {}
                Some((name, line)) => outline.fields.push((name, Self { line, ..child })),
                None if is_map => {
                    key = Some((event.scalar().map_or("", |(text, _)| text).to_owned(), child.line))
                }
                None => outline.items.push(child),
            }
        }
        outline
    }

    /// The line of the field at a JSON pointer and `true`, or the line of its nearest parent.
    pub(crate) fn line_of(&self, pointer: &str) -> (usize, bool) {
        let mut current = self;
        for token in pointer.split('/').skip(1) {
            match current.child(token) {
                Some(child) => current = child,
                None => return (current.line.max(1), false),
            }
        }
        (current.line.max(1), true)
    }

    fn child(&self, token: &str) -> Option<&Self> {
        let fields = || self.fields.iter().rev();
        let field = fields()
            .find(|(name, _)| pointer_token(name) == token)
            .or_else(|| fields().find(|(name, _)| scalar::key(name).is_ok_and(|name| name == token)));
        field.map(|(_, child)| child).or_else(|| self.items.get(token.parse::<usize>().ok()?))
    }
}
