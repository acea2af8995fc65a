//! `patches`, `patchesStrategicMerge` and `patchesJson6902`: reading them and finding their objects.

mod json;
mod merge;
mod schema;

use std::sync::Arc;

use self::json::JsonPatch;
use crate::{
    directory::Directory,
    error::{Error, Result},
    fields::{Fields, Text},
    files::File,
    resource::Resource,
    resources::Resources,
    select::Selector,
    yaml::{Entry, Node, Spot},
};

/// Each form has its own ways in kustomize, which show in the objects.
pub(crate) enum Patch {
    /// Objects that are merged into those of the same identity.
    Merge(Vec<Resource>, Renames),
    /// The same from `patchesStrategicMerge`, where each acts as if it had a target.
    LegacyMerge(Vec<Resource>),
    TargetedMerge(Box<Selector>, Resource, Renames),
    Json(Box<Selector>, JsonPatch),
    /// From `patchesJson6902`, where references do not follow a change of name.
    LegacyJson(Box<Selector>, JsonPatch),
}

/// The `options` of a patch.
#[derive(Clone, Copy, Default)]
pub(crate) struct Renames {
    name: bool,
    kind: bool,
}

impl Renames {
    fn read(fields: &mut Fields) -> Result<Self> {
        let options = fields.nested("options", |fields| {
            Ok(Self { name: fields.flag("allowNameChange")?, kind: fields.flag("allowKindChange")? })
        });
        Ok(options?.unwrap_or_default())
    }
}

impl Patch {
    /// Reads an entry of `patches`, which may be of either kind.
    pub(crate) fn read(fields: &mut Fields, directory: &Directory) -> Result<Self> {
        let (target, renames) =
            (fields.nested("target", Selector::read)?.map(Box::new), Renames::read(fields)?);
        let inline = fields.text("patch")?.map(Text::trimmed).filter(|text| !text.value.is_empty());
        let file = body(inline, fields, directory)?;
        let objects = match directory.objects(&file) {
            Err(_) if looks_like_list(&file.text()?) => {
                let target =
                    target.ok_or_else(|| Error::invalid(fields.spot, "a JSON patch needs a target"))?;
                return Ok(Self::Json(target, JsonPatch::read(&file, directory)?));
            }
            objects => objects?,
        };
        match (target, objects) {
            (None, _) => Ok(Self::Merge(objects.to_vec(), renames)),
            (Some(target), []) => {
                Ok(Self::Json(target, JsonPatch::read(&file, directory).unwrap_or_default()))
            }
            (Some(target), [only]) => Ok(Self::TargetedMerge(target, only.clone(), renames)),
            (Some(_), _) => {
                Err(Error::invalid(fields.spot, "a patch with a target can have only one document"))
            }
        }
    }

    /// Reads an entry of `patchesJson6902`, whose text may be in the field `inline`.
    pub(crate) fn read_json(fields: &mut Fields, inline: &str, directory: &Directory) -> Result<Self> {
        Renames::read(fields)?;
        let target = fields.nested("target", Selector::read)?.filter(Selector::has_name);
        let target =
            target.ok_or_else(|| Error::invalid(fields.spot, "this patch needs a target with a name"))?;
        let file = body(fields.text(inline)?, fields, directory)?;
        let patch = JsonPatch::read(&file, directory)?;
        if patch.is_empty() {
            return Err(Error::invalid(fields.spot, "the patch is empty"));
        }
        Ok(Self::LegacyJson(target.into(), patch))
    }

    /// Reads a `PatchStrategicMergeTransformer`.
    pub(crate) fn read_merges(fields: &mut Fields, directory: &Directory) -> Result<Self> {
        let entries: Vec<_> = fields.texts("paths")?.into_iter().chain(fields.text("patches")?).collect();
        if entries.is_empty() {
            return Err(Error::invalid(fields.spot, "the transformer has neither paths nor patches"));
        }
        Self::from_merge_entries(&entries, directory)
    }

