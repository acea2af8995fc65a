//! The readiness of an app's members.

use crate::{Error, run::Scope};

pub(crate) async fn report(_scope: Scope<'_>) -> Result<(), Error> {
    Err(Error::Usage("status is not built in".to_owned()))
}
