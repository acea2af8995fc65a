//! ConfigMaps and Secrets made from literals and files.

use std::{collections::HashSet, path::Path, rc::Rc};

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::{
    directory::Directory,
    error::{Error, Result},
    fields::{Fields, Text},
    limits::Written,
    provenance::ORIGIN,
    resource::{MARK, Resource, string_map},
    resources::Resources,
    yaml::{Entry, Node, Spot, Style, Tag},
};

/// Go reads no further in an env file than a line of this length.
const LONGEST_ENV_LINE: usize = 64 * 1024 - 1;

#[derive(Default)]
pub(crate) struct GeneratorOptions {
    labels: Vec<Entry>,
    annotations: Vec<Entry>,
    no_hash: bool,
    immutable: bool,
}

impl GeneratorOptions {
    pub(crate) fn read(fields: &mut Fields) -> Result<Self> {
        Ok(Self {
            labels: fields.pairs("labels")?,
            annotations: fields.pairs("annotations")?,
            no_hash: fields.flag("disableNameSuffixHash")?,
            immutable: fields.flag("immutable")?,
        })
    }

    fn over(&self, common: &Self) -> Self {
        Self {
            labels: [&common.labels[..], &self.labels].concat(),
            annotations: [&common.annotations[..], &self.annotations].concat(),
            no_hash: self.no_hash || common.no_hash,
            immutable: self.immutable || common.immutable,
        }
    }
}

pub(crate) struct Generator {
    /// `ConfigMap` or `Secret`.
    pub(crate) kind: &'static str,
    pub(crate) name: String,
    pub(crate) namespace: String,
    pub(crate) envs: Vec<Text>,
    secret_type: String,
    behavior: String,
    literals: Vec<Text>,
    files: Vec<Text>,
    options: GeneratorOptions,
    /// The `generatorOptions` of its kustomization.
    common: Rc<GeneratorOptions>,
    spot: Spot,
}

impl Generator {
    pub(crate) fn read(
        fields: &mut Fields,
        kind: &'static str,
        common: &Rc<GeneratorOptions>,
    ) -> Result<Self> {
        Ok(Self {
            kind,
            name: fields.string("name")?,
            namespace: fields.string("namespace")?,
            envs: fields.texts("envs")?,
            secret_type: if kind == "Secret" { fields.string("type")? } else { String::new() },
            behavior: fields.string("behavior")?,
            literals: fields.texts("literals")?,
            files: fields.texts("files")?,
            options: fields.nested("options", GeneratorOptions::read)?.unwrap_or_default(),
            common: Rc::clone(common),
            spot: fields.spot.clone(),
        })
    }

    /// Adds the generated object, or lets it take the place of an earlier one.
    pub(crate) fn place(&self, new: Resource, resources: &mut Resources) -> Result<()> {
        let found = resources.find(new.id(), &self.spot)?;
        let message = match (found, self.behavior.as_str()) {
            (Some(position), "merge" | "replace") => {
                return resources.edit(position, |old| self.succeed(old, new));
            }
            (Some(_), _) => format!("{} exists already; set behavior to merge or replace", new.id()),
            (None, "merge" | "replace") => format!("there is no {} to {}", new.id(), self.behavior),
            (None, _) => return resources.push(new),
        };
        Err(Error::invalid(&self.spot, message))
    }

    fn succeed(&self, old: &mut Resource, mut new: Resource) -> Result<()> {
        if old.kind() != self.kind {
            return Err(Error::invalid(
                &self.spot,
                format!("a patch has made this {} a {}", self.kind, old.kind()),
            ));
        }
        for field in ["labels", "annotations"] {
            // The past is that of the old object, if it has one.
            let own = new.strings(field).iter().filter(|entry| &*entry.key != MARK);
            new.set_strings(field, old.strings(field).iter().chain(own).cloned().collect());
        }
        new.set_place(old.name(), old.namespace());
        if self.behavior == "merge" {
            for field in ["data", "binaryData"] {
                let entries =
                    |node: Option<Node>| node.map(|node| node.entries().to_vec()).unwrap_or_default();
                let mut merged = [entries(old.node.remove(field)), entries(new.node.remove(field))].concat();
                for entry in merged.iter_mut().filter(|entry| entry.value.is_null()) {
                    entry.value = Node::string("", &entry.value.spot);
                }
                if !merged.is_empty() {
                    new.node.set(field, string_map(merged, &self.spot));
                }
            }
            if let Some(origin) = old.annotation(ORIGIN) {
                new.set_string("annotations", ORIGIN, origin);
            }
        }
        old.past.needs_hash &= new.past.needs_hash;
        old.node = new.node;
        Ok(())
    }