    /// Loads the entries of `patchesStrategicMerge`, which are inline objects or files.
    pub(crate) fn from_merge_entries(entries: &[Text], directory: &Directory) -> Result<Self> {
        let mut patches = Vec::new();
        for entry in entries {
            match entry.inline_objects(directory)? {
                Some(objects) => patches.extend(objects),
                None => patches.extend_from_slice(directory.objects(&*directory.file(entry)?)?),
            }
        }
        match entries.first() {
            Some(entry) if patches.is_empty() => {
                Err(Error::invalid(&entry.spot, "these patches are all empty"))
            }
            _ => Ok(Self::LegacyMerge(patches)),
        }
    }

    pub(crate) fn run(&self, resources: &mut Resources) -> Result<()> {
        match self {
            Self::Merge(patches, renames) => patches.iter().try_for_each(|patch| {
                let position = namesake(patch, resources)?;
                resources.edit(position, |resource| merge_into(resource, &patch.node, *renames))
            }),
            Self::LegacyMerge(patches) => patches.iter().try_for_each(|patch| {
                merge_into_each(&[namesake(patch, resources)?], patch, Renames::default(), resources)
            }),
            Self::TargetedMerge(target, patch, renames) => {
                merge_into_each(&target.patch_targets(resources), patch, *renames, resources)
            }
            Self::Json(target, patch) | Self::LegacyJson(target, patch) => {
                target.patch_targets(resources).into_iter().try_for_each(|position| {
                    resources.edit(position, |resource| {
                        if let Self::Json(..) = self {
                            resource.remember_id()?;
                        }
                        apply_json(resource, patch)
                    })
                })
            }
        }
    }
}

/// The text of a patch, from `inline` or from the file in the field `path`.
fn body(inline: Option<Text>, fields: &mut Fields, directory: &Directory) -> Result<Arc<File>> {
    match (inline, fields.text("path")?) {
        (Some(text), None) => Ok(Arc::new(text.into_file())),
        (None, Some(path)) => directory.file(&path),
        _ => Err(Error::invalid(fields.spot, "give either the path of a patch or its text")),
    }
}

fn looks_like_list(text: &str) -> bool {
    let is_content = |line: &&str| !line.is_empty() && !line.starts_with('#') && !line.starts_with("---");
    text.lines().map(str::trim_start).find(is_content).is_some_and(|line| line.starts_with(['-', '[']))
}

fn namesake(patch: &Resource, resources: &mut Resources) -> Result<usize> {
    let spot: &Spot = &patch.node.spot;
    let missing = || Error::invalid(spot, format!("there is no {} to patch", patch.id()));
    resources.find(patch.id(), spot)?.ok_or_else(missing)
}

fn merge_into_each(
    positions: &[usize],
    patch: &Resource,
    renames: Renames,
    resources: &mut Resources,
) -> Result<()> {
    let mut patch = patch.clone();
    // So `null` does not remove a label here: it becomes the text "null".
    patch.stringify("labels");
    patch.stringify("annotations");
    patch.node.remove("apiVersion");
    for position in positions {
        resources.edit(*position, |resource| merge_into(resource, &patch.node, renames))?;
    }
    resources.check_distinct()
}

fn merge_into(resource: &mut Resource, patch: &Node, renames: Renames) -> Result<()> {
    let [kind, name, namespace] = [resource.kind(), resource.name(), resource.namespace()].map(str::to_owned);
    if renames.name || renames.kind {
        resource.remember_id()?;
    }
    merge::apply(&mut resource.node, patch)?;
    resource.spread_linked_edits();
    if resource.node.is_empty() {
        return Ok(());
    }
    if !renames.kind {
        let spot = resource.node.spot.clone();
        resource.node.set("kind", Node::untyped(kind, &spot));
    }
    let name = if renames.name { resource.name().to_owned() } else { name };
    resource.set_place(&name, &namespace);
    resource.forget_if_unmarked();
    Ok(())
}

fn apply_json(resource: &mut Resource, patch: &JsonPatch) -> Result<()> {
    let is_internal = |entry: &&Entry| entry.key.starts_with("internal.config.kubernetes.io");
    let internal: Vec<_> = resource.strings("annotations").iter().filter(is_internal).cloned().collect();
    resource.node = patch.apply(&resource.node)?;
    resource.check_annotation_shapes()?;
    resource.set_strings("annotations", [resource.strings("annotations"), &internal].concat());
    Ok(())
}
