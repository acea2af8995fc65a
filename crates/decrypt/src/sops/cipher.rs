//! One encrypted value: `ENC[AES256_GCM,data:…,iv:…,tag:…,type:…]`.

use aes_gcm::{
    AesGcm, KeyInit,
    aead::{Aead, Payload, consts::U32},
    aes::Aes256,
};
use base64::{Engine, prelude::BASE64_STANDARD};

pub(super) const MARK: &str = "ENC[AES256_GCM,data:";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Text,
    Integer,
    Float,
    Bool,
    Time,
    Comment,
}

pub(super) struct Sealed {
    pub(super) kind: Kind,
    nonce: [u8; 32],
    /// With the tag at its end.
    data: Vec<u8>,
}

impl Sealed {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (data, rest) = text.strip_prefix(MARK)?.strip_suffix(']')?.split_once(",iv:")?;
        let (nonce, rest) = rest.split_once(",tag:")?;
        let (tag, kind) = rest.split_once(",type:")?;
        let kind = match kind {
            "str" | "bytes" => Kind::Text,
            "int" => Kind::Integer,
            "float" => Kind::Float,
            "bool" => Kind::Bool,
            "time" => Kind::Time,
            "comment" => Kind::Comment,
            _ => return None,
        };
        let [data, nonce, tag] = [data, nonce, tag].map(|part| BASE64_STANDARD.decode(part).ok());
        Some(Self { kind, nonce: nonce?.try_into().ok()?, data: [data?, tag?].concat() })
    }

    pub(super) fn open(&self, key: &[u8; 32], associated: &str) -> Option<Vec<u8>> {
        let payload = Payload { msg: &self.data, aad: associated.as_bytes() };
        AesGcm::<Aes256, U32>::new(key.into()).decrypt(&self.nonce.into(), payload).ok()
    }

    /// A comment belongs to some map above the value that it stands beside.
    pub(super) fn open_at(&self, key: &[u8; 32], path: &str) -> Option<Vec<u8>> {
        let above = path.rmatch_indices(':').map(|(end, _)| &path[..=end]).chain([":"]);
        let mut paths = [path].into_iter().chain(above.filter(|_| self.kind == Kind::Comment));
        paths.find_map(|path| self.open(key, path))
    }
}
