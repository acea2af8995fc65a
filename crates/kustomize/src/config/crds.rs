//! Field specs from the `x-kubernetes-*` marks in the OpenAPI definitions that `crds` names.

use std::sync::Arc;

use super::{Config, FieldSpec, Reference};
use crate::{
    error::{Error, Result},
    id::Types,
    yaml::{Entry, Node},
};

/// Definitions that refer to one another can name more paths than anyone could list.
const MOST_PROPERTIES: usize = 100_000;

impl Config {
    /// Reads a map from type names, such as `example.com/v1.Bee`, to their schemas.
    pub(crate) fn from_definitions(definitions: &Node) -> Result<Self> {
        let misfit = definitions.entries().iter().map(|entry| &entry.value).find(|value| !value.is_map());
        if let Some(misfit) = misfit.or((!definitions.is_map()).then_some(definitions)) {
            return Err(misfit
                .mismatch("OpenAPI definitions by type name, not a CustomResourceDefinition")
                .deferred());
        }
        let mut reader = Reader { definitions, config: Config::default(), room: MOST_PROPERTIES };
        for Entry { key: name, value, .. } in definitions.entries() {
            let has = |wanted| properties(value).iter().any(|property| &*property.key == wanted);
            if ["kind", "apiVersion", "metadata"].into_iter().all(has) {
                let kind = name.rsplit('.').next().unwrap_or_default().to_owned();
                reader.definition(&Types { kind, ..Types::default() }, &mut vec![name], "")?;
            }
        }
        Config::default().merged(reader.config, &definitions.spot)
    }
}

fn properties(definition: &Node) -> &[Entry] {
    let schema = definition.entries().iter().find(|entry| entry.key.eq_ignore_ascii_case("schema"));
    schema.and_then(|schema| schema.value.get("properties")).map_or(&[], Node::entries)
}

struct Reader<'a> {
    definitions: &'a Node,
    config: Config,
    room: usize,
}

impl<'a> Reader<'a> {
    /// Reads the last of `trail`, the definitions that lead to the field `prefix`.
    fn definition(&mut self, types: &Types, trail: &mut Vec<&'a str>, prefix: &str) -> Result<()> {
        let definition = trail.last().and_then(|name| self.definitions.get(name));
        for Entry { key, value: property, .. } in definition.map_or(&[][..], properties) {
            let path = format!("{prefix}{key}");
            self.marks(types, property, &path);
            let next = property.text_of("$ref");
            if self.room == 0 || trail.len() > crate::limits::DEPTH || trail.contains(&next) {
                let message = format!(
                    "these definitions refer to one another in a circle, or past the limit of {MOST_PROPERTIES} fields"
                );
                return Err(Error::limit(property, message));
            }
            self.room -= 1;
            trail.push(next);
            self.definition(types, trail, &format!("{path}/"))?;
            trail.pop();
        }
        Ok(())
    }

    fn marks(&mut self, types: &Types, property: &Node, path: &str) {
        let mark = |name: &str| property.get(&format!("x-kubernetes-{name}")).filter(|mark| mark.is_string());
        let spec = |path: &str| Arc::new(FieldSpec::new(types.clone(), path, false));
        let Config { annotations, common_labels, prefix, references, .. } = &mut self.config;
        for (name, specs) in
            [("annotation", annotations), ("label-selector", common_labels), ("identity", prefix)]
        {
            specs.extend(mark(name).map(|_| spec(path)));
        }
        if let (Some(version), Some(kind)) = (mark("object-ref-api-version"), mark("object-ref-kind")) {
            let name_key = mark("object-ref-name-key").map_or("name", Node::text);
            let target =
                Types { group: String::new(), version: version.text().into(), kind: kind.text().into() };
            references.push(Reference { target, fields: vec![spec(&format!("{path}/{name_key}"))] });
        }
    }
}
