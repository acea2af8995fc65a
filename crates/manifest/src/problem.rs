//! What is wrong with the input, and where.

use std::fmt;

use serde::Serialize;

use crate::{Origin, Remedy};

/// One thing to tell the author of the input. It never holds a Secret's value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{origin}: {message}")]
#[non_exhaustive]
pub struct Problem {
    /// Where to look.
    pub origin: Origin,
    /// What is wrong, and what to do about it.
    pub message: String,
    /// The setting with which the message ends, if one would help.
    #[serde(skip)]
    pub remedy: Option<Remedy>,
}

impl Problem {
    /// A problem at `origin`.
    pub fn new(mut origin: Origin, message: impl fmt::Display) -> Self {
        Self { message: origin.explain(message), origin, remedy: None }
    }

    /// Ends the message with a setting that would help.
    #[must_use]
    pub fn with_remedy(self, remedy: Remedy) -> Self {
        Self { message: format!("{}{remedy}", self.message), remedy: Some(remedy), ..self }
    }
}

/// Every reason why the input cannot be used, shown one a line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
pub struct Problems(pub Vec<Problem>);

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> = self.0.iter().map(Problem::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

/// What could be read, beside what could not, so that all errors can be shown together.
#[derive(Clone, Debug)]
#[must_use]
pub struct Findings<T> {
    /// What was read. It is incomplete if there is any error.
    pub items: Vec<T>,
    /// What makes the input unusable.
    pub errors: Vec<Problem>,
    /// What the user should hear of, although the input is usable.
    pub notices: Vec<Problem>,
}

impl<T> Findings<T> {
    /// Adds everything in `other`.
    pub fn append(&mut self, other: Self) {
        let items = self.absorb(other);
        self.items.extend(items);
    }

    /// Takes over the errors and notices of `other`, and returns its items.
    pub fn absorb<U>(&mut self, other: Findings<U>) -> Vec<U> {
        self.errors.extend(other.errors);
        self.notices.extend(other.notices);
        other.items
    }

    /// All the items, or all the errors. Notices are dropped.
    pub fn into_result(self) -> Result<Vec<T>, Problems> {
        if self.errors.is_empty() { Ok(self.items) } else { Err(Problems(self.errors)) }
    }
}

impl<T> Default for Findings<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T> From<Vec<T>> for Findings<T> {
    fn from(items: Vec<T>) -> Self {
        Self { items, errors: Vec::new(), notices: Vec::new() }
    }
}

impl<T> From<Problem> for Findings<T> {
    fn from(error: Problem) -> Self {
        Problems::from(error).into()
    }
}

impl<T> From<Problems> for Findings<T> {
    fn from(Problems(errors): Problems) -> Self {
        Self { errors, ..Self::default() }
    }
}

impl<T> FromIterator<Self> for Findings<T> {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let mut all = Self::default();
        parts.into_iter().for_each(|part| all.append(part));
        all
    }
}
