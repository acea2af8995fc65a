//! The steps of a run.

use crate::{
    DryRun, Error,
    run::{Goal, Scope},
};

pub(crate) async fn run(_scope: Scope<'_>, _goal: Goal, _dry_run: Option<DryRun>) -> Result<(), Error> {
    Err(Error::Usage("runs are not built in".to_owned()))
}
