//! One kustomization at work: gather, generate, transform.

use std::{cmp::Reverse, sync::Arc};

use indexmap::IndexMap;
use moorline_manifest::parallel;

use crate::{
    config::{self, Config},
    directory::{self, Directory, Named},
    error::{Error, Result},
    fields::Text,
    generate::Generator,
    kustomization::Kustomization,
    plugins,
    provenance::{BuildMetadata, Provenance},
    resources::Resources,
    transform::Transformer,
    vars::{self, Var},
    yaml::Spot,
};

/// Bytes of YAML from which parsing takes longer than starting threads.
const WORTH_THREADS: usize = 64 << 10;
/// More is parsed file by file, so that the limit of memory is noticed in time.
const MOST_AHEAD: usize = 32 << 20;

/// What a kustomization hands to the one above it.
#[derive(Default)]
pub(crate) struct Layer {
    pub(crate) resources: Resources,
    pub(crate) config: Option<Arc<Config>>,
    pub(crate) vars: IndexMap<String, Var>,
}

impl Layer {
    /// Applies a kustomization to what is there: nothing for a base, the parent's objects for a component.
    pub(crate) fn apply(
        mut self,
        own: Kustomization,
        directory: &Directory,
        metadata: BuildMetadata,
    ) -> Result<Self> {
        if let Some(namespace) = &own.edits.namespace {
            directory.namespace.get_or_init(|| namespace.value.clone());
        }
        self.gather(&own.resources, directory, metadata)?;
        self.configure(&own, directory)?;

        for generator in &own.generators {
            let origin = || own.provenance.configuring(&format!("{}Generator", generator.kind), "", "");
            self.generate(generator, directory, metadata, origin)?;
        }
        for chart in &own.charts {
            for mut object in chart.objects(directory)? {
                metadata.note_origin(&mut object, || {
                    own.provenance.configuring("HelmChartInflationGenerator", "", "")
                })?;
                self.resources.push(object)?;
            }
        }
        for plugin in plugins::load(&own.generator_plugins, &own.provenance, directory, metadata)? {
            self.generate(&plugin.generator()?, directory, metadata, || plugin.provenance())?;
        }

        for entry in &own.components {
            let inner = directory.enter(entry)?;
            let component = Kustomization::load(&inner)?;
            if !component.is_component {
                let message = format!("{} is no Component; list it under resources", directory::name(entry));
                return Err(Error::invalid(&entry.spot, message));
            }
            self = self.apply(component, &inner, metadata)?;
            self.resources.check_distinct()?;
        }

        let config = self.config.clone().unwrap_or_else(Config::built_in);
        for (kind, transformer) in own.edits.transformers(&config, directory)? {
            directory.proceed(&own.spot)?;
            self.transform(&transformer, metadata, || own.provenance.configuring(kind, "", ""))?;
        }
        for plugin in plugins::load(&own.transformer_plugins, &own.provenance, directory, metadata)? {
            directory.proceed(&own.spot)?;
            self.transform(&plugin.transformer(directory)?, metadata, || plugin.provenance())?;
        }

        own.vars.iter().try_for_each(|var| var.bind(&mut self.resources))?;
        vars::gather(&mut self.vars, own.vars)?;
        Ok(self)
    }

    /// Adds the objects of files and bases.
    pub(crate) fn gather(
        &mut self,
        entries: &[Text],
        directory: &Directory,
        metadata: BuildMetadata,
    ) -> Result<()> {
        let named = entries.iter().map(|entry| directory.look_up(entry)).collect::<Result<Vec<_>>>()?;
        parse_ahead(&named);
        // All are counted before any is copied.
        for named in &named {
            if let Named::File(file) = named {
                directory.objects(file)?;
            }
        }
        for (entry, named) in entries.iter().zip(named) {
            match named {
                Named::Base => self.absorb(Self::base(entry, directory, metadata)?, &entry.spot)?,
                Named::File(file) => {
                    for mut resource in file.objects()?.iter().cloned() {
                        metadata.note_origin(&mut resource, || directory.provenance.below(&entry.value))?;
                        self.resources.push(resource)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn base(entry: &Text, directory: &Directory, metadata: BuildMetadata) -> Result<Self> {
        let inner = directory.enter(entry)?;
        let base = Kustomization::load(&inner)?;
        if base.is_component {
            let message = format!("{} is a Component; list it under components", directory::name(entry));
            return Err(Error::invalid(&entry.spot, message));
        }
        Self::default().apply(base, &inner, metadata)
    }

    fn absorb(&mut self, base: Self, spot: &Spot) -> Result<()> {
        self.resources.append(base.resources)?;
        if let Some(config) = base.config {
            config::absorb(&mut self.config, config, spot)?;
        }
        vars::gather(&mut self.vars, base.vars.into_values())
    }

    fn configure(&mut self, own: &Kustomization, directory: &Directory) -> Result<()> {
        let mut config = Config::built_in();
        if !own.configurations.is_empty() {
            let mut added = Config::default();
            for entry in &own.configurations {
                let file = directory.file(entry)?;
                added = added.merged(Config::read(&directory.settings(&file)?)?, &entry.spot)?;
            }
            config = Arc::new(Arc::unwrap_or_clone(config).merged(added, &own.spot)?);
        }
        config::absorb(&mut self.config, config, &own.spot)?;
        for entry in &own.crds {
            let file = directory.file(entry)?;
            let added = Config::from_definitions(&directory.settings(&file)?)?;
            config::absorb(&mut self.config, Arc::new(added), &entry.spot)?;
        }
        Ok(())
    }

    fn generate(
        &mut self,
        generator: &Generator,
        directory: &Directory,
        metadata: BuildMetadata,
        origin: impl FnOnce() -> Provenance,
    ) -> Result<()> {
        let mut object = generator.object(directory)?;
        directory.count(object.weight, &object.node.spot)?;
        metadata.note_origin(&mut object, origin)?;
        generator.place(object, &mut self.resources)
    }

    fn transform(
        &mut self,
        transformer: &Transformer,
        metadata: BuildMetadata,
        origin: impl FnOnce() -> Provenance,
    ) -> Result<()> {
        transformer.run(&mut self.resources)?;
        if metadata.is_on() {
            let origin = origin();
            self.resources.edit_all(|resource| metadata.note_transformation(resource, &origin))?;
        }
        Ok(())
    }
}

/// Parses large files side by side. Their errors wait in the cache until their turn comes.
fn parse_ahead(named: &[Named]) {
    let files = named.iter().filter_map(|named| match named {
        Named::File(file) if !file.is_parsed() => Some(file),
        _ => None,
    });
    let mut files: Vec<_> = files.collect();
    if (WORTH_THREADS..MOST_AHEAD).contains(&files.iter().map(|file| file.bytes.len()).sum()) {
        // Or else one thread is left alone with a large file at the end.
        files.sort_by_key(|file| Reverse(file.bytes.len()));
        parallel::map(&files, |file| file.objects().is_ok());
    }
}
