//! The `ValueAddTransformer`, which most often names a namespace after a directory.

use super::{
    Namespace,
    field_path::{FieldPath, Visit},
};
use crate::{
    directory::Directory,
    error::{Error, Result},
    fields::{Fields, Text},
    resources::Resources,
    select::Selector,
    yaml::Node,
};

pub(crate) struct ValueAdd {
    value: Text,
    /// Which objects, and which field unless it is the namespace.
    targets: Vec<(Option<Selector>, Option<FieldPath>)>,
}

impl ValueAdd {
    pub(crate) fn read(fields: &mut Fields, directory: &Directory) -> Result<Self> {
        let value = fields
            .text("value")?
            .unwrap_or_else(|| Text { value: directory.name(), spot: fields.spot.clone() });
        let targets = fields.list("targets", |fields| {
            let path = fields.string("fieldPath")?;
            if fields.integer("filePathPosition")? != 0 || path.contains(['[', '*', '\\']) {
                return Err(Error::unsupported(fields.spot, "this target of a ValueAddTransformer"));
            }
            let path = (path != "metadata/namespace")
                .then(|| FieldPath::parse(&path.replace('.', "\\.").replace('/', "."), fields.spot));
            Ok((fields.nested("selector", Selector::read)?, path.transpose()?))
        })?;
        if targets.is_empty() {
            return Err(Error::invalid(fields.spot, "the transformer has no targets"));
        }
        Ok(Self { value, targets })
    }

    pub(super) fn run(&self, resources: &mut Resources) -> Result<()> {
        let Text { value, spot } = &self.value;
        let namespace = Namespace::new(self.value.clone(), Vec::new());
        let text = Node::untyped(value.as_str(), spot);
        for (selector, path) in &self.targets {
            let positions = match selector {
                Some(selector) => selector.patch_targets(resources),
                None => resources.select(None, |_| true),
            };
            for position in positions {
                resources.edit(position, |resource| {
                    let Some(path) = path else { return namespace.apply(resource) };
                    let edit = &mut |field: &mut Node| field.overwrite_scalar(text.clone());
                    path.visit(&mut resource.node, &mut Visit { blank: Some(Node::untyped("", spot)), edit })
                        .map(drop)
                })?;
            }
        }
        Ok(())
    }
}
