//! `images`.

use regex::Regex;

use crate::{
    config::{Create, FieldSpecs},
    error::Result,
    fields::Fields,
    limits::Written,
    resource::Resource,
    select,
    yaml::{Node, Spot},
};

pub(crate) struct Image {
    name: String,
    /// Kustomize takes the name for a regular expression. Only needed if that makes a difference.
    pattern: Option<Regex>,
    new_name: String,
    new_tag: String,
    digest: String,
    tag_suffix: String,
    spot: Spot,
}

impl Image {
    pub(crate) fn read(fields: &mut Fields) -> Result<Self> {
        let name = fields.string("name")?;
        let version = "[-a-zA-Z0-9_.{}]*";
        let compile = || select::compile(&format!("^{name}(:{version})?(@sha256:{version})?$"), fields.spot);
        Ok(Self {
            pattern: (!select::is_word(&name)).then(compile).transpose()?,
            name,
            new_name: fields.string("newName")?,
            new_tag: fields.string("newTag")?,
            digest: fields.string("digest")?,
            tag_suffix: fields.string("tagSuffix")?,
            spot: fields.spot.clone(),
        })
    }

    /// A field that both the search for containers and a spec find is changed twice, as in kustomize.
    pub(super) fn apply(&self, resource: &mut Resource, specs: &FieldSpecs) -> Result<()> {
        if resource.kind() == "CustomResourceDefinition" {
            return Ok(());
        }
        let written = &Written::default();
        self.update_containers(&mut resource.node, written)?;
        resource.edit_fields(specs, Create::Nothing, &mut |field| self.update(field, written))
    }

    /// Updates the lists of containers at any depth, in any kind.
    fn update_containers(&self, node: &mut Node, written: &Written) -> Result<()> {
        for item in node.items_mut().into_iter().flatten() {
            self.update_containers(item, written)?;
        }
        for entry in node.entries_mut().into_iter().flatten() {
            self.update_containers(&mut entry.value, written)?;
            if matches!(&*entry.key, "containers" | "initContainers") {
                for container in entry.value.items_mut().into_iter().flatten() {
                    if !container.is_map() && !container.is_null() {
                        return Err(container.mismatch("a container"));
                    }
                    container.get_mut("image").map_or(Ok(()), |field| self.update(field, written))?;
                }
            }
        }
        Ok(())
    }

    fn update(&self, field: &mut Node, written: &Written) -> Result<()> {
        if !field.is_scalar() {
            return Err(field.mismatch("the name of an image"));
        }
        if self.matches(field.text()) {
            field.overwrite(Node::untyped(self.rewrite(field.text()), &self.spot));
            written.add(field.text().len(), &self.spot)?;
        }
        Ok(())
    }

    fn matches(&self, image: &str) -> bool {
        let in_version = |c: char| c.is_ascii_alphanumeric() || "-_.{}".contains(c);
        match &self.pattern {
            Some(pattern) => pattern.is_match(image),
            None => select::after_word(&self.name, image).is_some_and(|rest| {
                let rest = [":", "@sha256:"].into_iter().fold(rest, |rest, mark| {
                    rest.strip_prefix(mark).map_or(rest, |version| version.trim_start_matches(in_version))
                });
                rest.is_empty()
            }),
        }
    }

    fn rewrite(&self, image: &str) -> String {
        // A colon before the first slash belongs to the registry's port.
        let (registry, rest) = image.split_at(image.find('/').unwrap_or(0));
        let (rest, digest) = rest.split_once('@').unwrap_or((rest, ""));
        let (name, tag) = rest.split_once(':').unwrap_or((rest, ""));
        let (tag, digest) = match (self.new_tag.as_str(), self.digest.as_str(), self.tag_suffix.as_str()) {
            ("", "", "") => (tag.to_owned(), digest),
            ("", "", suffix) => ([tag, suffix].concat(), ""),
            (tag, digest, _) => (tag.to_owned(), digest),
        };
        let mut image =
            if self.new_name.is_empty() { [registry, name].concat() } else { self.new_name.clone() };
        for (mark, part) in [(":", tag.as_str()), ("@", digest)] {
            if !part.is_empty() {
                image.extend([mark, part]);
            }
        }
        image
    }
}
