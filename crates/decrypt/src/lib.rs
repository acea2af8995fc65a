//! Decrypts files in memory: SOPS in all its formats, and whole files of age and strongbox.
//!
//! ```
//! let keys = moorline_decrypt::Keys::default();
//! assert!(keys.decrypt("values.yaml", b"colour: red")?.is_none());
//! assert!(keys.decrypt("values.yaml", b"# STRONGBOX ENCRYPTED RESOURCE ;\nAAAA\n").is_err());
//! # Ok::<(), moorline_decrypt::Error>(())
//! ```

mod keys;
mod sops;
mod values;
mod whole;

pub use keys::Keys;
pub use whole::is_whole_file_encrypted;

/// A decrypted file. It has no `Debug` form.
pub struct Plain {
    printed: Vec<u8>,
    in_place: Option<String>,
    values: Vec<Vec<u8>>,
}

impl Plain {
    /// A file of which nothing was readable before.
    pub fn whole(printed: Vec<u8>) -> Self {
        Self { values: values::in_file(&printed), printed, in_place: None }
    }

    /// What the `sops` program has made of `encrypted`. What was readable there is no secret.
    pub fn by_program(printed: Vec<u8>, encrypted: &[u8]) -> Self {
        let (mut plain, public) = (Self::whole(printed), values::in_file(encrypted));
        plain.values.retain(|value| !public.contains(value));
        plain
    }

    /// The file as its tool would print it, for where its very bytes count.
    pub fn printed(&self) -> &[u8] {
        &self.printed
    }

    /// The same data with each value on the line of its ciphertext, for a parser whose errors name lines.
    pub fn in_place(&self) -> &[u8] {
        self.in_place.as_ref().map_or(&self.printed, String::as_bytes)
    }

    /// What was secret in it.
    pub fn values(&self) -> &[Vec<u8>] {
        &self.values
    }
}

/// Why a file stays encrypted. No message holds a key or a value.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// None of the keys opens it.
    #[error("is still encrypted by {tool}; decrypt it, or give moorline {}{advice}", wanted(.recipients))]
    NoKey {
        /// The tool that wrote it.
        tool: &'static str,
        /// Whom it is for, as far as it says.
        recipients: Vec<String>,
        /// Where keys are looked for.
        advice: String,
        /// The format to name to the `sops` program, if that could have a way to one of the recipients.
        for_program: Option<&'static str>,
    },
    /// It was changed after it was encrypted.
    #[error("is still encrypted by {tool}; it is damaged: {fault}")]
    Damaged {
        /// The tool that wrote it.
        tool: &'static str,
        /// What is wrong.
        fault: &'static str,
        /// Where, if that is known.
        line: Option<usize>,
    },
    /// The keys cannot be read.
    #[error("cannot be decrypted, since {0}")]
    Keys(String),
}

fn wanted(recipients: &[String]) -> String {
    if recipients.is_empty() {
        "its key".to_owned()
    } else {
        format!("the key of {}", recipients.join(" or "))
    }
}

impl Keys {
    /// Nothing if the file is not encrypted. Its `name` only tells a SOPS file of JSON from one of any bytes.
    pub fn decrypt(&self, name: &str, content: &[u8]) -> Result<Option<Plain>, Error> {
        match is_whole_file_encrypted(content) {
            true => whole::decrypt(content, self).map(Some),
            false => sops::decrypt(name, content, self),
        }
    }
}
