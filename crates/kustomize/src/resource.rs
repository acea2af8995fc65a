//! An object during a build, with what kustomize remembers about it.

use std::{collections::VecDeque, num::NonZeroU32, sync::Arc};

use moorline_manifest::{Document, Locator};

use crate::{
    config::{Create, FieldSpecs, Visitor},
    error::{Error, Result},
    id::{Gvk, Id},
    limits,
    provenance::Provenance,
    yaml::{Entry, Link, Node, Spot},
};

/// Kustomize keeps an object's past in annotations, so a patch can add to `annotations` once there
/// is a past, and erase the past by replacing them. This one annotation stands in for them all.
pub(crate) const MARK: &str = "internal.config.kubernetes.io/moorline";

/// Annotations by which an input could pass itself off as having a past.
const PAST: [&str; 13] = [
    "helm-generated",
    "moorline",
    "previousKinds",
    "previousNames",
    "previousNamespaces",
    "prefixes",
    "suffixes",
    "needsHashSuffix",
    "generatorBehavior",
    "allowNameChange",
    "allowKindChange",
    "refBy",
    "annotations-migration-resource-id",
];

#[derive(Clone)]
pub(crate) struct Resource {
    pub(crate) node: Node,
    pub(crate) past: Past,
    /// The `vars` that take their value from this object.
    pub(crate) vars: Vec<String>,
    /// Known only if `buildMetadata` asks for it.
    pub(crate) provenance: Option<Arc<Provenance>>,
    /// Where a chart wrote it, if one did.
    pub(crate) chart: Option<Box<Locator>>,
    /// How many groups of linked scalars it has been given.
    links: u32,
    /// As last measured.
    pub(crate) weight: usize,
}

#[derive(Clone, Default)]
pub(crate) struct Past {
    former: Vec<Former>,
    pub(crate) prefixes: Vec<Arc<str>>,
    pub(crate) suffixes: Vec<Arc<str>>,
    pub(crate) needs_hash: bool,
}

#[derive(Clone)]
struct Former {
    kind: Box<str>,
    name: Box<str>,
    home: Box<str>,
}

impl Resource {
    pub(crate) fn new(node: Node) -> Self {
        Self {
            weight: node.weight(),
            node,
            past: Past::default(),
            vars: Vec::new(),
            provenance: None,
            chart: None,
            links: 0,
        }
    }

    pub(crate) fn from_chart(Document { value, locator }: Document) -> Result<Self> {
        let resource = Self::new(Node::of_json(&value, &locator.origin().into()));
        resource.check().and_then(|()| resource.check_annotations())?;
        Ok(Self { chart: Some(locator.into()), ..resource })
    }

    /// The objects in the documents of a file, with those in lists last.
    pub(crate) fn from_documents(mut documents: Vec<Node>) -> Result<Vec<Self>> {
        if let [only] = documents.as_slice()
            && matches!(only.text_of("kind"), "List" | "ResourceList")
            && let Some(items) = only.get("items").filter(|items| items.is_list())
        {
            documents = items.items().iter().filter(|item| !item.is_empty()).cloned().collect();
        }
        let mut queue = VecDeque::from(documents);
        let mut resources = Vec::new();
        while let Some(node) = queue.pop_front() {
            check_separator(&node)?;
            let resource = Self::new(node);
            resource.check()?;
            resource.check_annotations()?;
            match resource.node.get("items").filter(|_| resource.kind().ends_with("List")) {
                None => resources.push(resource),
                Some(items) if items.is_list() || items.is_null() => {
                    let list = resource.node.as_if_json()?;
                    let items = list.get("items").map_or(&[][..], Node::items);
                    queue.extend(items.iter().filter(|item| !item.is_empty()).cloned());
                }
                Some(other) => return Err(other.mismatch("a list of objects")),
            }
        }
        Ok(resources)
    }

    /// Checks that this has what kustomize asks of an object.
    pub(crate) fn check(&self) -> Result<()> {
        if !self.node.is_map() {
            return Err(self.node.mismatch("an object"));
        }
        let missing = match (self.kind(), self.name()) {
            ("", _) => "kind",
            (kind, "") if !kind.ends_with("List") => "metadata.name",
            _ => return Ok(()),
        };
        Err(Error::invalid(&self.node, format!("the object has no {missing}")))
    }

