//! Recognising ciphertext, which would replace a working credential if it were applied.

use base64::{Engine, prelude::BASE64_STANDARD};
use moorline_manifest::{Object, Origin, Problem, pointer_token};

/// How much of a file [`check_header`] needs.
pub(crate) const HEADER_BYTES: usize = 64;

const HEADERS: [(&str, &str); 5] = [
    ("# STRONGBOX ENCRYPTED RESOURCE ;", "strongbox"),
    ("-----BEGIN AGE ENCRYPTED FILE-----", "age"),
    ("age-encryption.org/v1", "age"),
    ("\0GITCRYPT\0", "git-crypt"),
    ("$ANSIBLE_VAULT;", "Ansible Vault"),
];
const SOPS_VALUE: &str = "ENC[AES256_GCM,data:";

/// Names the tool whose ciphertext was found.
#[derive(Debug, thiserror::Error)]
#[error("is still encrypted by {0}; decrypt it before moorline reads it")]
pub(crate) struct Encrypted(&'static str);

impl Encrypted {
    /// SOPS has no header. It leaves a file's structure readable, and adds the field `sops.mac`.
    pub(crate) const SOPS: Self = Self("SOPS");

    pub(crate) fn of_file(self, file: Origin) -> Problem {
        Problem::new(file, format_args!("the file {self}"))
    }
}

pub(crate) fn check_header(bytes: &[u8]) -> Result<(), Encrypted> {
    let found = HEADERS.iter().find(|(header, _)| bytes.starts_with(header.as_bytes()));
    found.map_or(Ok(()), |(_, tool)| Err(Encrypted(tool)))
}

pub(crate) fn check_object(object: &Object) -> Option<Problem> {
    // The operator of that kind decrypts in the cluster.
    let is_encrypted = object.value()["sops"]["mac"].is_string() && object.id().kind != "SopsSecret";
    is_encrypted.then(|| Problem::new(object.origin_of("/sops"), format!("the object {}", Encrypted::SOPS)))
}

/// Finds the ciphertext that a generator or a chart copied into a clean Secret or ConfigMap.
pub(crate) fn check_data(object: &Object) -> Option<Problem> {
    let is_secret = object.id().is_secret();
    if !is_secret && object.id().type_parts() != ("", "ConfigMap") {
        return None;
    }
    let entries =
        |field| object.value()[field].as_object().into_iter().flatten().map(move |entry| (field, entry));
    entries("data").chain(entries("binaryData")).find_map(|(field, (key, value))| {
        let text = value.as_str()?;
        let is_encoded = is_secret || field == "binaryData";
        let bytes = if is_encoded { BASE64_STANDARD.decode(text).ok()? } else { text.into() };
        let by_sops = || String::from_utf8_lossy(&bytes).contains(SOPS_VALUE).then_some(Encrypted::SOPS);
        let refusal = check_header(&bytes).err().or_else(by_sops)?;
        let origin = object.origin_of(&format!("/{field}/{}", pointer_token(key)));
        Some(Problem::new(origin, format!("{}: the value of {key} {refusal}", object.id())))
    })
}
