//! From bytes to text.

use std::{borrow::Cow, io::Read};

use crate::{Origin, Problem};

/// The size of the largest file, or output of a renderer, that is read.
pub const MAX_FILE_BYTES: usize = 256 << 20;

/// Decodes UTF-8, or UTF-16 that starts with a byte-order mark.
pub fn decode<'a>(bytes: &'a [u8], file: &Origin) -> Result<Cow<'a, str>, Problem> {
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(bytes);
    let culprit = if malformed { text.find(char::REPLACEMENT_CHARACTER) } else { text.find('\0') };
    let Some(offset) = culprit else { return Ok(text) };
    let line = text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
    let message = if malformed {
        format!("the text is not valid {}; save the file as UTF-8", encoding.name())
    } else {
        "the text holds a NUL byte, as UTF-16 without a byte-order mark does; save the file as UTF-8".into()
    };
    Err(Problem::new(file.at_line(line), message))
}

/// Reads `input` to its end, within [`MAX_FILE_BYTES`], and [decodes](decode) it.
pub fn read_text(input: impl Read, file: &Origin) -> Result<String, Problem> {
    let mut bytes = Vec::with_capacity(8 << 10);
    match input.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes) {
        Ok(size) if size > MAX_FILE_BYTES => Err(too_large(file)),
        Ok(_) => decode(&bytes, file).map(Cow::into_owned),
        Err(error) => Err(Problem::new(file.clone(), format_args!("the file cannot be read: {error}"))),
    }
}

pub(super) fn too_large(file: &Origin) -> Problem {
    Problem::new(
        file.clone(),
        format_args!("the file is larger than the limit of {} MiB; split it", MAX_FILE_BYTES >> 20),
    )
}