    pub(crate) fn check_annotation_shapes(&self) -> Result<()> {
        for field in ["labels", "annotations"].map(|name| self.metadata(name)).into_iter().flatten() {
            if !field.is_map() && !field.is_null() {
                return Err(field.mismatch("a map").deferred());
            }
        }
        Ok(())
    }

    fn check_annotations(&self) -> Result<()> {
        self.check_annotation_shapes()?;
        let own = |entry: &&Entry| {
            entry.key.strip_prefix("internal.config.kubernetes.io/").is_some_and(|name| PAST.contains(&name))
        };
        match self.strings("annotations").iter().find(own) {
            Some(entry) => {
                Err(Error::unsupported(&entry.value, format_args!("the annotation {}", entry.key)))
            }
            None => Ok(()),
        }
    }

    pub(crate) fn kind(&self) -> &str {
        self.node.text_of("kind")
    }

    pub(crate) fn gvk(&self) -> Gvk<'_> {
        Gvk::new(self.node.text_of("apiVersion"), self.kind())
    }

    pub(crate) fn name(&self) -> &str {
        self.node.get("metadata").map_or("", |metadata| metadata.text_of("name"))
    }

    pub(crate) fn namespace(&self) -> &str {
        self.node.get("metadata").map_or("", |metadata| metadata.text_of("namespace"))
    }

    pub(crate) fn id(&self) -> Id<'_> {
        Id::new(self.gvk(), self.name(), self.namespace())
    }

    /// The identities that it had before, the oldest first.
    pub(crate) fn former_ids(&self) -> impl Iterator<Item = Id<'_>> {
        let gvk = self.gvk();
        self.past.former.iter().map(move |former| Id {
            gvk: Gvk { kind: &former.kind, ..gvk },
            name: &former.name,
            namespace: &former.home,
            home: &former.home,
        })
    }

    pub(crate) fn all_ids(&self) -> impl Iterator<Item = Id<'_>> {
        self.former_ids().chain([self.id()])
    }

    pub(crate) fn original_id(&self) -> Id<'_> {
        self.former_ids().next().unwrap_or_else(|| self.id())
    }

    /// Remembers the present identity, so that references to it can still be followed.
    pub(crate) fn remember_id(&mut self) -> Result<()> {
        let id = self.id();
        if id.name.is_empty() || [id.gvk.kind, id.name, id.home].iter().any(|part| part.contains(',')) {
            return Err(Error::unsupported(
                &self.node,
                "changing an object whose name is empty or has a comma",
            ));
        }
        let former = Former { kind: id.gvk.kind.into(), name: id.name.into(), home: id.home.into() };
        self.past_mut().former.push(former);
        Ok(())
    }

    /// The past, to add to it.
    pub(crate) fn past_mut(&mut self) -> &mut Past {
        if !self.is_marked() {
            let mark = Node::string("", &self.node.spot);
            match self.node.get_mut("metadata").and_then(|metadata| metadata.get_mut("annotations")) {
                Some(annotations) if annotations.is_map() => annotations.set(MARK, mark),
                _ => self.set_strings("annotations", vec![Entry::new(MARK, mark)]),
            }
        }
        &mut self.past
    }

    /// Measures the object after an edit, and checks the `total` of which it is a part.
    pub(crate) fn weigh_again(&mut self, total: &mut usize) -> Result<()> {
        let before = std::mem::replace(&mut self.weight, self.node.weight());
        *total = *total - before + self.weight;
        limits::check_weight(*total, &self.node.spot)
    }

    pub(crate) fn new_link(&mut self) -> Link {
        self.links += 1;
        Link::new(NonZeroU32::MIN.saturating_add(self.links))
    }

    pub(crate) fn spread_linked_edits(&mut self) {
        if self.links > 0 {
            self.node.spread_linked_edits();
        }
    }

    pub(crate) fn is_marked(&self) -> bool {
        self.annotation(MARK).is_some()
    }

    /// Follows an edit that may have replaced the annotations.
    pub(crate) fn forget_if_unmarked(&mut self) {
        if !self.is_marked() {
            self.past = Past::default();
        }
    }

    pub(crate) fn metadata(&self, field: &str) -> Option<&Node> {
        self.node.get("metadata")?.get(field)
    }

    pub(crate) fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata("annotations")?.get(key).map(Node::text)
    }

    /// The `labels` or the `annotations`.
    pub(crate) fn strings(&self, field: &str) -> &[Entry] {
        self.metadata(field).map_or(&[], Node::entries)
    }

    /// Writes the `labels` or the `annotations` anew, each value as a string of its text.
    pub(crate) fn set_strings(&mut self, field: &str, entries: Vec<Entry>) {
        let spot = self.metadata(field).unwrap_or(&self.node).spot.clone();
        if let Some(metadata) = self.node.get_mut("metadata") {
            metadata.remove(field);
        }
        if !entries.is_empty() {
            self.set_metadata(field, string_map(entries, &spot));
        }
    }

    pub(crate) fn set_string(&mut self, field: &str, key: &str, value: &str) {
        let entry = Entry::new(key, Node::string(value, &self.node.spot));
        self.set_strings(field, [self.strings(field), &[entry]].concat());
    }

    /// Whether the object only configures the build, and is left out of its result.
    pub(crate) fn is_local(&self) -> bool {
        self.annotation("config.kubernetes.io/local-config").is_some_and(|value| value != "false")
    }

    /// Calls `visit` on the fields of those `specs` that are for this type of object.
    pub(crate) fn edit_fields(&mut self, specs: &FieldSpecs, create: Create, visit: Visitor) -> Result<()> {
        let gvk = self.gvk();
        let specs: Vec<_> = specs.iter().filter(|spec| spec.types.admit(gvk)).collect();
        specs.into_iter().try_for_each(|spec| spec.walk(&mut self.node, create, visit))
    }

    /// Turns the values of the `labels` or the `annotations` into strings.
    pub(crate) fn stringify(&mut self, field: &str) {
        self.set_strings(field, self.strings(field).to_vec());
    }

    pub(crate) fn set_metadata(&mut self, field: &str, value: Node) {
        if let Some(metadata) = self.node.get_or_insert("metadata", || Node::map(Vec::new(), &value.spot)) {
            metadata.set(field, value);
        }
    }

    /// Sets the name and the namespace, which may be empty.
    pub(crate) fn set_place(&mut self, name: &str, namespace: &str) {
        for (field, text) in [("name", name), ("namespace", namespace)] {
            let spot = self.metadata(field).unwrap_or(&self.node).spot.clone();
            self.set_metadata(field, Node::untyped(text, &spot));
        }
        if let Some(metadata) = self.node.get_mut("metadata").filter(|_| namespace.is_empty()) {
            metadata.remove("namespace");
        }
    }
}

