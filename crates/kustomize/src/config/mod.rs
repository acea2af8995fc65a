//! Which fields the transformers touch: the built-in tables, and what `configurations` and `crds` add.

mod crds;
mod defaults;
mod field_spec;

use std::sync::{Arc, LazyLock};

pub(crate) use field_spec::{Create, FieldSpec, FieldSpecs, Visitor, merge, split_path};

use crate::{
    error::Result,
    fields::Fields,
    id::Types,
    sort,
    yaml::{Node, Spot},
};

/// The fields that refer to objects of some types by name.
#[derive(Clone)]
pub(crate) struct Reference {
    pub(crate) target: Types,
    pub(crate) fields: FieldSpecs,
}

#[derive(Clone, Default)]
pub(crate) struct Config {
    pub(crate) prefix: FieldSpecs,
    pub(crate) suffix: FieldSpecs,
    pub(crate) namespace: FieldSpecs,
    pub(crate) labels: FieldSpecs,
    pub(crate) common_labels: FieldSpecs,
    pub(crate) template_labels: FieldSpecs,
    pub(crate) annotations: FieldSpecs,
    pub(crate) vars: FieldSpecs,
    pub(crate) images: FieldSpecs,
    pub(crate) replicas: FieldSpecs,
    pub(crate) references: Vec<Reference>,
}

impl Config {
    pub(crate) fn built_in() -> Arc<Self> {
        static BUILT_IN: LazyLock<Arc<Config>> = LazyLock::new(|| Arc::new(defaults::config().sorted()));
        Arc::clone(&BUILT_IN)
    }

    /// Reads a file named under `configurations`.
    pub(crate) fn read(node: &Node) -> Result<Self> {
        let config = Fields::read(node, |fields| {
            let references = fields.list("nameReference", |fields| {
                Ok(Reference {
                    target: Types::read(fields)?,
                    fields: fields.list("fieldSpecs", FieldSpec::read)?,
                })
            })?;
            let mut config = Self { references, ..Self::default() };
            for (name, specs) in config.tables_mut() {
                *specs = fields.list(name, FieldSpec::read)?;
            }
            Ok(config)
        });
        config.map(Self::sorted).map_err(crate::Error::deferred)
    }

    pub(crate) fn merged(mut self, mut other: Self, spot: &Spot) -> Result<Self> {
        for ((_, own), (_, more)) in self.tables_mut().into_iter().zip(other.tables_mut()) {
            merge(own, more, spot)?;
        }
        for reference in other.references {
            match self.references.iter_mut().find(|own| own.target == reference.target) {
                Some(own) => merge(&mut own.fields, &reference.fields, spot)?,
                None => self.references.push(reference),
            }
        }
        Ok(self.sorted())
    }

    /// The order decides which of two overlapping specs is dropped, and which reference is followed first.
    fn sorted(mut self) -> Self {
        for (_, specs) in self.tables_mut() {
            specs.sort_by_cached_key(|spec| sort::type_key(spec.types.gvk()));
        }
        self.references.sort_by_cached_key(|reference| sort::type_key(reference.target.gvk()));
        self
    }

    fn tables_mut(&mut self) -> [(&'static str, &mut FieldSpecs); 10] {
        [
            ("namePrefix", &mut self.prefix),
            ("nameSuffix", &mut self.suffix),
            ("namespace", &mut self.namespace),
            ("labels", &mut self.labels),
            ("commonLabels", &mut self.common_labels),
            ("templateLabels", &mut self.template_labels),
            ("commonAnnotations", &mut self.annotations),
            ("varReference", &mut self.vars),
            ("images", &mut self.images),
            ("replicas", &mut self.replicas),
        ]
    }
}

/// Merges `more` into the configuration gathered so far. Most builds never leave the built-in one.
pub(crate) fn absorb(gathered: &mut Option<Arc<Config>>, more: Arc<Config>, spot: &Spot) -> Result<()> {
    let is_built_in = |config| Arc::ptr_eq(config, &Config::built_in());
    if is_built_in(&more) && gathered.as_ref().is_none_or(is_built_in) {
        *gathered = Some(more);
        return Ok(());
    }
    let own = gathered.take().map(Arc::unwrap_or_clone).unwrap_or_default();
    *gathered = Some(Arc::new(own.merged(Arc::unwrap_or_clone(more), spot)?));
    Ok(())
}
