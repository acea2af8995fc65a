//! Strategic merge, as kustomize does it. It goes through the whole object, so it also tidies parts
//! that the patch never names: empty fields go, and so do repeated items of merged lists.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::schema::{self, Field, Schema};
use crate::{
    error::{Error, Result},
    yaml::{Entry, Node},
};

const DIRECTIVE: &str = "$patch";

#[derive(Clone, Copy, PartialEq)]
enum Directive {
    Merge,
    Replace,
    Delete,
}

impl Directive {
    fn of_map(patch: &Node) -> Result<Self> {
        let Some(directive) = patch.get(DIRECTIVE) else { return Ok(Self::Merge) };
        match directive.text() {
            "merge" => Ok(Self::Merge),
            "replace" => Ok(Self::Replace),
            "delete" => Ok(Self::Delete),
            _ => Err(Error::invalid(directive, "$patch has to be merge, replace or delete")),
        }
    }
}

/// Merges `patch` into `object`, which is left empty if the patch deletes it.
pub(super) fn apply(object: &mut Node, patch: &Node) -> Result<()> {
    let old = std::mem::replace(object, Node::null(&patch.spot));
    match Directive::of_map(patch)? {
        // Kustomize builds the replacement, and then keeps the original.
        Directive::Replace => *object = old,
        _ => {
            if let Some(merged) = merge(Some(old), Some(patch), schema::field(&[], ""))? {
                *object = merged;
            }
        }
    }
    Ok(())
}

/// The merged value, or `None` if it is to go.
fn merge(old: Option<Node>, patch: Option<&Node>, field: Field) -> Result<Option<Node>> {
    if patch.is_some_and(Node::is_null) {
        return Ok(None);
    }
    let old = match (old, patch) {
        (Some(null), None) if null.is_null() => return Ok((!null.text().is_empty()).then_some(null)),
        (old, _) => old.filter(|old| !old.is_null()),
    };
    if let (Some(old), Some(patch)) = (&old, patch)
        && (old.is_map(), old.is_list()) != (patch.is_map(), patch.is_list())
    {
        let origin = moorline_manifest::Origin::from(old);
        return Err(patch.mismatch(&format!("{} as at {origin}", old.shape())));
    }
    match (old.as_ref().or(patch), field.keys) {
        (Some(map), _) if map.is_map() => merge_maps(old, patch, field.inside),
        (Some(list), Some(keys)) if list.is_list() => merge_lists(old, patch, keys, field.inside),
        _ => Ok(match (old, patch) {
            (Some(old), Some(patch)) => Some(restyled(patch.clone(), old)),
            (old, patch) => old.or_else(|| patch.cloned()).map(Node::quoted_if_ambiguous),
        }),
    }
}

/// A value keeps the style of the one it replaces, unless that was an empty map or list.
fn restyled(new: Node, mut old: Node) -> Node {
    if old.is_empty() {
        return new;
    }
    old.overwrite(new);
    old
}

fn merge_maps(old: Option<Node>, patch: Option<&Node>, schema: Schema) -> Result<Option<Node>> {
    let typed = || old.iter().chain(patch).find_map(schema::of);
    let schema = if schema.is_empty() { typed().unwrap_or(schema) } else { schema };
    let mut map = match (old, patch) {
        (old, None) => old,
        (old, Some(patch)) => {
            let blank = Node { style: patch.style, ..Node::map(Vec::new(), &patch.spot) };
            match (Directive::of_map(patch)?, old) {
                (Directive::Delete, _) => None,
                (Directive::Merge, Some(old)) if !old.is_empty() => Some(old),
                (_, Some(old)) => Some(restyled(blank, old)),
                (_, None) => Some(blank),
            }
        }
    };
    let Some(entries) = map.as_mut().and_then(Node::entries_mut) else { return Ok(None) };
    let changes = patch.map_or(&[][..], Node::entries).iter().filter(|entry| &*entry.key != DIRECTIVE);
    let mut changes: IndexMap<&str, &Entry> = changes.rev().map(|entry| (&*entry.key, entry)).collect();
    for Entry { key, quoted, value } in std::mem::replace(entries, Vec::with_capacity(entries.len())) {
        let change = changes.swap_remove(&*key).map(|entry| &entry.value);
        let merged = merge(Some(value), change, schema::field(schema, &key))?;
        entries.extend(merged.map(|value| Entry { key, quoted, value }));
    }
    for Entry { key, quoted, value } in changes.into_values() {
        let merged = merge(None, Some(value), schema::field(schema, key))?;
        entries.extend(merged.map(|value| Entry { key: key.clone(), quoted: *quoted, value }));
    }
    Ok(map)
}