/// Of two objects that run into one another, a patch would leave only one.
fn check_separator(document: &Node) -> Result<()> {
    let second = |key: &str| document.entries().iter().filter(|entry| &*entry.key == key).nth(1);
    match second("metadata").and(second("kind")) {
        Some(kind) => {
            Err(Error::invalid(&kind.value, "kind is given twice; is a `---` missing between two objects?"))
        }
        None => Ok(()),
    }
}

/// Declines to copy an object's annotations elsewhere, where kustomize's bookkeeping would show.
pub(crate) fn check_copy(value: &Node) -> Result<()> {
    if value.has_key_within(MARK) {
        return Err(Error::unsupported(
            value,
            "a copy of all annotations of an object that was changed before",
        ));
    }
    Ok(())
}

/// A map of the texts of `entries`, sorted by key. Of two with one key the later wins.
pub(crate) fn string_map(mut entries: Vec<Entry>, spot: &Spot) -> Node {
    entries.reverse();
    entries.sort_by(|a, b| a.key.cmp(&b.key));
    entries.dedup_by(|a, b| a.key == b.key);
    for entry in &mut entries {
        entry.quoted = false;
        entry.value = Node::string(entry.value.text(), &entry.value.spot).quoted_if_ambiguous();
    }
    Node::map(entries, spot)
}
