//! The apps of one change, between which objects may move.

use std::collections::{HashMap, HashSet};

use moorline_manifest::{Object, ObjectId};
use serde_json::Value;

use crate::{App, Owner, Tool};

/// What each app of one change wants, so that an object which moves is handed over and not deleted.
#[derive(Clone, Debug, Default)]
pub struct Siblings {
    wants: HashMap<ObjectId, Vec<App>>,
    labels: HashSet<String>,
    crds: Vec<Object>,
}

impl Siblings {
    /// Adds an app with its whole input, and the namespace for objects that name none.
    pub fn add(&mut self, app: &App, objects: &[Object], default_namespace: &str) {
        self.labels.insert(app.label().to_owned());
        self.crds.extend(objects.iter().filter(|object| object.id().is_crd()).cloned());
        for id in objects.iter().map(Object::id) {
            // Only the cluster knows the scope of a kind. It has one, so the other entry matches nothing.
            let namespace = if id.namespace.is_empty() { default_namespace } else { &id.namespace };
            for namespace in [namespace, ""] {
                let id = ObjectId { namespace: namespace.to_owned(), ..id.clone() };
                self.wants.entry(id).or_default().push(app.clone());
            }
        }
    }

    /// The CustomResourceDefinitions of all these apps, which a preview takes as applied.
    pub fn crds(&self) -> impl Iterator<Item = &Value> {
        self.crds.iter().map(Object::value)
    }

    /// An app other than `app` whose input has the object.
    pub fn heir(&self, app: &App, id: &ObjectId) -> Option<&App> {
        self.wants.get(id)?.iter().find(|other| *other != app)
    }

    /// Whether `owner` is one of these apps and no longer wants the object.
    pub(crate) fn gives_up(&self, owner: &Owner, id: &ObjectId) -> bool {
        owner.tool() == Tool::Moorline
            && self.labels.contains(owner.name())
            && !self.wants.get(id).into_iter().flatten().any(|app| app.label() == owner.name())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::object;

    #[test]
    fn an_object_moves_only_from_a_sibling_that_let_it_go() {
        let [old, new, stranger] = ["old", "new", "stranger"].map(|name| App::new("inv", name).unwrap());
        let config = |name| object("v1", "ConfigMap", "", name, json!({}));
        let id = |name| ObjectId::new("", "ConfigMap", "n", name);
        let mut siblings = Siblings::default();
        siblings.add(&old, &[config("contested")], "n");
        siblings.add(&new, &[config("moved"), config("contested")], "n");

        assert_eq!(siblings.heir(&old, &id("moved")), Some(&new));
        assert_eq!(siblings.heir(&old, &id("dropped")), None);
        assert!(siblings.gives_up(&Owner::app(&old), &id("moved")));
        assert!(!siblings.gives_up(&Owner::app(&old), &id("contested")));
        assert!(!siblings.gives_up(&Owner::app(&stranger), &id("moved")));
    }
}
