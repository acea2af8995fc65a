//! `namePrefix` and `nameSuffix`.

use crate::{
    config::{Create, FieldSpecs},
    error::Result,
    fields::Text,
    limits::Written,
    resource::Resource,
    yaml::Node,
};

pub(crate) enum Affix {
    Prefix(Text),
    Suffix(Text),
}

impl Affix {
    pub(super) fn apply(&self, resource: &mut Resource, specs: &FieldSpecs) -> Result<()> {
        let (Self::Prefix(Text { value: affix, spot }) | Self::Suffix(Text { value: affix, spot })) = self;
        let original = resource.original_id().gvk;
        // These names are prescribed, or have a transformer of their own.
        if let (_, "CustomResourceDefinition" | "Namespace") | ("apiregistration.k8s.io", "APIService") =
            (original.group, original.kind)
        {
            return Ok(());
        }
        let written = Written::default();
        for spec in specs.iter().filter(|spec| spec.types.admit(original)).collect::<Vec<_>>() {
            if spec.path == "metadata/name" && !affix.is_empty() {
                resource.remember_id()?;
                match self {
                    Self::Prefix(_) => resource.past.prefixes.push(affix.as_str().into()),
                    Self::Suffix(_) => resource.past.suffixes.push(affix.as_str().into()),
                }
            }
            spec.apply(resource, Create::Scalar(spot), &mut |field| {
                let text = match self {
                    Self::Prefix(_) => [affix, field.text()].concat(),
                    Self::Suffix(_) => [field.text(), affix].concat(),
                };
                written.add(text.len(), spot)?;
                field.overwrite_scalar(Node::untyped(text, &field.spot))
            })?;
        }
        Ok(())
    }
}
