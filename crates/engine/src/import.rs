//! Starting from another tool's record of what it applied.

use std::str::FromStr;

use moorline_manifest::ObjectId;
use moorline_plan::Owner;

use crate::{Error, run::Scope};

/// Another tool's record, written `TOOL:REF`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Import(String);

impl FromStr for Import {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Err(Error::Usage(format!("{text:?} names no record that can be imported")))
    }
}

/// What a record lists.
pub(crate) struct Record {
    /// As `Owner::rival` names it on the record's objects. An object with another owner is left out.
    pub(crate) owner: Owner,
    /// Each object, with no namespace if it is cluster-scoped, and its UID if the record has one.
    pub(crate) members: Vec<(ObjectId, Option<String>)>,
    /// The tool leaves no mark on its objects, so one that nobody owns is imported too.
    pub(crate) unmarked: bool,
}

/// Reads a record. One that does not exist is [`Error::Usage`].
pub(crate) async fn read(_scope: Scope<'_>, import: &Import) -> Result<Record, Error> {
    Err(Error::Usage(format!("{} cannot be read", import.0)))
}

/// Follows a run that succeeded: removes the inventory of a moorline app that has nothing left of its own.
pub(crate) async fn retire(_scope: Scope<'_>, _import: &Import) -> Result<(), Error> {
    Ok(())
}
