//! `generators` and `transformers`: objects that configure kustomize's built-in plugins.

use std::rc::Rc;

use crate::{
    config::{FieldSpec, FieldSpecs},
    directory::Directory,
    error::{Error, Result},
    fields::{Fields, Text},
    generate::Generator,
    layer::Layer,
    patch::Patch,
    provenance::{BuildMetadata, Provenance},
    resource::Resource,
    transform::{Affix, Image, Namespace, Pairs, Replacement, Replicas, Transformer, ValueAdd},
};

/// The configuration of a plugin.
pub(crate) struct Plugin(Resource);

/// Reads the entries, which are inline objects, files or kustomizations. The inline ones come first.
pub(crate) fn load(
    entries: &[Text],
    kustomization: &Provenance,
    directory: &Directory,
    metadata: BuildMetadata,
) -> Result<Vec<Plugin>> {
    let (mut layer, mut paths) = (Layer::default(), Vec::new());
    for entry in entries {
        let Some(objects) = entry.inline_objects(directory)? else {
            paths.push(entry.clone());
            continue;
        };
        for mut object in objects {
            metadata.note_origin(&mut object, || kustomization.clone())?;
            layer.resources.push(object)?;
        }
    }
    layer.gather(&paths, directory, metadata)?;
    Ok(layer.resources.into_vec().into_iter().map(Plugin).collect())
}

impl Plugin {
    pub(crate) fn provenance(&self) -> Provenance {
        let file = self.0.provenance.as_deref().cloned().unwrap_or_default();
        file.configuring(self.0.kind(), self.0.name(), self.0.namespace())
    }

    pub(crate) fn generator(&self) -> Result<Generator> {
        let kind = match self.0.kind() {
            "ConfigMapGenerator" => "ConfigMap",
            "SecretGenerator" => "Secret",
            _ => return Err(self.unknown()),
        };
        let mut generator = self.read(|fields| Generator::read(fields, kind, &Rc::default()))?;
        for (field, default) in
            [(&mut generator.name, self.0.name()), (&mut generator.namespace, self.0.namespace())]
        {
            if field.is_empty() {
                default.clone_into(field);
            }
        }
        Ok(generator)
    }

    pub(crate) fn transformer(&self, directory: &Directory) -> Result<Transformer> {
        self.read(|fields| {
            let text = |fields: &mut Fields, name| {
                Ok::<_, Error>(fields.text(name)?.unwrap_or_else(|| Text::empty(fields.spot)))
            };
            Ok(match self.0.kind() {
                "AnnotationsTransformer" => Transformer::Pairs(pairs(fields, "annotations")?),
                "LabelTransformer" => Transformer::Pairs(pairs(fields, "labels")?),
                "HashTransformer" => Transformer::Hash,
                "ImageTagTransformer" => {
                    let image = fields.nested("imageTag", |fields| {
                        fields.converts = true;
                        Image::read(fields)
                    })?;
                    let image = image.ok_or_else(|| self.unknown())?;
                    Transformer::Image(image, specs(fields)?)
                }
                "NamespaceTransformer" => {
                    let name = Text { value: self.0.namespace().to_owned(), spot: fields.spot.clone() };
                    Transformer::Namespace(Namespace::new(name, specs(fields)?).with_options(fields)?)
                }
                "PatchTransformer" => Transformer::Patch(Patch::read(fields, directory)?),
                "PatchJson6902Transformer" => {
                    Transformer::Patch(Patch::read_json(fields, "jsonOp", directory)?)
                }
                "PatchStrategicMergeTransformer" => {
                    Transformer::Patch(Patch::read_merges(fields, directory)?)
                }
                "PrefixTransformer" => affixes(vec![Affix::Prefix(text(fields, "prefix")?)], fields)?,
                "SuffixTransformer" => affixes(vec![Affix::Suffix(text(fields, "suffix")?)], fields)?,
                "PrefixSuffixTransformer" => affixes(
                    vec![Affix::Prefix(text(fields, "prefix")?), Affix::Suffix(text(fields, "suffix")?)],
                    fields,
                )?,
                "ReplacementTransformer" => {
                    Transformer::Replacements(Replacement::read_all(fields, directory)?)
                }
                "ReplicaCountTransformer" => {
                    let replicas = fields.nested("replica", Replicas::read)?.ok_or_else(|| self.unknown())?;
                    Transformer::Replicas(replicas, specs(fields)?)
                }
                "ValueAddTransformer" => Transformer::ValueAdd(ValueAdd::read(fields, directory)?),
                _ => return Err(self.unknown()),
            })
        })
    }

    fn read<T>(&self, read: impl FnOnce(&mut Fields) -> Result<T>) -> Result<T> {
        if self.0.node.text_of("apiVersion") != "builtin" {
            return Err(self.unknown());
        }
        Fields::read_leniently(&self.0.node.through_json()?, read)
    }

    fn unknown(&self) -> Error {
        let api_version = self.0.node.text_of("apiVersion");
        Error::unsupported(&self.0.node, format_args!("the plugin {api_version}/{}", self.0.kind()))
    }
}

fn specs(fields: &mut Fields) -> Result<FieldSpecs> {
    fields.list("fieldSpecs", FieldSpec::read)
}

fn pairs(fields: &mut Fields, name: &str) -> Result<Pairs> {
    fields.converts = true;
    Ok(Pairs { pairs: fields.pairs(name)?, specs: specs(fields)? })
}

fn affixes(affixes: Vec<Affix>, fields: &mut Fields) -> Result<Transformer> {
    let specs = specs(fields)?;
    if specs.is_empty() {
        return Err(Error::invalid(fields.spot, "the transformer has no fieldSpecs"));
    }
    Ok(Transformer::Affixes(affixes, specs))
}
