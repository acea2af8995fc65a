//! The transformers: what the fields of a kustomization and the built-in plugins do to objects.

mod field_path;
mod image;
mod names;
mod namespace;
mod replacement;
mod value_add;

pub(crate) use field_path::FieldPath;
pub(crate) use image::Image;
pub(crate) use names::Affix;
pub(crate) use namespace::Namespace;
pub(crate) use replacement::Replacement;
pub(crate) use value_add::ValueAdd;

use crate::{
    config::{Create, FieldSpecs},
    error::{Error, Result},
    fields::Fields,
    hash,
    limits::Written,
    patch::Patch,
    resource::Resource,
    resources::Resources,
    yaml::{Entry, Node, Spot, Tag},
};

pub(crate) enum Transformer {
    Affixes(Vec<Affix>, FieldSpecs),
    Hash,
    Image(Image, FieldSpecs),
    Namespace(Namespace),
    Pairs(Pairs),
    Patch(Patch),
    Replacements(Vec<Replacement>),
    Replicas(Replicas, FieldSpecs),
    ValueAdd(ValueAdd),
}

impl Transformer {
    pub(crate) fn run(&self, resources: &mut Resources) -> Result<()> {
        match self {
            Self::Affixes(affixes, specs) => affixes
                .iter()
                .try_for_each(|affix| resources.edit_all(|resource| affix.apply(resource, specs))),
            Self::Hash => resources.edit_all(hash::append),
            Self::Image(image, specs) => resources.edit_all(|resource| image.apply(resource, specs)),
            Self::Namespace(namespace) => namespace.run(resources),
            Self::Pairs(pairs) if pairs.pairs.is_empty() => Ok(()),
            Self::Pairs(pairs) => resources.edit_all(|resource| pairs.apply(resource)),
            Self::Patch(patch) => patch.run(resources),
            Self::Replacements(all) => all.iter().try_for_each(|replacement| replacement.run(resources)),
            Self::Replicas(replicas, specs) => replicas.run(resources, specs),
            Self::ValueAdd(value) => value.run(resources),
        }
    }
}

/// Labels or annotations, and the maps that get them.
pub(crate) struct Pairs {
    pub(crate) pairs: Vec<Entry>,
    pub(crate) specs: FieldSpecs,
}

impl Pairs {
    fn apply(&self, resource: &mut Resource) -> Result<()> {
        let written = Written::default();
        for Entry { key, value, .. } in &self.pairs {
            let linked = Node { link: Some(resource.new_link()), ..value.clone() };
            resource.edit_fields(&self.specs, Create::Map(&value.spot), &mut |map| {
                if !map.is_map() && !map.is_null() {
                    return Err(map.mismatch("a map, since labels or annotations are added here"));
                }
                map.set(key, linked.clone());
                written.add(key.len(), &value.spot)
            })?;
        }
        Ok(())
    }
}

/// An entry of `replicas`.
pub(crate) struct Replicas {
    name: String,
    count: i64,
    spot: Spot,
}

impl Replicas {
    pub(crate) fn read(fields: &mut Fields) -> Result<Self> {
        Ok(Self { name: fields.string("name")?, count: fields.integer("count")?, spot: fields.spot.clone() })
    }

    fn run(&self, resources: &mut Resources, specs: &FieldSpecs) -> Result<()> {
        let count = Node::scalar(self.count.to_string(), Tag::Int, &self.spot);
        let mut found = false;
        for spec in specs {
            let is_meant = |resource: &Resource| {
                resource.all_ids().any(|id| id.name == self.name && spec.types.admit(id.gvk))
            };
            for position in resources.named(&self.name, is_meant) {
                found = true;
                resources.edit(position, |resource| {
                    spec.apply(resource, Create::Scalar(&self.spot), &mut |field| {
                        field.overwrite_scalar(count.clone())
                    })
                })?;
            }
        }
        let missing =
            || Error::invalid(&self.spot, format!("no object that has replicas is named {:?}", self.name));
        found.then_some(()).ok_or_else(missing)
    }
}
