//! The templates in an image's layers.

use std::io::BufReader;

use flate2::bufread::MultiGzDecoder;
use moorline_fetch::net::oci::Image;
use serde::Deserialize;

use super::{
    Location, SourceError, Templates,
    archive::{Layers, normalize},
    blocking,
};

const MAX_IMAGE_BYTES: u64 = 512 << 20;
const MAX_CONFIG_BYTES: u64 = 4 << 20;

/// What is used of an image's configuration.
#[derive(Default, Deserialize)]
struct ImageConfig {
    config: Process,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Process {
    working_dir: String,
}

impl Location {
    pub(super) async fn templates_in(&self, image: &Image) -> Result<Templates, SourceError> {
        check_sizes(image)?;
        let config = image.download(image.config()).await.map_err(|error| self.failed_pull(error))?;
        // Crossplane copied the path from the image's working directory. An artifact has none.
        let config: ImageConfig = serde_json::from_reader(BufReader::new(config)).unwrap_or_default();
        let in_working = normalize(&format!("{}/{}", config.config.working_dir, self.path));
        let mut layers = Layers::new(in_working.into_iter().chain(self.candidates()));
        for layer in image.layers() {
            let file = image.download(layer).await.map_err(|error| self.failed_pull(error))?;
            let (file, media_type) = (BufReader::new(file), layer.media_type.clone());
            layers = blocking(move || {
                match media_type.rsplit(['.', '+']).next() {
                    Some("gzip") => layers.add(MultiGzDecoder::new(file)),
                    Some("zstd") => {
                        layers.add(zstd::Decoder::with_buffer(file).map_err(SourceError::Archive)?)
                    }
                    Some("tar") => layers.add(file),
                    // A signature or an attestation.
                    _ => Ok(()),
                }
                .map(|()| layers)
            })
            .await?;
        }
        let templates = layers.into_templates()?;
        if templates.is_empty() {
            return Err(SourceError::NotFound { within: self.image.clone(), path: self.path.clone() });
        }
        Ok(templates)
    }
}

fn check_sizes(image: &Image) -> Result<(), SourceError> {
    if image.config().size > MAX_CONFIG_BYTES {
        return Err(SourceError::over_bytes("the image's configuration", MAX_CONFIG_BYTES));
    }
    if image.layers().iter().map(|layer| layer.size).fold(0, u64::saturating_add) > MAX_IMAGE_BYTES {
        return Err(SourceError::over_bytes("the image", MAX_IMAGE_BYTES));
    }
    Ok(())
}
