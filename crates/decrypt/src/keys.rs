//! The keys that files are tried with: the user's own, or those of a Secret.

use std::{
    env, fmt, fs,
    io::Read,
    path::PathBuf,
    process::{Command, Stdio},
    sync::{Arc, OnceLock},
};

use age::{Decryptor, Identity, IdentityFile, armor::ArmoredReader, ssh};
use base64::{Engine, prelude::BASE64_STANDARD};
use moorline_manifest::{MAX_FILE_BYTES, Origin, Reader, decode, field::items};

use crate::Error;

const KEYRING: &str = ".strongbox_keyring";

/// Identities of age, and keys of strongbox. The default has none. Clones share them.
#[derive(Clone, Default)]
pub struct Keys {
    given: Ring,
    /// Read when a file first needs them, since a command for a key may ask for a touch or a password.
    own: Option<Arc<OnceLock<Result<Ring, Error>>>>,
    advice: String,
}

#[derive(Clone, Default)]
pub(crate) struct Ring {
    age: Vec<Arc<dyn Identity + Send + Sync>>,
    pub(crate) strongbox: Vec<Vec<u8>>,
}

impl Keys {
    /// Those that `sops` and `strongbox` would find for the user of this process.
    pub fn of_user() -> Self {
        let advice = "in SOPS_AGE_KEY_FILE, in sops/age/keys.txt or in strongbox's files";
        Self { own: Some(Arc::default()), ..Self::default() }.advising(advice)
    }

    /// Says where a missing key belongs, as in `in the Secret that …`.
    #[must_use]
    pub fn advising(self, place: &str) -> Self {
        Self { advice: format!(" {place}"), ..self }
    }

    /// Adds one item of a Secret: a `.strongbox_keyring`, a file of age identities or an ssh key.
    ///
    /// Gives whether it was any of these.
    pub fn add(&mut self, name: &str, content: &[u8]) -> Result<bool, Error> {
        self.given.add(name, content)
    }

    pub(crate) fn ring(&self) -> Result<Ring, Error> {
        let mut ring = self.given.clone();
        if let Some(own) = &self.own {
            let own = own.get_or_init(Ring::of_user).clone()?;
            ring.age.extend(own.age);
            ring.strongbox.extend(own.strongbox);
        }
        Ok(ring)
    }

    pub(crate) fn lack(
        &self,
        tool: &'static str,
        recipients: Vec<String>,
        for_program: Option<&'static str>,
    ) -> Error {
        Error::NoKey { tool, recipients, advice: self.advice.clone(), for_program }
    }
}

impl fmt::Debug for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Keys").finish_non_exhaustive()
    }
}

impl Ring {
    fn of_user() -> Result<Self, Error> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        let mut ring = Self::default();
        if let Some(key) = variable("SOPS_AGE_KEY") {
            // Several may stand on one line.
            ring.add("SOPS_AGE_KEY", key.to_string_lossy().replace(" AGE-", "\nAGE-").as_bytes())?;
        }
        if let Some(command) = variable("SOPS_AGE_KEY_CMD") {
            let output = Command::new("sh")
                .arg("-c")
                .arg(command)
                .stdin(Stdio::null())
                .stderr(Stdio::inherit())
                .output();
            let output = output.ok().filter(|output| output.status.success());
            let output =
                output.ok_or_else(|| Error::Keys("the command in SOPS_AGE_KEY_CMD has failed".into()))?;
            ring.add("the output of SOPS_AGE_KEY_CMD", &output.stdout)?;
        }
        for name in ["SOPS_AGE_KEY_FILE", "SOPS_AGE_SSH_PRIVATE_KEY_FILE"] {
            let Some(file) = variable(name).map(PathBuf::from) else { continue };
            let unreadable =
                |error| Error::Keys(format!("{} in {name} cannot be read: {error}", file.display()));
            ring.add(&file.to_string_lossy(), &fs::read(&file).map_err(unreadable)?)?;
        }
        let settings = variable("XDG_CONFIG_HOME").map(PathBuf::from).or_else(dirs::config_dir);
        let strongbox = variable("STRONGBOX_HOME").map(PathBuf::from).or_else(dirs::home_dir);
        for (directory, name) in [
            (&settings, "sops/age/keys.txt"),
            (&strongbox, KEYRING),
            (&strongbox, ".strongbox_identity"),
            (&dirs::home_dir(), ".ssh/id_ed25519"),
            (&dirs::home_dir(), ".ssh/id_rsa"),
        ] {
            let Some(file) = directory.as_ref().map(|directory| directory.join(name)) else { continue };
            ring.add(&file.to_string_lossy(), &fs::read(&file).unwrap_or_default())?;
        }
        Ok(ring)
    }

    fn add(&mut self, name: &str, content: &[u8]) -> Result<bool, Error> {
        let (origin, before) = (Origin::new(name), self.age.len() + self.strongbox.len());
        let invalid = |line: Option<usize>| {
            Error::Keys(format!(
                "{} is no valid key",
                line.map_or_else(|| origin.clone(), |line| origin.at_line(line))
            ))
        };
        let Ok(text) = decode(content, &origin) else { return Ok(false) };
        if name.ends_with(KEYRING) {
            let documents = Reader::new().documents(&*text, &origin).into_result();
            for document in
                documents.map_err(|problems| invalid(problems.0.first().and_then(|it| it.origin.line())))?
            {
                for entry in items(&document.value["keyentries"]) {
                    let key = entry["key"].as_str().and_then(|key| BASE64_STANDARD.decode(key.trim()).ok());
                    self.strongbox.push(key.filter(|key| key.len() == 32).ok_or_else(|| invalid(None))?);
                }
            }
        } else if text.contains("PRIVATE KEY-----") {
            // One that has a passphrase, or is of another type, is not meant for this.
            if let Ok(key @ ssh::Identity::Unencrypted(_)) = ssh::Identity::from_buffer(text.as_bytes(), None)
            {
                self.age.push(Arc::new(key));
            }
        } else {
            let lines = (1..).zip(text.lines().map(str::trim));
            for (number, line) in lines.filter(|(_, line)| line.starts_with("AGE-SECRET-KEY-")) {
                let found =
                    IdentityFile::from_buffer(line.as_bytes()).ok().and_then(|it| it.into_identities().ok());
                self.age.extend(found.ok_or_else(|| invalid(Some(number)))?.into_iter().map(Arc::from));
            }
        }
        Ok(self.age.len() + self.strongbox.len() > before)
    }

    /// What an age file holds, armored or not. Nothing if it is for none of the identities.
    pub(crate) fn open_age(&self, file: &[u8]) -> Result<Option<Vec<u8>>, Unreadable> {
        let decryptor = Decryptor::new_buffered(ArmoredReader::new(file)).map_err(|_| Unreadable)?;
        match decryptor.decrypt(self.age.iter().map(|identity| &**identity as &dyn Identity)) {
            Ok(reader) => read_bounded(reader).map(Some),
            Err(age::DecryptError::NoMatchingKeys) => Ok(None),
            Err(_) => Err(Unreadable),
        }
    }
}

/// The bytes are damaged, or too many.
pub(crate) struct Unreadable;

pub(crate) fn read_bounded(reader: impl Read) -> Result<Vec<u8>, Unreadable> {
    let mut bytes = Vec::new();
    reader.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|_| Unreadable)?;
    Some(bytes).filter(|bytes| bytes.len() <= MAX_FILE_BYTES).ok_or(Unreadable)
}
