//! Where a stack's templates come from: a directory, ConfigMaps or an image.

mod archive;
mod image;
mod pull;
pub(crate) mod stored;
mod templates;

use std::{io, path::PathBuf};

use moorline_engine::ApiError;
use moorline_fetch::net;
use moorline_manifest::Problem;
use serde::Deserialize;

pub use self::{image::Images, templates::Templates};
use crate::definition::Fields;

/// The directory of a package in which Crossplane looked for everything.
pub(crate) const REGISTRY_DIRECTORY: &str = ".registry";

/// What a definition says of its templates.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Location {
    /// Relative, with no `.` or `..` in it.
    pub(crate) path: String,
    /// Empty if there is none.
    pub(crate) image: String,
    pub(crate) pull_secrets: Vec<String>,
    pub(crate) stored: Option<stored::Stored>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

impl Location {
    pub(crate) fn read(fields: &Fields<'_>) -> Result<Self, Problem> {
        let pointer = "/spec/behavior/source/path";
        let mut written: String = fields.optional(pointer)?;
        if written.is_empty() {
            written = fields.optional("/spec/behavior/reconcile/path")?;
        }
        let path = archive::normalize(&written).filter(|path| !path.is_empty()).ok_or_else(|| {
            fields.problem(pointer, "must name a directory within the image, such as `resources`")
        })?;
        let mut secrets: Vec<Named> = fields.optional("/spec/behavior/source/imagePullSecrets")?;
        secrets.extend(
            fields.optional::<Vec<_>>("/spec/controller/deployment/spec/template/spec/imagePullSecrets")?,
        );
        Ok(Self {
            path,
            image: fields.optional("/spec/behavior/source/image")?,
            pull_secrets: secrets.into_iter().map(|secret| secret.name).collect(),
            stored: fields.optional("/spec/behavior/source/stored")?,
        })
    }

    /// The places below an image's root where the templates may be, in order.
    pub(crate) fn candidates(&self) -> [String; 2] {
        [self.path.clone(), format!("{REGISTRY_DIRECTORY}/{}", self.path)]
    }

    /// With what the author of a stack can do about it.
    fn failed_pull(&self, error: net::Error) -> SourceError {
        let advice = match error {
            net::Error::Scratch(cause) => return SourceError::File { path: std::env::temp_dir(), cause },
            net::Error::Refused(_) => {
                "check the image's name, and the definition's imagePullSecrets or `docker login`"
            }
            net::Error::Untrusted(_) => "if its authority is private, name that certificate in SSL_CERT_FILE",
            net::Error::NoTls(ref registry) => &format!("to do without, add --insecure-registry {registry}"),
            net::Error::Silent(..) => "check the network, and try again",
            _ => return self.cannot_pull(error),
        };
        self.cannot_pull(format!("{error}; {advice}"))
    }

    fn cannot_pull(&self, reason: impl ToString) -> SourceError {
        SourceError::Pull { image: self.image.clone(), reason: reason.to_string() }
    }
}

/// Why a stack's templates cannot be had.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SourceError {
    /// The definition names no image, and no directory was given.
    #[error("the definition has no spec.behavior.source.image; give the templates with --source DIR")]
    NoSource,
    /// The template directory is absent or empty.
    #[error(
        "{within} has no templates in {path} or in {REGISTRY_DIRECTORY}/{path}; check spec.behavior.source.path"
    )]
    NotFound {
        /// The directory or the image.
        within: String,
        /// The definition's template path.
        path: String,
    },
    /// The directory is not what the definition's engine renders.
    #[error("the template directory {path} has no {file}, which the definition's engine needs")]
    WrongEngine {
        /// The definition's template path.
        path: String,
        /// The file that is missing.
        file: &'static str,
    },
    /// A path or a link leads out of where it belongs.
    #[error("{0} leads outside the templates, or nowhere; put a copy of the file there")]
    Escapes(String),
    /// A link and a file, or two links, put something in the same place.
    #[error("two files have the path {0} among the templates; remove one, or the link that leads to it")]
    Collision(String),
    /// A limit was passed.
    #[error("{what} exceeds the limit of {limit}")]
    TooLarge {
        /// What is too large.
        what: String,
        /// The limit, with its unit.
        limit: String,
    },
    /// A file cannot be read or written.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// How it failed.
        cause: io::Error,
    },
    /// An archive is not what it should be.
    #[error("an archive cannot be unpacked: {0}")]
    Archive(io::Error),
    /// The image cannot be pulled, or is not what its digest says.
    #[error("cannot pull {image}: {reason}")]
    Pull {
        /// The image's reference.
        image: String,
        /// How it failed.
        reason: String,
    },
    /// The ConfigMaps that hold the templates are missing or altered.
    #[error("the stored templates cannot be used: {0}; run `moorline stack install --source DIR` again")]
    Stored(String),
    /// A ConfigMap or a pull Secret cannot be read.
    #[error("cannot read {object}: {cause}")]
    Api {
        /// Which one.
        object: String,
        /// How it failed.
        cause: ApiError,
    },
}

impl SourceError {
    pub(crate) fn file(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File { path: path.into(), cause }
    }

    fn over(what: &str, limit: usize, unit: &str) -> Self {
        Self::TooLarge { what: what.to_owned(), limit: format!("{limit} {unit}") }
    }

    fn over_bytes(what: &str, limit: u64) -> Self {
        Self::over(what, (limit >> 20) as usize, "MiB")
    }
}

/// Runs work that reads or writes files, off the runtime's own threads.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, SourceError> + Send + 'static,
) -> Result<T, SourceError> {
    tokio::task::spawn_blocking(work).await.map_err(|error| SourceError::Archive(error.into()))?
}