    pub(crate) fn object(&self, directory: &Directory) -> Result<Resource> {
        if self.name.is_empty() {
            return Err(Error::invalid(&self.spot, "the generator has no name"));
        }
        let text = |text: &str| Node::string(text, &self.spot);
        let header = vec![Entry::new("apiVersion", text("v1")), Entry::new("kind", text(self.kind))];
        let mut resource = Resource::new(Node::map(header, &self.spot));
        for (field, value) in [("name", &self.name), ("namespace", &self.namespace)] {
            if !value.is_empty() {
                resource.set_metadata(field, text(value));
            }
        }
        let options = self.options.over(&self.common);
        resource.set_strings("labels", options.labels);
        resource.set_strings("annotations", options.annotations);
        resource.past_mut().needs_hash = !options.no_hash;

        let is_secret = self.kind == "Secret";
        let (mut data, mut binary) = (Vec::new(), Vec::new());
        for Pair { key, value, spot } in self.pairs(directory)? {
            match std::str::from_utf8(&value) {
                _ if is_secret => data.push(Entry::new(key, base64_lines(&value, &spot))),
                Ok(text) => data.push(Entry::new(key, Node::string(text, &spot).quoted_if_ambiguous())),
                Err(_) => binary.push(Entry::new(key, base64_lines(&value, &spot))),
            }
        }
        for (field, entries) in [("data", data), ("binaryData", binary)] {
            if !entries.is_empty() || (is_secret && field == "data") {
                resource.node.set(field, Node::map(entries, &self.spot));
            }
        }
        if is_secret {
            resource
                .node
                .set("type", text(if self.secret_type.is_empty() { "Opaque" } else { &self.secret_type }));
        }
        if options.immutable {
            resource.node.set("immutable", Node::scalar("true", Tag::Bool, &self.spot));
        }
        resource.weight = resource.node.weight();
        Ok(resource)
    }

    fn pairs(&self, directory: &Directory) -> Result<Vec<Pair>> {
        let (mut pairs, written) = (Vec::new(), Written::default());
        let mut add = |pair: Pair| {
            written.add(pair.key.len() + pair.value.len(), &pair.spot)?;
            pairs.push(pair);
            Ok(())
        };
        for path in &self.envs {
            let file = directory.file(path)?;
            env_pairs(&file.bytes, &file.top, &mut add)?;
        }
        self.literals.iter().try_for_each(|source| add(literal_pair(source)?))?;
        self.files.iter().try_for_each(|source| add(file_pair(source, directory)?))?;
        let mut keys = HashSet::new();
        match pairs.iter().find(|pair| !keys.insert(pair.key.clone())) {
            Some(twin) => {
                Err(Error::invalid(&twin.spot, format!("{} has a key twice; this is the second", self.name)))
            }
            None => Ok(pairs),
        }
    }
}

struct Pair {
    key: String,
    value: Vec<u8>,
    spot: Spot,
}

fn env_pairs(bytes: &[u8], top: &Spot, add: &mut impl FnMut(Pair) -> Result<()>) -> Result<()> {
    let text = std::str::from_utf8(bytes)
        .map_err(|_| Error::invalid(top, "this is not UTF-8; save the file as UTF-8"))?;
    if !text.contains('\n') && text.trim_end().contains('\r') {
        return Err(Error::invalid(
            top,
            "kustomize would take this for one line; save it with LF or CRLF line ends",
        ));
    }
    for (index, line) in text.strip_prefix('\u{feff}').unwrap_or(text).split('\n').enumerate() {
        let spot = top.below(index + 1);
        if line.len() >= LONGEST_ENV_LINE {
            return Err(Error::unsupported(&spot, "a line of 64 KiB in an env file"));
        }
        let line = line.strip_suffix('\r').unwrap_or(line).trim_start();
        let (key, value) = line.split_once('=').unwrap_or((line, ""));
        if !key.is_empty() && !key.starts_with('#') {
            add(Pair { key: key.to_owned(), value: value.into(), spot })?;
        }
    }
    Ok(())
}

fn literal_pair(source: &Text) -> Result<Pair> {
    let pair = source.value.split_once('=').filter(|(key, _)| !key.is_empty());
    let (key, value) = pair.ok_or_else(|| Error::invalid(&source.spot, "write a literal as key=value"))?;
    let unquoted = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
    Ok(Pair { key: key.to_owned(), value: unquoted.unwrap_or(value).into(), spot: source.spot.clone() })
}

fn file_pair(source: &Text, directory: &Directory) -> Result<Pair> {
    let (key, path) = match source.value.split_once('=') {
        None => (
            Path::new(&source.value).file_name().and_then(|name| name.to_str()).unwrap_or_default(),
            &*source.value,
        ),
        Some((key, path)) if !key.is_empty() && !path.is_empty() && !path.contains('=') => (key, path),
        Some(_) => return Err(Error::invalid(&source.spot, "write a file as path or as key=path")),
    };
    let file = directory.file(&Text { value: path.to_owned(), spot: source.spot.clone() })?;
    Ok(Pair { key: key.to_owned(), value: file.bytes.clone(), spot: source.spot.clone() })
}

/// Kustomize breaks base64 into lines, and the breaks count towards the hash.
fn base64_lines(bytes: &[u8], spot: &Spot) -> Node {
    const WIDTH: usize = 70;
    let encoded = BASE64_STANDARD.encode(bytes);
    if encoded.len() < WIDTH {
        return Node::string(encoded, spot).quoted_if_ambiguous();
    }
    let lines = encoded.as_bytes().chunks(WIDTH).flat_map(|line| line.iter().chain(b"\n"));
    Node {
        style: Style::Literal,
        ..Node::string(lines.map(|byte| char::from(*byte)).collect::<String>(), spot)
    }
}
