//! Sprig 3.3, a module for each page of its manual.
//!
//! Where Sprig panics, Go's templates turn that into an error. So a function and its `must` twin are often one.

mod case;
mod certificates;
mod convert;
mod crypto;
mod dates;
mod dicts;
mod duration;
mod encoding;
mod keys;
mod layout;
mod lists;
mod math;
mod paths;
mod pattern;
mod random;
mod regex;
mod strings;
mod url;
mod values;
mod versions;

pub(crate) use self::{
    dates::TIME, duration::DURATION, layout::format_time, pattern::Patterns, url::escape_query,
};
pub use self::{paths::clean_path, pattern::respell_pattern};
use crate::Function;

pub(crate) static ALL: [&[Function]; 17] = [
    case::FUNCTIONS,
    certificates::FUNCTIONS,
    convert::FUNCTIONS,
    crypto::FUNCTIONS,
    dates::FUNCTIONS,
    dicts::FUNCTIONS,
    duration::FUNCTIONS,
    encoding::FUNCTIONS,
    lists::FUNCTIONS,
    math::FUNCTIONS,
    paths::FUNCTIONS,
    random::FUNCTIONS,
    regex::FUNCTIONS,
    strings::FUNCTIONS,
    url::FUNCTIONS,
    values::FUNCTIONS,
    versions::FUNCTIONS,
];
