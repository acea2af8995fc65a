//! Files that are encrypted as a whole: by age, and by strongbox in either of its forms.

use aes_siv::{KeyInit, siv::Aes128Siv};
use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::read::GzDecoder;

use crate::{
    Error, Keys, Plain,
    keys::{Unreadable, read_bounded},
};

const STRONGBOX: &[u8] = b"# STRONGBOX ENCRYPTED RESOURCE ;";
const AGE: [&[u8]; 2] = [b"-----BEGIN AGE ENCRYPTED FILE-----", b"age-encryption.org/v1"];
const UNREADABLE: &str = "it is cut short or altered, or it unpacks to more than the limit of a file";

/// Whether a file that starts with these bytes, of which 64 are enough, is encrypted as a whole.
pub fn is_whole_file_encrypted(start: &[u8]) -> bool {
    AGE.iter().chain([&STRONGBOX]).any(|header| without_mark(start).starts_with(header))
}

/// An editor may have saved the armor with a byte-order mark.
fn without_mark(content: &[u8]) -> &[u8] {
    content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content)
}

pub(crate) fn decrypt(content: &[u8], keys: &Keys) -> Result<Plain, Error> {
    let (content, ring) = (without_mark(content), keys.ring()?);
    let (tool, opened) = match content.starts_with(STRONGBOX) {
        true => ("strongbox", open_siv(content, &ring.strongbox)),
        false => ("age", ring.open_age(content)),
    };
    let opened = opened.map_err(|Unreadable| Error::Damaged { tool, fault: UNREADABLE, line: None })?;
    opened.map(Plain::whole).ok_or_else(|| keys.lack(tool, Vec::new(), None))
}

/// The cipher refuses a wrong key, so each is tried, and `.strongbox-keyid` is not needed.
fn open_siv(content: &[u8], keys: &[Vec<u8>]) -> Result<Option<Vec<u8>>, Unreadable> {
    let after_header = content.iter().skip_while(|byte| **byte != b'\n');
    let encoded: Vec<_> = after_header.filter(|byte| !byte.is_ascii_whitespace()).copied().collect();
    let sealed = BASE64_STANDARD.decode(encoded).map_err(|_| Unreadable)?;
    let open = |key: &Vec<u8>| Aes128Siv::new_from_slice(key).ok()?.decrypt([b""; 0], &sealed).ok();
    keys.iter().find_map(open).map(|packed| read_bounded(GzDecoder::new(&*packed))).transpose()
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::{Compression, write::GzEncoder};

    use super::*;

    fn sealed(plain: &[u8], key: u8) -> String {
        let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
        packer.write_all(plain).unwrap();
        let bytes = Aes128Siv::new(&[key; 32].into()).encrypt([b""; 0], &packer.finish().unwrap()).unwrap();
        let encoded = BASE64_STANDARD.encode(bytes);
        let lines: Vec<_> = encoded.as_bytes().chunks(76).map(String::from_utf8_lossy).collect();
        format!("# STRONGBOX ENCRYPTED RESOURCE ; See the tool\n{}\n", lines.join("\n"))
    }

    fn keyring(keys: &[u8]) -> Keys {
        let entry = |key: &u8| format!("- description: a\n  key: {}\n", BASE64_STANDARD.encode([*key; 32]));
        let (mut ring, entries) = (Keys::default(), keys.iter().map(entry).collect::<String>());
        assert!(ring.add(".strongbox_keyring", format!("keyentries:\n{entries}").as_bytes()).unwrap());
        ring
    }

    #[test]
    fn any_key_of_the_keyring_opens_a_file_however_it_was_saved() {
        let plain = (0..100).map(|line| format!("KEY_{line}=hunter-{line}\n")).collect::<String>();
        let file = sealed(plain.as_bytes(), 2);
        for saved in [file.clone(), file.replace('\n', "\r\n"), format!("\u{feff}{}", file.trim_end())] {
            let opened = keyring(&[1, 2]).decrypt("a.env", saved.as_bytes()).unwrap().unwrap();
            assert_eq!(opened.printed(), plain.as_bytes());
            assert!(opened.values().contains(&b"hunter-7".to_vec()));
        }
        assert!(matches!(keyring(&[1]).decrypt("a.env", file.as_bytes()), Err(Error::NoKey { .. })));
    }

    #[test]
    fn a_file_that_unpacks_past_the_limit_is_refused() {
        let file = sealed(&vec![0; moorline_manifest::MAX_FILE_BYTES + 1], 1);
        assert!(matches!(keyring(&[1]).decrypt("a", file.as_bytes()), Err(Error::Damaged { .. })));
    }
}
