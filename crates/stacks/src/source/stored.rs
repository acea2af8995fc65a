//! Templates kept in ConfigMaps beside their definition. They are named by their content, so a definition
//! switches from old templates to new ones in one write.

use data_encoding::BASE64;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{SourceError, Templates, blocking};

const KEY: &str = "templates.tar.gz";
/// A ConfigMap holds 1 MiB.
const PART_BYTES: usize = 1_000_000;
const MAX_PACKED_BYTES: usize = 8 << 20;

/// The field `spec.behavior.source.stored`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Stored {
    pub(crate) digest: String,
    /// The parts of the archive, in order.
    pub(crate) config_maps: Vec<String>,
}

impl Stored {
    /// The ConfigMaps that hold the templates of the stack `name`, and the field that refers to them.
    pub(crate) fn of(templates: &Templates, name: &str) -> Result<(Self, Vec<Value>), SourceError> {
        let (digest, archive) = (templates.digest(), templates.pack()?);
        check_size(archive.len())?;
        let (config_maps, objects) = (archive.chunks(PART_BYTES).enumerate())
            .map(|(index, part)| {
                let name = format!("{name}-templates-{digest:.10}-{index}");
                let (metadata, data) = (json!({"name": name}), json!({KEY: BASE64.encode(part)}));
                (name, json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "binaryData": data}))
            })
            .unzip();
        Ok((Self { digest, config_maps }, objects))
    }

    pub(crate) async fn load(&self, client: &Client, namespace: &str) -> Result<Templates, SourceError> {
        let (api, mut archive) = (Api::<ConfigMap>::namespaced(client.clone(), namespace), Vec::new());
        for name in &self.config_maps {
            let object = format!("ConfigMap {namespace}/{name}");
            let found = api.get_opt(name).await;
            let found =
                found.map_err(|cause| SourceError::Api { object: object.clone(), cause: cause.into() })?;
            let part = found.and_then(|found| found.binary_data?.remove(KEY));
            archive.extend(part.ok_or_else(|| SourceError::Stored(format!("{object} is missing")))?.0);
            check_size(archive.len())?;
        }
        let templates = blocking(move || Templates::unpack(&archive)).await?;
        if templates.digest() == self.digest {
            Ok(templates)
        } else {
            Err(SourceError::Stored("they do not match their digest".to_owned()))
        }
    }
}

fn check_size(bytes: usize) -> Result<(), SourceError> {
    if bytes > MAX_PACKED_BYTES {
        return Err(SourceError::over_bytes("the compressed template directory", MAX_PACKED_BYTES as u64));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn noise(bytes: usize) -> Templates {
        let (mut content, mut templates) = (vec![0; bytes], Templates::default());
        fastrand::Rng::with_seed(1).fill(&mut content);
        templates.insert("noise".to_owned(), content).map(|()| templates).unwrap()
    }

    #[test]
    fn large_templates_are_split() {
        let (stored, objects) = Stored::of(&noise(1_200_000), "site").unwrap();
        assert_eq!((stored.config_maps.len(), objects.len()), (2, 2));
    }
}
