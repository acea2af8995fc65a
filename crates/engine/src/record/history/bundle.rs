//! Lines of text in Secrets: gzipped, and cut into as many as it takes.

use std::{
    io::{Read, Write},
    sync::atomic::{AtomicUsize, Ordering},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use futures::future::try_join_all;
use moorline_plan::Live;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::{Value, json};

use crate::{
    ApiError,
    cluster::{
        Session,
        api::{Detail, Request},
        discovery::Resource,
    },
    record::inventory::{MANAGER, ROLE_LABEL},
};

/// The type of each Secret, which names the format.
const TYPE: &str = "moorline.dev/history.v1";
const KEY: &str = "lines.gz";
/// A Secret holds 1 MiB.
const PART_SIZE: usize = 960 << 10;
/// An end to what was crafted to unpack without one.
pub(super) const MAX_UNPACKED: usize = 256 << 20;
const MAX_PARTS: usize = MAX_UNPACKED / PART_SIZE;

/// Why stored data is no revision.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("Secret {0} is gone")]
    Missing(String),
    #[error("Secret {0} is damaged")]
    Damaged(String),
    #[error("Secret {0} has a format that only a later moorline reads; upgrade moorline")]
    Later(String),
    #[error(transparent)]
    Api(#[from] ApiError),
}

/// Where a bundle is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Place {
    pub(super) namespace: String,
    pub(super) name: String,
    pub(super) parts: usize,
}

/// The bytes that may still be unpacked.
pub(super) struct Allowance(AtomicUsize);

impl Default for Allowance {
    fn default() -> Self {
        Self(MAX_UNPACKED.into())
    }
}

/// A bundle that is ready to be written.
pub(super) struct Bundle {
    pub(super) place: Place,
    packed: Vec<u8>,
}

impl Bundle {
    pub(super) fn new(namespace: &str, name: String, text: &str) -> Self {
        let mut packer = GzEncoder::new(Vec::new(), Compression::new(2));
        let packed = packer.write_all(text.as_bytes()).and_then(|()| packer.finish()).unwrap_or_default();
        Self {
            place: Place { namespace: namespace.to_owned(), name, parts: packed.len().div_ceil(PART_SIZE) },
            packed,
        }
    }

    /// Its Secrets, each with `metadata`.
    pub(super) fn secrets(&self, metadata: &Value) -> impl Iterator<Item = Value> {
        self.place.names().zip(self.packed.chunks(PART_SIZE)).map(move |(name, chunk)| {
            let mut metadata = metadata.clone();
            metadata["name"] = name.into();
            let data = json!({KEY: BASE64_STANDARD.encode(chunk)});
            json!({"apiVersion": "v1", "kind": "Secret", "type": TYPE, "metadata": metadata, "data": data})
        })
    }

    /// The first Secret goes last, so whoever finds it finds them all.
    pub(super) async fn write(
        &self,
        session: &Session,
        metadata: &Value,
        dry_run: bool,
    ) -> Result<(), ApiError> {
        for (name, secret) in Vec::from_iter(self.place.names().zip(self.secrets(metadata))).into_iter().rev()
        {
            let request = self.place.get(&name).detail(Detail::Metadata).apply(&secret);
            session
                .call::<IgnoredAny>(&request.manager(MANAGER).query("force", "true").dry_run(dry_run))
                .await?;
        }
        Ok(())
    }
}

impl Place {
    fn names(&self) -> impl Iterator<Item = String> {
        (1..=self.parts.clamp(1, MAX_PARTS))
            .map(|part| if part == 1 { self.name.clone() } else { format!("{}.p{part}", self.name) })
    }

    fn get(&self, name: &str) -> Request {
        Request::get(&Resource::secrets(), &self.namespace, name)
    }

    pub(super) fn damaged(&self) -> Fault {
        Fault::Damaged(format!("{}/{}", self.namespace, self.name))
    }

    pub(super) async fn read(&self, session: &Session, allowance: &Allowance) -> Result<String, Fault> {
        let mut secrets = Vec::new();
        for name in self.names() {
            let secret = session.find(&self.get(&name)).await?;
            secrets.push(secret.ok_or_else(|| Fault::Missing(format!("{}/{name}", self.namespace)))?);
        }
        self.unpack(&secrets, allowance)
    }

    pub(super) fn unpack(&self, secrets: &[Value], Allowance(left): &Allowance) -> Result<String, Fault> {
        let mut packed = Vec::new();
        for secret in secrets {
            match secret["type"].as_str().unwrap_or_default() {
                TYPE => {}
                other if other.starts_with(TYPE.trim_end_matches('1')) => {
                    return Err(Fault::Later(format!("{}/{}", self.namespace, self.name)));
                }
                _ => return Err(self.damaged()),
            }
            let chunk = secret["data"][KEY].as_str().unwrap_or_default();
            BASE64_STANDARD.decode_vec(chunk, &mut packed).map_err(|_| self.damaged())?;
        }
        let (mut text, most) = (String::new(), left.load(Ordering::Relaxed));
        let read = GzDecoder::new(packed.as_slice()).take(most as u64).read_to_string(&mut text);
        left.store(most.saturating_sub(text.len()), Ordering::Relaxed);
        read.ok().filter(|length| *length < most).map(|_| text).ok_or_else(|| self.damaged())
    }

    /// Deletes those of its Secrets that are there and are companions. Anyone who can edit a revision can name others.
    pub(super) async fn remove_companion(&self, session: &Session) -> Result<(), ApiError> {
        let remove = async |name: String| {
            let found = session.find::<Live>(&self.get(&name).detail(Detail::Metadata)).await?;
            match found.filter(|live| live.label(ROLE_LABEL) == Some(COMPANION)) {
                Some(live) => remove(session, &live).await,
                None => Ok(()),
            }
        };
        try_join_all(Vec::from_iter(self.names().map(remove))).await.map(drop)
    }
}

/// The values of [`ROLE_LABEL`].
pub(super) const REVISION: &str = "history";
pub(super) const COMPANION: &str = "values";

pub(super) async fn remove(session: &Session, secret: &Live) -> Result<(), ApiError> {
    let request = Request::get(&Resource::secrets(), &secret.metadata.namespace, &secret.metadata.name);
    session.find::<IgnoredAny>(&request.delete(secret)).await.map(drop)
}
