//! Which of the caller's values a failed action was using.

use bstr::ByteSlice;

use super::frame::{Frame, Slot};
use crate::{
    Value,
    syntax::{Pipeline, Term},
};

const MOST_VALUES: usize = 4;
/// Naming a value takes a search through all of them.
const MOST_SEARCHES: usize = 16;

impl Frame<'_> {
    /// The paths of the values that the pipeline names, also where it reaches them through a variable or the dot.
    pub(super) fn values_in(&self, pipeline: &Pipeline, dot: &Slot) -> Vec<String> {
        let terms = pipeline.commands.iter().flat_map(|it| std::iter::once(&it.head).chain(&it.arguments));
        let mut paths: Vec<_> =
            terms.take(MOST_SEARCHES).filter_map(|term| self.path(term, dot)).take(MOST_VALUES).collect();
        paths.dedup();
        paths
    }

    fn path(&self, term: &Term, dot: &Slot) -> Option<String> {
        let (start, fields) = match term {
            Term::Dot(fields) => (dot, fields),
            Term::Variable(name, fields) => {
                (&self.variables.iter().rev().find(|(known, _)| *known == self.source.get(*name))?.1, fields)
            }
            _ => return None,
        };
        let (mut map, mut rest) = (start.as_ref()?.as_map()?.clone(), self.source.get(*fields));
        // Only a map can be told from its equals, so the path is that of the last map, with the names that remain.
        while let Some((name, _)) = rest.get(1..).and_then(|names| names.split_once_str(".")) {
            let Some(Value::Map(inner)) = map.get(name) else { break };
            (map, rest) = (inner, rest.get(1 + name.len()..)?);
        }
        // In a template that came from a value, those names are a part of that value.
        let rest = if self.source.file.is_some() { rest } else { b"" };
        Some(format!("{}{}", self.run.host?.path_of(&map)?, rest.as_bstr()))
    }
}
