//! The reads behind the `crd-change` guard.

use moorline_manifest::Object;
use moorline_plan::guard::Refusal;

use crate::{Error, run::Scope};

/// The guard's objections to applying `crd` over the live CustomResourceDefinition of that name.
///
/// The caller lifts those that the options allow.
pub(crate) async fn refusals(_scope: Scope<'_>, _crd: &Object) -> Result<Vec<Refusal>, Error> {
    Ok(Vec::new())
}
