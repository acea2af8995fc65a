//! Which subcharts take part in a render, under which names, and with which defaults.

use std::cell::Cell;

use moorline_gotemplate::{self as gotemplate, Map, Value};

use super::{Outcome, Rules, at_path, of_file, table_at};
use crate::{
    Chart, Major,
    chart::Dependency,
    error::{Error, Result},
};

/// Aliases within aliases multiply.
const MAX_CHARTS: usize = 2000;
const MAX_IMPORT_DEPTH: usize = 30;

/// A chart in one of its places.
#[derive(Clone)]
pub(crate) struct Node<'a> {
    pub(crate) chart: &'a Chart,
    /// Its alias, or else its own name.
    pub(crate) name: String,
    /// Never changed, only copied or replaced.
    pub(super) defaults: Map,
    /// Once they are settled, only those that are enabled.
    pub(crate) dependencies: Vec<Dependency>,
    pub(crate) children: Vec<Self>,
}

impl<'a> Node<'a> {
    /// The tree of the charts that the user's values enable.
    pub(crate) fn settle(chart: &'a Chart, given: &Map, rules: Rules<'_>) -> Result<Self> {
        let mut root = Self::new(chart, rules)?;
        let settled =
            root.select(given, "", rules, &Cell::new(0)).and_then(|()| root.import(rules.keeping_nulls()));
        settled.map(|()| root).map_err(|error| Error::of_template(&error, &chart.origin))
    }

    fn new(chart: &'a Chart, rules: Rules<'_>) -> Result<Self> {
        Ok(Self {
            chart,
            name: chart.metadata.name.clone(),
            defaults: of_file(chart.defaults(rules.helm)?, rules.helm, rules.meter)?,
            dependencies: chart.metadata.dependencies.clone().unwrap_or_default(),
            children: chart.subcharts.iter().map(|chart| Self::new(chart, rules)).collect::<Result<_>>()?,
        })
    }

    /// This chart, and then all below it.
    pub(crate) fn all(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.children.iter().flat_map(Self::all)).collect()
    }

    /// Gives subcharts their aliases, and drops those that are disabled. `path` leads to this chart's values.
    fn select(&mut self, given: &Map, path: &str, rules: Rules<'_>, count: &Cell<usize>) -> Outcome<()> {
        if self.chart.metadata.dependencies.is_none() {
            return Ok(());
        }
        let found = std::mem::take(&mut self.children);
        let is_declared =
            |child: &&Self| self.dependencies.iter().any(|it| it.is_met_by(&child.chart.metadata));
        self.children = found.iter().filter(|child| !is_declared(child)).cloned().collect();
        for dependency in &mut self.dependencies {
            let child = found.iter().find(|child| dependency.is_met_by(&child.chart.metadata));
            dependency.name = dependency.local_name().to_owned();
            count.set(count.get() + child.iter().flat_map(|child| child.all()).map(weight).sum::<usize>());
            if count.get() > MAX_CHARTS {
                return Err(gotemplate::Error::invalid(format!(
                    "there are more than the limit of {MAX_CHARTS} subcharts"
                )));
            }
            self.children.extend(child.map(|child| Self { name: dependency.name.clone(), ..child.clone() }));
        }

        let is_repeated =
            |child: &Self| self.children.iter().filter(|it| std::ptr::eq(it.chart, child.chart)).count() > 1;
        let is_confused =
            |child: &&Self| rules.helm == Major::Three && child.is_confused_by_helm_3(is_repeated(child));
        if let Some(child) = self.children.iter().find(is_confused) {
            let what = format!("Helm 3's way with the subcharts of the alias {}", child.name);
            return Err(gotemplate::Error::unsupported(what));
        }

        let values = rules.coalesce(self, given)?;
        let disabled: Vec<_> =
            self.dependencies.extract_if(.., |it| !is_enabled(it, &values, path)).collect();
        self.children.retain(|child| disabled.iter().all(|dependency| dependency.name != child.name));
        self.children
            .iter_mut()
            .try_for_each(|child| child.select(&values, &format!("{path}{}.", child.name), rules, count))
    }

    /// Helm 3 shares what lies below an alias with the chart's other names, and changes it for all of them.
    fn is_confused_by_helm_3(&self, is_repeated: bool) -> bool {
        let is_declared =
            |child: &Self| self.dependencies.iter().any(|it| it.is_met_by(&child.chart.metadata));
        let is_changed =
            |node: &&Self| node.dependencies.iter().any(|it| !it.alias.is_empty() || !it.imports.is_empty());
        let has_loose_child =
            self.children.iter().any(|child| !is_declared(child) && !child.chart.metadata.is_library());
        self.name != self.chart.metadata.name && has_loose_child
            || is_repeated && self.all().iter().any(is_changed)
    }

    /// Adds what `import-values` names to the defaults. That is taken from defaults alone, and ranks below the chart's own.
    fn import(&mut self, rules: Rules<'_>) -> Outcome<()> {
        self.children.iter_mut().try_for_each(|child| child.import(rules))?;
        if self.dependencies.is_empty() {
            return Ok(());
        }
        let (defaults, imported) = (rules.coalesce(self, &Map::default())?, Map::default());
        for dependency in &self.dependencies {
            for [child, parent] in &dependency.imports {
                let Some(table) = table_at(&defaults, format!("{}.{child}", dependency.name)) else {
                    continue;
                };
                if parent.split('.').count() > MAX_IMPORT_DEPTH {
                    let message = format!(
                        "import-values has a path of more than the limit of {MAX_IMPORT_DEPTH} levels"
                    );
                    return Err(gotemplate::Error::invalid(message));
                }
                let keys = parent.rsplit('.').filter(|_| parent != ".");
                let nest = |inner: Map, key| Map::from_iter([(key, Value::from(inner))]);
                rules.underlay(&imported, &keys.fold(table, nest));
                // As in Helm the table is shared, so it may have come to hold itself. A copy finds that out.
                imported.deep_copy(rules.meter)?;
            }
        }
        self.defaults = defaults.deep_copy(rules.meter)?;
        rules.underlay(&self.defaults, &imported);
        Ok(())
    }
}

/// A chart with very many templates counts as several.
fn weight(node: &Node<'_>) -> usize {
    1 + node.chart.templates.len() / 200
}

/// The first path of the condition that leads to a boolean decides. Otherwise any true tag wins over the false ones.
fn is_enabled(dependency: &Dependency, values: &Map, path: &str) -> bool {
    let truth = |value| if let Some(Value::Bool(truth)) = value { Some(truth) } else { None };
    let mut conditions = dependency.condition.trim().split(',').filter(|condition| !condition.is_empty());
    let by_tags = || {
        let tags = table_at(values, "tags")?;
        dependency.tags.iter().filter_map(|tag| truth(tags.get(tag))).max()
    };
    conditions
        .find_map(|it| truth(at_path(values, format!("{path}{it}").as_bytes())))
        .or_else(by_tags)
        .unwrap_or(true)
}
