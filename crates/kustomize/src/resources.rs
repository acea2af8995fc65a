//! The objects of a kustomization, in order, with an index that keeps look-ups from being scans.

use std::collections::{HashMap, HashSet};

use moorline_manifest::Origin;

use crate::{
    error::{Error, Result},
    id::Id,
    limits,
    resource::Resource,
    yaml::Spot,
};

#[derive(Default)]
pub(crate) struct Resources {
    /// A deleted object leaves a gap, so that positions stay valid.
    slots: Vec<Option<Resource>>,
    /// Positions by every name that an object has or had. May hold too many; made when first needed.
    by_name: Option<HashMap<String, Vec<usize>>>,
    /// The present identities, if known to be distinct.
    keys: Option<HashSet<String>>,
    /// The sum of the objects' weights.
    weight: usize,
}

impl From<Vec<Resource>> for Resources {
    fn from(resources: Vec<Resource>) -> Self {
        let weight = resources.iter().map(|resource| resource.weight).sum();
        Self { slots: resources.into_iter().map(Some).collect(), weight, ..Self::default() }
    }
}

impl Resources {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Resource> {
        self.slots.iter().flatten()
    }

    pub(crate) fn positions(&self) -> impl Iterator<Item = (usize, &Resource)> {
        self.slots.iter().enumerate().filter_map(|(position, slot)| Some((position, slot.as_ref()?)))
    }

    pub(crate) fn get(&self, position: usize) -> Option<&Resource> {
        self.slots.get(position)?.as_ref()
    }

    pub(crate) fn into_vec(self) -> Vec<Resource> {
        self.slots.into_iter().flatten().collect()
    }

    pub(crate) fn edit_all(&mut self, mut edit: impl FnMut(&mut Resource) -> Result<()>) -> Result<()> {
        (self.by_name, self.keys) = (None, None);
        self.slots.iter_mut().flatten().try_for_each(|resource| {
            edit(resource)?;
            resource.weigh_again(&mut self.weight)
        })
    }

    /// Changes one object. To leave it empty is to delete it.
    pub(crate) fn edit(
        &mut self,
        position: usize,
        edit: impl FnOnce(&mut Resource) -> Result<()>,
    ) -> Result<()> {
        let Some(mut resource) = self.slots.get_mut(position).and_then(Option::take) else { return Ok(()) };
        let before = resource.id().key();
        edit(&mut resource)?;
        resource.weigh_again(&mut self.weight)?;
        let after = (!resource.node.is_empty()).then(|| resource.id().key());
        if after.as_ref() != Some(&before) {
            self.index(position, resource.name());
            let distinct = self.keys.as_mut().is_some_and(|keys| {
                keys.remove(&before);
                after.clone().is_none_or(|key| keys.insert(key))
            });
            self.keys.take_if(|_| !distinct);
        }
        if let Some(slot) = self.slots.get_mut(position) {
            *slot = after.map(|_| resource);
        }
        Ok(())
    }

    /// Adds an object, unless one with its identity is there.
    pub(crate) fn push(&mut self, resource: Resource) -> Result<()> {
        self.check_distinct()?;
        if self.keys.as_mut().is_some_and(|keys| !keys.insert(resource.id().key())) {
            return Err(self.duplicate(&resource));
        }
        for id in resource.all_ids() {
            self.index(self.slots.len(), id.name);
        }
        self.weight += resource.weight;
        limits::check_weight(self.weight, &resource.node.spot)?;
        self.slots.push(Some(resource));
        Ok(())
    }

    pub(crate) fn append(&mut self, more: Self) -> Result<()> {
        if self.slots.is_empty() {
            *self = more;
            return self.check_distinct();
        }
        more.slots.into_iter().flatten().try_for_each(|resource| self.push(resource))
    }

    pub(crate) fn check_distinct(&mut self) -> Result<()> {
        if self.keys.is_none() {
            let mut keys = HashSet::with_capacity(self.slots.len());
            if let Some(twin) = self.iter().find(|resource| !keys.insert(resource.id().key())) {
                return Err(self.duplicate(twin));
            }
            self.keys = Some(keys);
        }
        Ok(())
    }

    fn duplicate(&self, twin: &Resource) -> Error {
        let first = self.iter().find(|other| other.id() == twin.id()).unwrap_or(twin);
        let first = Origin::from(&first.node);
        Error::invalid(&twin.node, format!("{} is there twice; the other is from {first}", twin.id()))
    }

    fn index(&mut self, position: usize, name: &str) {
        if let Some(by_name) = &mut self.by_name {
            let positions = by_name.entry(name.to_owned()).or_default();
            if let Err(place) = positions.binary_search(&position) {
                positions.insert(place, position);
            }
        }
    }

    /// The positions of the objects that have or had `name`, and pass `test`.
    pub(crate) fn named(&mut self, name: &str, test: impl Fn(&Resource) -> bool) -> Vec<usize> {
        if self.by_name.is_none() {
            let mut by_name = HashMap::<String, Vec<usize>>::new();
            for (position, resource) in self.positions() {
                for id in resource.all_ids() {
                    let positions = by_name.entry(id.name.to_owned()).or_default();
                    positions.extend((positions.last() != Some(&position)).then_some(position));
                }
            }
            self.by_name = Some(by_name);
        }
        let candidates = self.by_name.as_ref().and_then(|by_name| by_name.get(name)).into_iter().flatten();
        candidates.copied().filter(|position| self.get(*position).is_some_and(&test)).collect()
    }

    /// The positions of the objects that pass `test`, which fails for all that never had `name`.
    pub(crate) fn select(&mut self, name: Option<&str>, test: impl Fn(&Resource) -> bool) -> Vec<usize> {
        match name {
            Some(name) => self.named(name, test),
            None => self.positions().filter(|(_, resource)| test(resource)).map(|(at, _)| at).collect(),
        }
    }

    /// The one object that has or had the identity `id`, if any.
    pub(crate) fn find(&mut self, id: Id, asked_at: &Spot) -> Result<Option<usize>> {
        match *self.named(id.name, |resource| resource.all_ids().any(|own| own == id)) {
            [] => Ok(None),
            [position] => Ok(Some(position)),
            _ => Err(Error::invalid(asked_at, format!("several objects are or were {id}"))),
        }
    }
}