fn merge_lists(
    old: Option<Node>,
    patch: Option<&Node>,
    keys: &[&str],
    inside: Schema,
) -> Result<Option<Node>> {
    let mut changes: Vec<&Node> = patch.map_or(&[][..], Node::items).iter().collect();
    // An item with nothing but a directive speaks for the whole list, if no other directive is before it.
    let first = changes.iter().enumerate().find(|(_, item)| item.get(DIRECTIVE).is_some());
    let directive = match first.filter(|(_, item)| item.entries().len() == 1 && old.is_some()) {
        Some((position, _)) => Directive::of_map(changes.remove(position))?,
        None => Directive::Merge,
    };
    let items = match directive {
        Directive::Delete => return Ok(None),
        Directive::Replace => None,
        Directive::Merge => old.as_ref().map(Node::items),
    };
    let field = Field::item(inside);
    let merged = match (items, changes.as_slice(), keys) {
        // A lone item needs no key.
        (Some([only]), [], [_, ..]) => {
            merge(Some(only.clone()), None, field)?.into_iter().filter(|item| !item.is_empty()).collect()
        }
        _ => Items::new(items, &changes, keys)?.merge(field)?,
    };
    let like = old.as_ref().filter(|old| !old.is_empty()).or(patch).or(old.as_ref());
    Ok(like.map(|like| Node { style: like.style, ..Node::list(merged, &like.spot) }))
}

/// The values of an item's one or two keys. The second, such as a port's protocol, may be empty.
type Identity<'a> = (&'a str, &'a str);

/// The items of a merged list, on both sides.
struct Items<'a> {
    old: Vec<(Identity<'a>, &'a Node)>,
    /// Whether the list is all the patch's, whose items then also stand in for the old ones.
    is_new: bool,
    /// The first change and the position of the first old item with each identity, changes first.
    pairs: IndexMap<Identity<'a>, (Option<&'a Node>, Option<usize>)>,
    /// For each first key that comes with a second one anywhere, the earliest such.
    completions: HashMap<&'a str, &'a str>,
}

impl<'a> Items<'a> {
    fn new(items: Option<&'a [Node]>, changes: &[&'a Node], keys: &[&str]) -> Result<Self> {
        let old = items.map_or_else(|| changes.to_vec(), |items| items.iter().collect());
        let old =
            old.into_iter().map(|item| Ok((identity(item, keys)?, item))).collect::<Result<Vec<_>>>()?;
        let mut pairs: IndexMap<_, (Option<_>, Option<_>)> = IndexMap::new();
        for &change in changes {
            pairs.entry(identity(change, keys)?).or_default().0.get_or_insert(change);
        }
        for (position, (id, _)) in old.iter().enumerate() {
            pairs.entry(*id).or_default().1.get_or_insert(position);
        }
        let completions = pairs.keys().rev().copied().filter(|(_, second)| !second.is_empty()).collect();
        Ok(Self { old, is_new: items.is_none(), pairs, completions })
    }

    fn merge(self, field: Field) -> Result<Vec<Node>> {
        let has_two_keys = !self.completions.is_empty();
        let mut old: Vec<_> = self.old.iter().map(|(id, item)| (*id, Node::clone(item))).collect();
        let (mut merged, mut deleted) = (IndexMap::new(), HashSet::new());
        for &(main, second) in self.pairs.keys() {
            // A port without a protocol gives its turn to the first of that number with one.
            let id =
                (main, self.completions.get(main).copied().filter(|_| second.is_empty()).unwrap_or(second));
            let Some(&(change, position)) = self.pairs.get(&id) else { continue };
            let directive = change.map(Directive::of_map).transpose()?.unwrap_or(Directive::Merge);
            if let Some(change) = change.filter(|change| id.1 != second && change.has_key_within(DIRECTIVE)) {
                return Err(Error::unsupported(
                    change,
                    "$patch on a port that is listed with and without its protocol",
                ));
            }
            let slot = position.and_then(|position| old.get_mut(position)).map(|(_, item)| item);
            let Some(item) = merge(slot.as_deref().filter(|_| !self.is_new).cloned(), change, field)? else {
                if let Some(change) = change.filter(|_| self.is_new && has_two_keys && id.1.is_empty()) {
                    return Err(Error::unsupported(change, "$patch on a port in a list that is new"));
                }
                deleted.extend((!has_two_keys || !id.1.is_empty()).then_some(id));
                continue;
            };
            // The old items are laid over the new ones below, so a replacement of one is lost.
            if let Some(slot) = slot.filter(|_| self.is_new || directive != Directive::Replace) {
                *slot = item.clone();
            }
            merged.insert(id, item);
        }
        old.retain(|(id, _)| !deleted.contains(id));
        if !has_two_keys {
            merged.extend(old);
            return Ok(merged.into_values().collect());
        }
        // Here the old items come last, and one without its second key ousts all others with its first.
        let (mut seen, mut kept) = (HashSet::new(), Vec::new());
        for (id, item) in merged.into_iter().chain(old).rev() {
            if !seen.contains(&(id.0, "")) && seen.insert(id) {
                kept.push(item);
            }
        }
        kept.reverse();
        Ok(kept)
    }
}

fn identity<'a>(item: &'a Node, keys: &[&str]) -> Result<Identity<'a>> {
    let (main, second) = match keys {
        [] if !item.is_null() => (item.text(), ""),
        [key] => (item.text_of(key), ""),
        [key, second] => (item.text_of(key), item.text_of(second)),
        _ => ("", ""),
    };
    if main.is_empty() {
        let key = keys.first().unwrap_or(&"value");
        return Err(Error::unsupported(item, format_args!("merging a list in which an item has no {key}")));
    }
    Ok((main, second))
}
