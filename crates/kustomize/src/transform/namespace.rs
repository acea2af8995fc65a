//! `namespace`.

use crate::{
    config::{Create, FieldSpec, FieldSpecs},
    error::{Error, Result},
    fields::{Fields, Text},
    id::Types,
    resource::Resource,
    resources::Resources,
    yaml::Node,
};

pub(crate) struct Namespace {
    name: Node,
    own: FieldSpec,
    specs: FieldSpecs,
    unset_only: bool,
    /// The field and value that mark the subjects of role bindings which move along, if any do.
    subjects: Option<(&'static str, &'static str)>,
}

impl Namespace {
    pub(crate) fn new(name: Text, specs: FieldSpecs) -> Self {
        let name = Node::string(name.value, &name.spot).quoted_if_ambiguous();
        let own = FieldSpec::new(Types::default(), "metadata/namespace", true);
        Self { name, own, specs, unset_only: false, subjects: Some(("name", "default")) }
    }

    /// Reads the options that only a `NamespaceTransformer` has.
    pub(crate) fn with_options(mut self, fields: &mut Fields) -> Result<Self> {
        self.unset_only = fields.flag("unsetOnly")?;
        match fields.string("setRoleBindingSubjects")?.as_str() {
            "" | "defaultOnly" => {}
            "allServiceAccounts" => self.subjects = Some(("kind", "ServiceAccount")),
            "none" => self.subjects = None,
            _ => {
                let message = "setRoleBindingSubjects has to be defaultOnly, allServiceAccounts or none";
                return Err(Error::invalid(fields.spot, message));
            }
        }
        Ok(self)
    }

    pub(super) fn run(&self, resources: &mut Resources) -> Result<()> {
        if self.name.text().is_empty() {
            return Ok(());
        }
        resources.edit_all(|resource| {
            // A chart has been told its namespace, and may put some objects into others.
            if resource.chart.is_some() {
                return Ok(());
            }
            resource.remember_id()?;
            self.apply(resource)
        })?;
        resources.check_distinct()
    }

    pub(super) fn apply(&self, resource: &mut Resource) -> Result<()> {
        let create = Create::Scalar(&self.name.spot);
        if !resource.gvk().is_cluster_scoped() {
            self.own.apply(resource, create, &mut |field| self.set(field))?;
        }
        let is_binding = |kind: &str| matches!(kind, "RoleBinding" | "ClusterRoleBinding");
        if is_binding(resource.kind()) {
            self.move_subjects(&mut resource.node)?;
        }
        let is_core = resource.node.text_of("apiVersion") == "v1";
        let applies = |spec: &&std::sync::Arc<FieldSpec>| match spec.path.as_str() {
            "metadata/namespace" => false,
            "metadata/name" => is_core,
            "subjects" | "subjects/namespace" => !is_binding(&spec.types.kind),
            _ => true,
        };
        self.specs
            .iter()
            .filter(applies)
            .try_for_each(|spec| spec.apply(resource, create, &mut |field| self.set(field)))
    }

    fn move_subjects(&self, binding: &mut Node) -> Result<()> {
        let (Some((key, value)), Some(subjects)) = (self.subjects, binding.get_mut("subjects")) else {
            return Ok(());
        };
        if !subjects.is_list() && !subjects.is_null() {
            return Err(subjects.mismatch("a list of subjects"));
        }
        for subject in subjects.items_mut().into_iter().flatten() {
            if !subject.is_map() && !subject.is_null() {
                return Err(subject.mismatch("a subject"));
            }
            if subject.text_of(key) == value
                && let Some(field) = subject.get_or_insert("namespace", || Node::untyped("", &self.name.spot))
            {
                self.set(field)?;
            }
        }
        Ok(())
    }

    fn set(&self, field: &mut Node) -> Result<()> {
        if self.unset_only && !field.is_null() && !field.text().is_empty() {
            return Ok(());
        }
        field.overwrite_scalar(self.name.clone())
    }
}
