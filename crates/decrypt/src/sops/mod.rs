//! SOPS files. Each value is decrypted where it stands, so the rest of the text stays as it is.

mod cipher;
mod lines;
mod metadata;
mod spell;
mod tree;

use std::ops::Range;

use moorline_manifest::{Origin, decode};
use ring::digest::{Context, SHA256, SHA512, digest};

use self::{
    cipher::{Kind, MARK, Sealed},
    metadata::Metadata,
    spell::Slot,
};
use crate::{Error, Keys, Plain, values};

const TOOL: &str = "SOPS";
const ALTERED: &str = "its MAC does not match, so it was edited without sops, or merged; encrypt it anew";

/// All that one run of `sops` has written. A stream may hold several such parts.
#[derive(Default)]
struct Part {
    leaves: Vec<Leaf>,
    /// With the keys flattened, as they are in a dotenv file.
    metadata: Vec<(String, String)>,
    /// Where the metadata stands.
    blocks: Vec<Range<usize>>,
}

/// A value or a comment.
struct Leaf {
    place: Range<usize>,
    /// Each key on the way to it, followed by a colon.
    path: String,
    /// Its ciphertext, or else what it adds to the MAC.
    text: String,
    slot: Slot,
}

/// A leaf that was encrypted, with its plain bytes.
type Opened<'a> = (&'a Leaf, Kind, Vec<u8>);

/// A range of the file, with what replaces it in the printed text and in the one that keeps the lines.
struct Edit(Range<usize>, [String; 2]);

pub(crate) fn decrypt(name: &str, content: &[u8], keys: &Keys) -> Result<Option<Plain>, Error> {
    let is_utf_16 = matches!(content, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    if !is_utf_16 && memchr::memmem::find(content, MARK.as_bytes()).is_none() {
        return Ok(None);
    }
    let Ok(text) = decode(content, &Origin::new(name)) else { return Ok(None) };
    let text = text.replace("\r\n", "\n");
    let (format, parts) = match (lines::dotenv(&text), lines::ini(&text)) {
        (Some(part), _) => ("dotenv", vec![part]),
        (_, Some(part)) => ("ini", vec![part]),
        _ => tree::parts(name, &text)?,
    };
    if parts.is_empty() {
        return Ok(None);
    }
    let (mut edits, mut secrets) = (Vec::new(), Vec::new());
    for part in &parts {
        let is_manifest = part.leaves.iter().any(|leaf| leaf.path == "kind:");
        for (leaf, kind, plain) in part.open(&text, format, keys)? {
            if format == "binary" {
                return Ok(Some(Plain::whole(plain)));
            }
            edits.extend(leaf.slot.fill(leaf.place.clone(), kind, &plain));
            let is_name = is_manifest && values::IDENTITY.contains(&leaf.path.as_str());
            match kind {
                // With its mark, or a comment such as `# database` would hide that word everywhere.
                Kind::Comment => secrets.extend(["#", "; "].map(|mark| [mark.as_bytes(), &plain].concat())),
                Kind::Bool => {}
                _ => secrets.extend(Some(plain).filter(|_| !is_name)),
            }
        }
        let lines = |block: &Range<usize>| {
            if format == "yaml" { "#\n".repeat(text[block.clone()].lines().count()) } else { String::new() }
        };
        edits.extend(part.blocks.iter().map(|block| Edit(block.clone(), [String::new(), lines(block)])));
    }
    if format == "binary" {
        return Ok(Some(Plain::whole(Vec::new())));
    }
    edits.sort_by_key(|edit| (edit.0.start, edit.0.end));
    Ok(Some(Plain {
        printed: edited(&text, &edits, 0).into(),
        in_place: Some(edited(&text, &edits, 1)),
        values: secrets,
    }))
}

impl Part {
    /// The leaves that were encrypted, provided that the MAC matches.
    fn open(&self, text: &str, format: &'static str, keys: &Keys) -> Result<Vec<Opened<'_>>, Error> {
        let metadata = Metadata::read(&self.metadata);
        let key = metadata.data_key(keys, format)?;
        let (mut opened, mut mac, mut first_fault) = (Vec::new(), Context::new(&SHA512), None);
        if metadata.is_mac_only_of_encrypted {
            mac.update(digest(&SHA256, b"sops").as_ref());
        }
        for leaf in &self.leaves {
            let sealed = Sealed::parse(&leaf.text);
            match sealed.as_ref().and_then(|sealed| Some((sealed.kind, sealed.open_at(&key, &leaf.path)?))) {
                Some((kind, plain)) => {
                    if kind != Kind::Comment {
                        mac.update(&plain);
                    }
                    opened.push((leaf, kind, plain));
                }
                None if leaf.slot.is_comment() => {}
                // A field that is not encrypted may hold another file's ciphertext. The MAC tells that from damage.
                None => {
                    first_fault = first_fault.or(leaf.text.starts_with(MARK).then_some(leaf.place.start));
                    if !metadata.is_mac_only_of_encrypted {
                        mac.update(leaf.text.as_bytes());
                    }
                }
            }
        }
        let stored = Sealed::parse(metadata.mac).and_then(|sealed| sealed.open(&key, metadata.last_modified));
        if stored.as_deref() != Some(hex::encode_upper(mac.finish()).as_bytes()) {
            let line = first_fault.map(|start| text[..start].matches('\n').count() + 1);
            return Err(Error::Damaged { tool: TOOL, fault: ALTERED, line });
        }
        // A comment is listed for each map that it may belong to.
        opened.dedup_by_key(|(leaf, ..)| leaf.place.start);
        Ok(opened)
    }
}

fn edited(text: &str, edits: &[Edit], form: usize) -> String {
    let (mut result, mut end) = (String::new(), 0);
    for Edit(place, replacements) in edits {
        if let Some(between) = text.get(end..place.start) {
            result.extend([between, &replacements[form]]);
            end = place.end;
        }
    }
    result + text.get(end..).unwrap_or_default()
}
