//! The values of dotenv and INI files.

use super::{Leaf, Part, spell::Slot};

/// Each line without its end, and where it starts.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split('\n').scan(0, |next, line| Some((std::mem::replace(next, *next + line.len() + 1), line)))
}

fn leaf(end: usize, written: &str, path: String, text: String, slot: Slot) -> Leaf {
    Leaf { place: end - written.len()..end, path, text, slot }
}

pub(super) fn dotenv(text: &str) -> Option<Part> {
    text.lines().find(|line| line.starts_with("sops_mac="))?;
    let mut part = Part::default();
    for (start, line) in lines(text) {
        let end = start + line.len();
        match (line.strip_prefix('#'), line.split_once('=')) {
            (Some(comment), _) => {
                part.leaves.push(leaf(end, comment, ":".into(), comment.into(), Slot::LineComment))
            }
            (None, Some((key, value))) => match (key.strip_prefix("sops_"), value.replace("\\n", "\n")) {
                (Some(key), value) => {
                    part.metadata.push((key.to_owned(), value));
                    part.blocks.push(start..text.len().min(end + 1));
                }
                (None, plain) => part.leaves.push(leaf(end, value, format!("{key}:"), plain, Slot::Dotenv)),
            },
            (None, None) => {}
        }
    }
    Some(part)
}

pub(super) fn ini(text: &str) -> Option<Part> {
    let (block, _) = lines(text).find(|(_, line)| line.trim_end() == "[sops]")?;
    let (mut part, mut section, mut done) = (Part::default(), "DEFAULT", 0);
    part.blocks.push(text.len().min(text[..block].trim_end().len() + 1)..text.len());
    let mut comments: Vec<Leaf> = Vec::new();
    for (start, line) in lines(text) {
        let (end, line) = (start + line.trim_end().len(), line.trim());
        if start < done {
            continue;
        } else if let Some(comment) = line.strip_prefix([';', '#']).map(str::trim_start) {
            comments.push(leaf(end, comment, String::new(), comment.into(), Slot::LineComment));
            continue;
        } else if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            section = name;
        }
        // A comment belongs to what follows it.
        part.leaves.extend(comments.drain(..).map(|comment| Leaf { path: format!("{section}:"), ..comment }));
        let Some((key, written)) = line.split_once('=').map(|(key, value)| (key.trim(), value.trim())) else {
            continue;
        };
        let value = match written.starts_with(r#"""""#) {
            true => {
                let first = end - written.len() + 3;
                done = first + text.get(first..)?.find(r#"""""#)? + 3;
                &text[first..done - 3]
            }
            false => ['`', '"']
                .iter()
                .find_map(|quote| written.strip_prefix(*quote)?.strip_suffix(*quote))
                .unwrap_or(written),
        };
        match section {
            "sops" => part.metadata.push((key.to_owned(), value.replace("\\n", "\n"))),
            _ => part.leaves.push(leaf(end, written, format!("{section}:{key}:"), value.into(), Slot::Ini)),
        }
    }
    part.metadata.iter().any(|(key, _)| key == "mac").then_some(part)
}
