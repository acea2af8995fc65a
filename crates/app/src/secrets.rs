//! An app's own keys and credentials, from the Secrets that it names.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use moorline_engine::{Found, Survey};
use moorline_manifest::{Origin, Problem};
use moorline_render::Options;

/// The names of the two Secrets.
#[derive(Clone)]
pub(crate) struct Secrets {
    pub(crate) keys: Option<String>,
    pub(crate) pull: Option<String>,
}

impl Secrets {
    pub(crate) async fn add_to(
        &self,
        options: &mut Options,
        survey: &Survey,
        namespace: &str,
    ) -> Result<(), Problem> {
        let fault = |name: &str, message: String| {
            Problem::new(Origin::new(format!("Secret {namespace}/{name}")), message)
        };
        if let Some(name) = &self.keys {
            let mut has_key = false;
            for (item, content) in read(survey, namespace, name).await.map_err(|why| fault(name, why))? {
                has_key |= options
                    .keys
                    .add(&item, &content)
                    .map_err(|error| fault(name, format!("the app's files {error}")))?;
            }
            if !has_key {
                return Err(fault(name, "it holds no identity of age, and no .strongbox_keyring".into()));
            }
        }
        if let Some((name, fetcher)) = self.pull.as_ref().zip(options.fetcher.as_mut()) {
            let items = read(survey, namespace, name).await.map_err(|why| fault(name, why))?;
            let added = fetcher.logins.add_secret(name, |key| items.get(key).map(Vec::as_slice));
            added.map_err(|error| fault(name, error.to_string()))?;
        }
        Ok(())
    }
}

async fn read(survey: &Survey, namespace: &str, name: &str) -> Result<BTreeMap<String, Vec<u8>>, String> {
    // With no name, that would list them all.
    let found = if name.is_empty() {
        Ok(Found::Nothing)
    } else {
        survey.look_up("v1", "Secret", namespace, name).await
    };
    let secret = match found.map_err(|error| error.to_string())? {
        Found::Value(secret) => secret,
        Found::Nothing => return Err("the app names this Secret, which does not exist".into()),
        Found::Denied(why) => return Err(format!("the app names this Secret, and may not read it: {why}")),
    };
    let items = secret["data"].as_object().into_iter().flatten();
    Ok(items
        .filter_map(|(key, value)| Some((key.clone(), BASE64_STANDARD.decode(value.as_str()?).ok()?)))
        .collect())
}
