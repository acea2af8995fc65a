//! The `kustomize` engine: an overlay that prefixes names, and patches fields of the claim in.

use std::{fs, io, path::Path};

use moorline_manifest::{Meta, Object, Origin, Problem, Problems, to_yaml};
use moorline_render::{Options, Rendered, Source};
use serde_json::{Map, Value, json};

use super::{RenderError, stable_metadata};
use crate::definition::{Binding, Kustomize, Overlay};

/// What messages call the overlay. Its directory's name differs from render to render.
const SHOWN_AS: &str = "overlay";
/// The keys that a strategic merge obeys, where it should store them.
const DIRECTIVES: [&str; 4] = ["$patch", "$retainKeys", "$setElementOrder", "$deleteFromPrimitiveList"];

/// Builds an overlay on the kustomization at `base`, a path from `root`.
pub(super) async fn build(
    settings: &Kustomize,
    root: &Path,
    base: &str,
    claim: &Object,
    options: &Options,
) -> Result<Rendered, RenderError> {
    let files = files(settings, base, claim)?;
    let write = || -> io::Result<_> {
        let directory = tempfile::Builder::new().prefix(".overlay-").tempdir_in(root)?;
        files.iter().try_for_each(|(name, value)| fs::write(directory.path().join(name), to_yaml(value)))?;
        Ok(directory)
    };
    let directory = write()
        .map_err(|error| Problem::new(Origin::new(SHOWN_AS), format!("cannot be written: {error}")))?;
    let name = directory.path().file_name().unwrap_or_default().to_string_lossy();
    let rename = |problem: Problem| {
        let file = Origin::new(problem.origin.file().replace(&*name, SHOWN_AS));
        let origin = problem.origin.line().map_or_else(|| file.clone(), |line| file.at_line(line));
        Problem::new(origin, problem.message.replace(&*name, SHOWN_AS))
    };
    match moorline_render::render(&[Source::Kustomization(name.as_ref().into())], options)
        .await
        .map_err(RenderError::from)
    {
        Ok(mut rendered) => {
            for object in rendered.objects.iter_mut().filter(|object| object.origin().file().contains(&*name))
            {
                *object.locator_mut() = Origin::new(base).into();
            }
            rendered.notices = rendered.notices.into_iter().map(rename).collect();
            Ok(rendered)
        }
        Err(RenderError::Input(Problems(problems))) => {
            Err(Problems(problems.into_iter().map(rename).collect()).into())
        }
        Err(other) => Err(other),
    }
}

fn files(settings: &Kustomize, base: &str, claim: &Object) -> Result<Vec<(String, Value)>, Problem> {
    let (mut kustomization, mut files) = (settings.kustomization.clone(), Vec::new());
    kustomization.insert("namePrefix".to_owned(), format!("{}-", claim.name()).into());
    append(&mut kustomization, "resources", format!("../{base}").into());
    let mut source = claim.value().clone();
    source["metadata"] = stable_metadata(claim);
    for (index, overlay) in settings.overlays.iter().enumerate() {
        let patch = patch(overlay, &source).map_err(|fault| Problem::new(claim.origin().clone(), fault))?;
        let name = format!("patch-{index}.yaml");
        append(&mut kustomization, "patches", json!({"path": name}));
        files.push((name, patch));
    }
    files.push(("kustomization.yaml".to_owned(), kustomization.into()));
    Ok(files)
}

fn append(map: &mut Map<String, Value>, key: &str, item: Value) {
    match map.get_mut(key) {
        Some(Value::Array(items)) => items.push(item),
        _ => drop(map.insert(key.to_owned(), json!([item]))),
    }
}

fn patch(overlay: &Overlay, claim: &Value) -> Result<Value, String> {
    let mut patch =
        json!({"apiVersion": overlay.api_version, "kind": overlay.kind, "metadata": {"name": overlay.name}});
    for Binding { from, to } in &overlay.bindings {
        let Some(value) = read(claim, from)? else { continue };
        if has_directive(value) {
            return Err(format!(
                "{from} holds a patch directive such as $patch, and a claim may hold only data"
            ));
        }
        let place = to.split('.').try_fold(&mut patch, |value, key| {
            if value.is_null() {
                *value = json!({});
            }
            Some(value.as_object_mut()?.entry(key).or_insert(Value::Null))
        });
        *place.ok_or_else(|| format!("the binding to {to} leads through a value that is not a map"))? =
            value.clone();
    }
    Ok(patch)
}

/// Nothing if the field is absent or null, so that the base's value stays.
fn read<'a>(claim: &'a Value, path: &str) -> Result<Option<&'a Value>, String> {
    let found = path.split('.').try_fold(claim, |value, key| match value {
        Value::Object(_) | Value::Null => Ok(&value[key]),
        _ => Err(format!("the binding from {path} leads through a value that is not a map")),
    });
    Ok(Some(found?).filter(|value| !value.is_null()))
}

fn has_directive(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.iter().any(|(key, field)| {
            DIRECTIVES.iter().any(|directive| key.starts_with(directive)) || has_directive(field)
        }),
        Value::Array(items) => items.iter().any(has_directive),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bound(bindings: &[(&str, &str)]) -> Result<Value, String> {
        let bindings = bindings
            .iter()
            .map(|(from, to)| Binding { from: from.to_string(), to: to.to_string() })
            .collect();
        let overlay = Overlay { api_version: "v1".into(), kind: "K".into(), name: "n".into(), bindings };
        let spec = json!({"size": 3, "tags": ["a"], "none": null, "sly": [{"$patch": "delete"}]});
        patch(&overlay, &json!({"metadata": {"name": "blog"}, "spec": spec}))
            .map(|patch| patch["spec"].clone())
    }

    #[test]
    fn values_are_copied_with_their_type_and_missing_ones_are_skipped() {
        let bindings = [
            ("spec.size", "spec.a.b"),
            ("spec.tags", "spec.a.c"),
            ("metadata.name", "spec.d"),
            ("spec.absent.deep", "spec.e"),
            ("spec.none", "spec.f"),
        ];
        assert_eq!(bound(&bindings).unwrap(), json!({"a": {"b": 3, "c": ["a"]}, "d": "blog"}));
    }

    #[test]
    fn a_path_through_a_non_map_and_a_directive_are_errors() {
        assert!(bound(&[("spec.tags.0", "spec.a")]).unwrap_err().contains("from spec.tags.0"));
        assert!(
            bound(&[("spec.size", "spec.a"), ("spec.size", "spec.a.b")]).unwrap_err().contains("to spec.a.b")
        );
        assert!(bound(&[("spec.sly", "spec.a")]).unwrap_err().contains("patch directive"));
    }
}
