//! Filling the user's values in with the defaults of a chart and its subcharts.

use moorline_gotemplate::{Error, Map, Meter, Value, types};

use super::{Node, Outcome};
use crate::Major;

const GLOBAL: &str = "global";

/// How maps are laid over each other.
#[derive(Clone, Copy)]
pub(crate) struct Rules<'a> {
    pub(crate) helm: Major,
    /// Otherwise a null deletes the default below it.
    pub(crate) keeps_nulls: bool,
    pub(crate) meter: &'a Meter,
}

impl Rules<'_> {
    pub(super) fn keeping_nulls(self) -> Self {
        Self { keeps_nulls: true, ..self }
    }

    /// A copy of `given`, filled in.
    pub(crate) fn coalesce(self, chart: &Node<'_>, given: &Map) -> Outcome<Map> {
        let values = given.deep_copy(self.meter)?;
        self.fill(chart, &values).map(|()| values)
    }

    fn fill(self, chart: &Node<'_>, values: &Map) -> Outcome<()> {
        let drops_default_nulls = self.helm == Major::Four && !self.keeps_nulls;
        for (key, default) in chart.defaults.deep_copy(self.meter)?.snapshot() {
            // A null that is meant for a subchart has to last until that chart's own defaults are in.
            let is_subchart = chart.children.iter().any(|child| child.name.as_bytes() == &*key);
            match (values.get(&*key), default) {
                (Some(Value::Nil), _) if !self.keeps_nulls => values.remove(&key),
                (Some(Value::Map(given)), Value::Map(default)) if is_subchart => {
                    self.keeping_nulls().underlay(&given, &default);
                }
                (Some(Value::Map(given)), Value::Map(default)) => {
                    drop_nulls(&default, drops_default_nulls);
                    self.underlay(&given, &default);
                }
                (Some(_), _) => {}
                (None, Value::Nil) if drops_default_nulls => {}
                (None, default) => {
                    default.as_map().into_iter().for_each(|map| drop_nulls(map, drops_default_nulls));
                    values.insert(key, default);
                }
            }
        }
        for child in &chart.children {
            let own = values.get(&child.name).map_or(Some(Map::default()), |own| own.as_map().cloned());
            let own = own.ok_or_else(|| {
                Error::invalid(format!("the values of the subchart {} have to be a map", child.name))
            })?;
            values.insert(child.name.as_str(), own.clone());
            self.pass_globals(values, &own);
            self.meter.descend(|| self.fill(child, &own))?;
        }
        Ok(())
    }

    /// The parent's globals win over the subchart's.
    fn pass_globals(self, parent: &Map, child: &Map) {
        let globals = |of: &Map| of.get(GLOBAL).map_or(Some(Map::default()), |it| it.as_map().cloned());
        let Some((theirs, own)) = globals(parent).zip(globals(child)) else { return };
        for (key, value) in theirs.snapshot() {
            match (value, own.get(&*key)) {
                (Value::Map(map), below @ (None | Some(Value::Map(_)))) => {
                    // As in Helm only the top is copied, so the maps within are the parent's own.
                    let copy = Map::from_iter(map.snapshot());
                    below
                        .iter()
                        .filter_map(Value::as_map)
                        .for_each(|below| self.keeping_nulls().underlay(&copy, below));
                    own.insert(key, copy);
                }
                (Value::Map(_), _) | (_, Some(Value::Map(_))) => {}
                (value, _) => own.insert(key, value),
            }
        }
        child.insert(GLOBAL, own.as_type(&types::MAP));
    }

    /// Adds to `given` what it lacks of `defaults`.
    pub(super) fn underlay(self, given: &Map, defaults: &Map) {
        for (key, default) in defaults.snapshot() {
            match (given.get(&*key), default) {
                (None, default) => given.insert(key, default),
                (Some(Value::Nil), Value::Nil) if self.helm == Major::Four => {}
                (Some(Value::Nil), _) if !self.keeps_nulls => given.remove(&key),
                (Some(Value::Map(given)), Value::Map(default)) => self.underlay(&given, &default),
                _ => {}
            }
        }
    }
}

fn drop_nulls(map: &Map, is_due: bool) {
    for (key, value) in if is_due { map.snapshot() } else { Vec::new() } {
        match value {
            Value::Nil => map.remove(&key),
            Value::Map(inner) => drop_nulls(&inner, true),
            _ => {}
        }
    }
}
