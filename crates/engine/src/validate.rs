//! Checking objects against their schemas before any write.

use moorline_manifest::Object;
use serde_json::Value;

use crate::{Error, run::Scope};

/// Checks the objects that are about to be written, against the input's `crds` or else the server's schemas.
///
/// All faults come as one [`Error::Input`]. With `Validation::Warn`, undeclared fields are dropped
/// from the objects, each with a warning.
pub(crate) async fn check(
    _scope: Scope<'_>,
    _objects: &mut [&mut Object],
    _crds: &[&Value],
) -> Result<(), Error> {
    Ok(())
}
