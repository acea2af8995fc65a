//! The Secrets that a Waybill names, which may be in another namespace.

use std::collections::BTreeMap;

use globset::Glob;
use k8s_openapi::api::core::v1::Secret;
use kube::{Client, ResourceExt};

use super::{Waybill, resource::SecretRef};
use crate::{identity::read_secret, status::Fault};

const ALLOWED_NAMESPACES: &str = "kube-applier.io/allowed-namespaces";
const CIPHERTEXTS: [&[u8]; 2] = [b"# STRONGBOX ENCRYPTED RESOURCE ;", b"-----BEGIN AGE ENCRYPTED FILE-----"];

impl Waybill {
    pub(crate) async fn add_strongbox_keys(
        &self,
        client: Client,
        keys: &mut moorline_render::Keys,
    ) -> Result<(), Fault> {
        let Some(reference) = &self.spec.strongbox_keyring_secret_ref else { return Ok(()) };
        let (fault, mut has_key) = (|fault: &str| self.fault_of("strongbox", reference, fault), false);
        for (name, content) in self.read_secret(client, "strongbox", reference).await? {
            has_key |=
                keys.add(&name, &content).map_err(|error| fault(&format!("is of no use: files {error}")))?;
        }
        has_key.then_some(()).ok_or_else(|| fault("has no key in .strongbox_keyring or .strongbox_identity"))
    }

    /// The items of a Secret that is for `purpose`, if the Waybill may use it.
    pub(super) async fn read_secret(
        &self,
        client: Client,
        purpose: &str,
        reference: &SecretRef,
    ) -> Result<BTreeMap<String, Vec<u8>>, Fault> {
        let (namespace, home) = (self.namespace_of(reference), self.home());
        let secret = read_secret(client, namespace, &reference.name).await?;
        if namespace != home && !is_shared_with(&secret, home) {
            let fault = format!("does not name {home} in its annotation {ALLOWED_NAMESPACES}");
            return Err(self.fault_of(purpose, reference, &fault));
        }
        let items =
            BTreeMap::from_iter(secret.data.into_iter().flatten().map(|(name, value)| (name, value.0)));
        match items.values().any(|value| CIPHERTEXTS.iter().any(|mark| value.starts_with(mark))) {
            true => Err(self.fault_of(purpose, reference, "is still encrypted")),
            false => Ok(items),
        }
    }

    pub(super) fn fault_of(&self, purpose: &str, reference: &SecretRef, fault: &str) -> Fault {
        Fault::new(format!(
            "the {purpose} Secret {}/{} {fault}",
            self.namespace_of(reference),
            reference.name
        ))
    }

    fn namespace_of<'a>(&'a self, reference: &'a SecretRef) -> &'a str {
        if reference.namespace.is_empty() { self.home() } else { &reference.namespace }
    }
}

fn is_shared_with(secret: &Secret, namespace: &str) -> bool {
    let globs = secret.annotations().get(ALLOWED_NAMESPACES).into_iter().flat_map(|list| list.split(','));
    globs.flat_map(|glob| Glob::new(glob.trim())).any(|glob| glob.compile_matcher().is_match(namespace))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_is_shared_only_with_the_namespaces_that_it_names() {
        let secret =
            |list| serde_json::from_value(json!({"metadata": {"annotations": {ALLOWED_NAMESPACES: list}}}));
        for (list, expected) in
            [("blog, shop-*", true), ("*", true), ("shop", false), ("", false), ("[", false)]
        {
            assert_eq!(is_shared_with(&secret(list).unwrap(), "shop-eu"), expected, "{list}");
        }
    }
}
