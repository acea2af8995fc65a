//! What a template sees as the dot.

mod capabilities;
mod files;
mod metadata;

use std::collections::HashMap;

use moorline_gotemplate::{Call, Error, Function, Map, Param::Text, Result, Type, Value, types};

pub use self::capabilities::api_versions_of;
pub(crate) use self::capabilities::{KubeVersion, capabilities};
use crate::{
    Chart, Major, Request,
    chart::Template,
    values::{Node, at_path, table_at},
    yaml,
};

const VALUES: Type = Type {
    methods: &[
        Function::new("AsMap", &[], |call| Ok(call.map(0).as_type(&types::MAP).into())),
        Function::new("YAML", &[], |call| {
            Ok(yaml::write(call.any(0), yaml::Style::Usual, call.meter())?.into())
        }),
        Function::new("Table", &[Text], |call| {
            let table = table_at(&call.map(0), call.text(1))
                .ok_or_else(|| Error::invalid("the path leads to no map"))?;
            Ok(table.as_type(call.any(0).of_type()).into())
        }),
        Function::new("PathValue", &[Text], path_value),
    ],
    missing_methods: "Encode",
    ..Type::new("common.Values", "map")
};
static VALUES_4: Type = VALUES;
static VALUES_3: Type = Type { name: "chartutil.Values", ..VALUES };

fn path_value(call: Call<'_>) -> Result<Value> {
    let found = at_path(&call.map(0), call.text(1)).filter(|value| value.as_map().is_none());
    found.ok_or_else(|| Error::invalid("the path leads to no single value"))
}

/// A template in one of its places.
pub(crate) struct Job<'a> {
    /// By which other templates include it, such as `shop/charts/redis/templates/secret.yaml`.
    pub(crate) name: String,
    pub(crate) template: &'a Template,
    base_path: String,
    /// All templates of a chart share it, and see what the others have set in it.
    context: Map,
    helm: Major,
}

impl Job<'_> {
    /// The dot, with this template in `.Template`.
    pub(crate) fn dot(&self) -> Value {
        let as_values = |map: &Map| Value::from(map.as_type(self.helm.choose(&VALUES_3, &VALUES_4)));
        let about = [("Name", self.name.as_str().into()), ("BasePath", self.base_path.as_str().into())];
        self.context.insert("Template", as_values(&Map::from_iter(about)));
        as_values(&self.context)
    }
}

/// Every template, in the order in which Helm parses and runs them: so a parent's `define` wins over a subchart's.
pub(crate) fn jobs<'a>(
    root: &Node<'a>,
    values: &Map,
    capabilities: Value,
    request: &Request,
) -> Vec<Job<'a>> {
    let release = Map::from_iter([
        ("Name", request.release.name.as_str().into()),
        ("Namespace", request.release.namespace.as_str().into()),
        ("IsInstall", (!request.release.is_upgrade).into()),
        ("IsUpgrade", request.release.is_upgrade.into()),
        ("Revision", Value::int(request.release.revision.into())),
        ("Service", "Helm".into()),
    ]);
    let mut builder =
        Builder { helm: request.helm, release, capabilities, files: HashMap::new(), jobs: Vec::new() };
    builder.add(root, &root.name, values, true);
    let mut jobs = builder.jobs;
    jobs.sort_by_cached_key(|job| (job.name.matches('/').count(), job.name.clone()));
    jobs.reverse();
    // Two subcharts can have one name.
    jobs.dedup_by(|one, other| one.name == other.name);
    jobs
}

struct Builder<'a> {
    helm: Major,
    release: Map,
    capabilities: Value,
    /// A chart's aliases share them.
    files: HashMap<*const Chart, Value>,
    jobs: Vec<Job<'a>>,
}

impl<'a> Builder<'a> {
    fn add(&mut self, node: &Node<'a>, path: &str, values: &Map, is_root: bool) -> Map {
        let subcharts = Map::default();
        for child in &node.children {
            let (path, values) = (format!("{path}/charts/{}", child.name), table_at(values, &child.name));
            subcharts.insert(child.name.as_str(), self.add(child, &path, &values.unwrap_or_default(), false));
        }
        let context = Map::from_iter([
            ("Chart", metadata::value(node, is_root, self.helm)),
            (
                "Files",
                self.files.entry(node.chart).or_insert_with(|| files::value(&node.chart.files)).clone(),
            ),
            ("Release", self.release.clone().into()),
            ("Capabilities", self.capabilities.clone()),
            ("Values", values.as_type(self.helm.choose(&VALUES_3, &VALUES_4)).into()),
            ("Subcharts", subcharts.into()),
        ]);
        let templates =
            node.chart.templates.iter().filter(|it| it.is_partial() || !node.chart.metadata.is_library());
        self.jobs.extend(templates.map(|template| Job {
            name: format!("{path}/{}", template.file.path),
            template,
            base_path: format!("{path}/templates"),
            context: context.clone(),
            helm: self.helm,
        }));
        context
    }
}
