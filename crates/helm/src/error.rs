//! Why a chart gives no objects.

use std::fmt::Display;

use moorline_gotemplate::{self as gotemplate, Place};
use moorline_manifest::{Origin, Problem, Problems};

/// So many places of a chain of includes are named, from the innermost on, and then its start.
const MOST_PLACES: usize = 6;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of trouble an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Helm would fail too, or a limit was passed.
    Invalid,
    /// The chart failed in its own words, which may hold a value. No other message does.
    Raised,
    /// Helm might succeed, but its result is not known.
    Unsupported,
}

/// A failure to load or render a chart.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{problems}")]
#[non_exhaustive]
pub struct Error {
    /// What kind of trouble it is.
    pub kind: ErrorKind,
    /// What is wrong, and where.
    pub problems: Problems,
}

impl Error {
    pub(crate) fn invalid(origin: &Origin, message: impl Display) -> Self {
        Problem::new(origin.clone(), message).into()
    }

    pub(crate) fn unsupported(origin: &Origin, what: impl Display) -> Self {
        Self {
            kind: ErrorKind::Unsupported,
            ..Self::invalid(origin, format_args!("{what} is not implemented"))
        }
    }

    /// Helm's reader takes a few spellings that are not YAML, so it may be able to read what ours cannot.
    pub(crate) fn unreadable(problems: Vec<Problem>) -> Self {
        let is_syntax = problems.iter().all(|problem| problem.message.starts_with("invalid YAML"));
        Self {
            kind: if is_syntax { ErrorKind::Unsupported } else { ErrorKind::Invalid },
            problems: Problems(problems),
        }
    }

    /// `chart` is blamed for an error that has no place of its own.
    pub(crate) fn of_template(error: &gotemplate::Error, chart: &Origin) -> Self {
        let kind = match error.kind() {
            gotemplate::ErrorKind::Raised => ErrorKind::Raised,
            gotemplate::ErrorKind::Unsupported => ErrorKind::Unsupported,
            _ => ErrorKind::Invalid,
        };
        let (first, callers) = error.places().split_first().unzip();
        let origin =
            first.map_or_else(|| chart.clone(), |place| Origin::new(place.file()).at_line(place.line()));
        let trail =
            trail(error.values(), "included from", callers.unwrap_or_default(), error.places().last());
        Self { kind, ..Self::invalid(&origin.with_trail(trail), error.message().trim()) }
    }
}

/// The values that had a part in a fault, and the other templates, named from the chart of the `outermost` one.
pub(crate) fn trail(values: &[String], lead: &str, places: &[Place], outermost: Option<&Place>) -> String {
    let chart =
        outermost.and_then(|place| place.file().rsplit_once("templates/")).map_or("", |(chart, _)| chart);
    let short = |place: &Place| {
        format!("{}:{}", place.file().strip_prefix(chart).unwrap_or(place.file()), place.line())
    };
    let mut places: Vec<_> = places.iter().map(short).collect();
    places.dedup();
    if places.len() > MOST_PLACES + 1 {
        places.splice(MOST_PLACES..places.len() - 1, ["…".to_owned()]);
    }
    let values = (!values.is_empty()).then(|| format!("with {}", values.join(", ")));
    let places = (!places.is_empty()).then(|| format!("{lead} {}", places.join(", ")));
    Vec::from_iter(values.into_iter().chain(places)).join("; ")
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self { kind: ErrorKind::Invalid, problems: problem.into() }
    }
}
