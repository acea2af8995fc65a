//! Why a template cannot be parsed or run.

use std::fmt;

use bstr::ByteSlice;

use crate::Place;

/// For the values in use, each of which goes through all values. An error can pass thousands of pipelines.
const MOST_SEARCHES: u8 = 12;

/// The outcome of anything that a template does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of trouble an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Go would fail too.
    Invalid,
    /// The template itself failed, in its own words. Only this kind of message can hold a value.
    Raised,
    /// Go might succeed, but its result is not known.
    Unsupported,
    /// The template passed a limit, or was stopped.
    Limit,
}

/// A failure, and the templates that led to it.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    name: Option<Vec<u8>>,
    is_located: bool,
    places: Vec<Place>,
    values: Vec<String>,
    searches: u8,
}

impl Error {
    /// An error whose message quotes no value, unless it is [`ErrorKind::Raised`].
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let (message, places, values) = (message.into(), Vec::new(), Vec::new());
        Self(Box::new(Details { kind, message, name: None, is_located: false, places, values, searches: 0 }))
    }

    /// An error that Go would have too.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// Says that `what` is not implemented.
    pub fn unsupported(what: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unsupported, format!("{what} is not implemented"))
    }

    /// Ends the message with a name, but only if its line spells it out. Otherwise it came from a value.
    pub(crate) fn about(mut self, name: &[u8]) -> Self {
        self.0.name = Some(name.to_vec());
        self
    }

    /// Says which function failed, unless the fault is in a template that the function ran.
    pub(crate) fn in_function(mut self, name: &[u8]) -> Self {
        if !self.0.is_located && self.0.kind != ErrorKind::Raised {
            self.0.message = format!("{}: {}", name.as_bstr(), self.0.message);
        }
        self
    }

    /// Adds the next place on the way out.
    pub(crate) fn at(mut self, place: Place) -> Self {
        if let Some(name) = self.0.name.take().filter(|name| place.spells(name)) {
            self.0.message = format!("{} {:?}", self.0.message, name.as_bstr());
        }
        self.0.is_located = true;
        self.0.places.extend(place.is_in_file().then_some(place));
        self
    }

    /// Names the values that were in use, unless that is known from further in.
    pub(crate) fn using(mut self, values: impl FnOnce() -> Vec<String>) -> Self {
        if self.0.values.is_empty() && self.0.kind != ErrorKind::Limit && self.0.searches < MOST_SEARCHES {
            self.0.searches += 1;
            self.0.values = values();
        }
        self
    }

    /// What kind of trouble this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What went wrong, with no place.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Where it went wrong, and then each place that included the one before.
    pub fn places(&self) -> &[Place] {
        &self.0.places
    }

    /// The paths of the values that the failed action used, as [`Host::path_of`](crate::Host::path_of) has them.
    pub fn values(&self) -> &[String] {
        &self.0.values
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.places().first() {
            Some(place) => write!(f, "{place}: {}", self.message()),
            None => f.write_str(self.message()),
        }
    }
}

impl std::error::Error for Error {}
