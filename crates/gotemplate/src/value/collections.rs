//! Slices, maps and structs. As in Go, all who hold one see a change to it.

use std::{
    cell::{Cell, Ref, RefCell},
    collections::BTreeMap,
    rc::{Rc, Weak},
};

use super::{Field, Text, Type, Value, types};
use crate::meter;

/// Roughly the memory of an item, of a map with few entries, and of each entry.
const ITEM_BYTES: usize = size_of::<Value>();
const MAP_BYTES: usize = 640;
const ENTRY_BYTES: usize = 96;

struct Items(RefCell<Vec<Value>>);

impl Drop for Items {
    fn drop(&mut self) {
        let items = self.0.take();
        meter::release((items.len() + 2) * ITEM_BYTES);
        // A loop can nest lists to any depth.
        meter::with_stack(|| drop(items));
    }
}

/// A slice.
#[derive(Clone)]
pub struct List {
    items: Rc<Items>,
    of_type: &'static Type,
    is_nil: bool,
}

impl List {
    /// A slice of this type.
    pub fn new(of_type: &'static Type, items: Vec<Value>) -> Self {
        meter::hold((items.len() + 2) * ITEM_BYTES);
        Self { items: Rc::new(Items(items.into())), of_type, is_nil: false }
    }

    /// A slice that is nil if it has no item, as one is that Go has only appended to.
    pub fn appended(of_type: &'static Type, items: Vec<Value>) -> Self {
        Self { is_nil: items.is_empty(), ..Self::new(of_type, items) }
    }

    /// A `[]string`.
    pub fn of_strings(items: impl IntoIterator<Item = impl Into<Text>>) -> Self {
        Self::new(&types::STRINGS, items.into_iter().map(|item| Value::Text(item.into())).collect())
    }

    /// The items.
    pub fn items(&self) -> Ref<'_, Vec<Value>> {
        self.items.0.borrow()
    }

    pub(crate) fn of_type(&self) -> &'static Type {
        self.of_type
    }

    pub(crate) fn is_nil(&self) -> bool {
        self.is_nil
    }

    pub(crate) fn sort_strings(&self) {
        self.items.0.borrow_mut().sort_by(|a, b| a.as_text().cmp(&b.as_text()));
    }
}

impl FromIterator<Value> for List {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Self::new(&types::LIST, items.into_iter().collect())
    }
}

struct Entries {
    by_key: RefCell<BTreeMap<Text, Value>>,
    is_watched: Cell<bool>,
}

impl Entries {
    fn clear(&self) {
        let entries = self.by_key.take();
        meter::release(entries.len() * ENTRY_BYTES);
        meter::with_stack(|| drop(entries));
    }
}

impl Drop for Entries {
    fn drop(&mut self) {
        meter::release(MAP_BYTES);
        self.clear();
    }
}

/// A map, in the order of its keys' bytes.
#[derive(Clone)]
pub struct Map {
    entries: Rc<Entries>,
    of_type: &'static Type,
    is_nil: bool,
}

impl Map {
    fn new(entries: BTreeMap<Text, Value>) -> Self {
        meter::hold(MAP_BYTES + entries.len() * ENTRY_BYTES);
        let entries = Rc::new(Entries { by_key: entries.into(), is_watched: false.into() });
        Self { entries, of_type: &types::MAP, is_nil: false }
    }

    /// A map that was never made. It reads as empty, and a template cannot add to it.
    pub fn nil() -> Self {
        Self { is_nil: true, ..Self::default() }
    }

    /// The same map, as another type.
    #[must_use]
    pub fn as_type(&self, of_type: &'static Type) -> Self {
        Self { of_type, ..self.clone() }
    }

    /// The entries. The map must not be changed while they are held.
    pub fn entries(&self) -> Ref<'_, BTreeMap<Text, Value>> {
        self.entries.by_key.borrow()
    }

    /// The entries as they are now, for a loop that may change the map.
    pub fn snapshot(&self) -> Vec<(Text, Value)> {
        self.entries().iter().map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    /// The value of a key.
    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<Value> {
        self.entries().get(key.as_ref()).cloned()
    }

    /// Sets a key.
    pub fn insert(&self, key: impl Into<Text>, value: impl Into<Value>) {
        let earlier = self.entries.by_key.borrow_mut().insert(key.into(), value.into());
        meter::hold(if earlier.is_none() { ENTRY_BYTES } else { 0 });
    }

    /// Removes a key.
    pub fn remove(&self, key: &[u8]) {
        let earlier = self.entries.by_key.borrow_mut().remove(key);
        meter::release(if earlier.is_some() { ENTRY_BYTES } else { 0 });
    }

    /// Whether a change to one would show in the other.
    pub fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.entries, &other.entries)
    }

    pub(crate) fn of_type(&self) -> &'static Type {
        self.of_type
    }

    pub(crate) fn is_nil(&self) -> bool {
        self.is_nil
    }

    /// A handle that does not keep the map alive. Only the first call gives one.
    pub(crate) fn watch(&self) -> Option<WeakMap> {
        (!self.entries.is_watched.replace(true)).then(|| WeakMap(Rc::downgrade(&self.entries)))
    }
}

impl Default for Map {
    fn default() -> Self {
        Self::new(BTreeMap::new())
    }
}

impl<K: Into<Text>> FromIterator<(K, Value)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(entries: I) -> Self {
        Self::new(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }
}

/// Empties its map when it is dropped, so that a map that holds itself is freed.
pub(crate) struct WeakMap(Weak<Entries>);

impl WeakMap {
    pub(crate) fn is_alive(&self) -> bool {
        self.0.strong_count() > 0
    }
}

impl Drop for WeakMap {
    fn drop(&mut self) {
        if let Some(entries) = self.0.upgrade() {
            entries.is_watched.set(false);
            entries.clear();
        }
    }
}

/// A struct, or a pointer to one.
#[derive(Clone)]
pub struct Record {
    values: Rc<[Value]>,
    of_type: &'static Type,
}

impl Record {
    /// A struct with a value for each of its type's fields, in their order.
    pub fn new(of_type: &'static Type, values: impl Into<Rc<[Value]>>) -> Self {
        Self { values: values.into(), of_type }
    }

    /// Each field with its value.
    pub fn fields(&self) -> impl Iterator<Item = (&'static Field, &Value)> {
        self.of_type.fields.iter().zip(&*self.values)
    }

    /// The value of a field, even a private one.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.fields().find(|(field, _)| field.name == name).map(|(_, value)| value)
    }

    pub(crate) fn of_type(&self) -> &'static Type {
        self.of_type
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.values, &other.values)
    }
}
