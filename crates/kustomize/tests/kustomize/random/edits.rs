//! Patches and replacements that mostly fit a given object.

use serde_json::{Map, Value, json};

use super::{Dice, objects::NAMES, with};

const MERGE_KEYS: [&str; 5] = ["name", "port", "containerPort", "mountPath", "topologyKey"];

/// The steps to a value, and the value.
type Place<'a> = (Vec<String>, &'a Value);

impl Dice {
    /// A strategic merge patch.
    pub(super) fn merge_patch(&self, object: &Value) -> Value {
        let mut patch =
            if self.chance(5) { json!({"$patch": self.word("delete delete replace")}) } else { json!({}) };
        for (key, value) in object.as_object().unwrap() {
            patch[key] = if value.is_string() { value.clone() } else { self.vary(value, key != "metadata") };
        }
        for key in ["name", "namespace"].into_iter().filter(|key| object["metadata"][key].is_string()) {
            patch["metadata"][key] = object["metadata"][key].clone();
        }
        if self.chance(20) {
            patch["metadata"][self.word("labels annotations")] =
                json!({self.word("app note"): self.pick(&[json!("x"), Value::Null])});
        }
        patch
    }

    fn vary(&self, value: &Value, directives: bool) -> Value {
        match value {
            Value::Object(fields) => {
                let mut varied = Map::new();
                for (key, field) in fields {
                    let is_key = MERGE_KEYS.contains(&key.as_str());
                    let new = match self.below(20) {
                        0 | 1 if key == "name" => self.word(NAMES).into(),
                        _ if is_key => field.clone(),
                        0 => Value::Null,
                        1..6 => continue,
                        _ if matches!(key.as_str(), "protocol" | "namespace" | "kind") => field.clone(),
                        _ => self.vary(field, true),
                    };
                    varied.insert(key.clone(), new);
                }
                if directives && !varied.is_empty() && self.chance(6) {
                    varied.insert("$patch".into(), self.word("delete replace merge").into());
                }
                varied.into()
            }
            Value::Array(items) => {
                let mut varied: Vec<_> = items
                    .iter()
                    .rev()
                    .filter(|_| self.chance(75))
                    .map(|item| self.vary(item, true))
                    .collect();
                if items.first().is_some_and(|item| item["name"].is_string()) && self.chance(5) {
                    varied.insert(
                        self.below(varied.len() + 1),
                        json!({"$patch": self.word("replace replace delete merge")}),
                    );
                }
                varied.into()
            }
            Value::String(_) if self.chance(85) => self.word(NAMES).into(),
            _ => self.scalar(),
        }
    }

    /// A value deep in an object, outside its identity.
    fn place<'a>(&self, object: &'a Value, spell: fn(&Self, usize, &Value) -> String) -> Place<'a> {
        let (mut steps, mut value) = (Vec::<String>::new(), object);
        loop {
            let children: Vec<_> = match value {
                Value::Object(fields) => fields.iter().map(|(key, field)| (key.clone(), field)).collect(),
                Value::Array(items) => {
                    items.iter().enumerate().map(|(index, item)| (spell(self, index, item), item)).collect()
                }
                _ => Vec::new(),
            };
            let children: Vec<_> =
                children.into_iter().filter(|(_, child)| !steps.is_empty() || !child.is_string()).collect();
            if children.is_empty() || (steps.len() > 1 && self.chance(12)) {
                return (steps, value);
            }
            let (step, child) = self.pick(&children);
            steps.push(step.clone());
            value = child;
        }
    }

    pub(super) fn json_patch(&self, object: &Value) -> Value {
        let place = || {
            let (steps, value) = self.place(object, |_, index, _| index.to_string());
            (steps.iter().map(|step| format!("/{}", step.replace('/', "~1"))).collect::<String>(), value)
        };
        self.several(2, || {
            let (path, old) = place();
            let new = if old.is_string() { self.word(NAMES).into() } else { old.clone() };
            match (self.below(10), old) {
                (0..3, Value::Array(items)) => {
                    json!({"op": "add", "path": format!("{path}/{}", self.word("- 0 -1")), "value": items[0]})
                }
                (0..3, Value::Object(_)) => {
                    json!({"op": "add", "path": format!("{path}/new"), "value": self.scalar()})
                }
                (3, _) if !path.ends_with("/name") => json!({"op": "remove", "path": path}),
                (4, _) => json!({"op": self.word("copy copy move"), "from": path, "path": "/extra"}),
                (5, _) if self.chance(30) => json!({"op": "test", "path": path, "value": old}),
                (6, _) => {
                    json!({"op": "add", "path": "/metadata/annotations", "value": {"set": self.scalar()}})
                }
                _ => json!({"op": self.word("replace replace add"), "path": path, "value": new}),
            }
        })
    }

    /// The fields that name just this object, as a rule.
    pub(super) fn identity(&self, object: &Value) -> Value {
        let api_version = object["apiVersion"].as_str().unwrap();
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let optional = self.thinned(
            70,
            json!({"group": group, "version": version, "namespace": object["metadata"]["namespace"]}),
        );
        with(optional, json!({"kind": object["kind"], "name": object["metadata"]["name"]}))
    }

    pub(super) fn target(&self, object: &Value) -> Value {
        let wider = [
            json!({"name": self.word(".* a.* app|db p-.+ ")}),
            json!({"name": "", "labelSelector": self.pick(&["app=a", "tier", "app in (a,b),!tier", "app!=b"])}),
            json!({"annotationSelector": "note"}),
            json!({"namespace": self.word("default one t.*")}),
        ];
        with(self.identity(object), if self.chance(30) { self.pick(&wider).clone() } else { json!({}) })
    }

    fn field_path<'a>(
        &self,
        object: &'a Value,
        spell: fn(&Self, usize, &Value) -> String,
    ) -> (String, &'a Value) {
        let (steps, value) = self.place(object, spell);
        let escape = |step: &String| match (step.contains('.'), self.chance(50)) {
            (true, true) => format!("[{step}]"),
            _ => step.replace('.', "\\."),
        };
        (steps.iter().map(escape).collect::<Vec<_>>().join("."), value)
    }

    pub(super) fn replacement(&self, source: &Value, target: &Value) -> Value {
        fn by_name(dice: &Dice, index: usize, item: &Value) -> String {
            item["name"]
                .as_str()
                .filter(|_| dice.chance(60))
                .map_or(index.to_string(), |name| format!("[name={name}]"))
        }
        let (from, value) = if self.chance(50) {
            ("metadata.name".into(), &source["kind"])
        } else {
            self.field_path(source, by_name)
        };
        let any = |dice: &Dice, index, item: &Value| {
            if dice.chance(30) { "*".into() } else { by_name(dice, index, item) }
        };
        let (to, old) = self.field_path(target, any);
        let create = !(old.is_string() && value.is_string()) && self.chance(90);
        let to = if create {
            self.word("spec.new metadata.annotations.[a.b/c] extra.[name=x].value extra2.0").into()
        } else {
            to
        };
        let split = json!({"delimiter": self.word(": / p"), "index": self.pick(&[-1, 0, 0, 1, 5])});
        let options = with(
            if self.chance(30) { split } else { json!({}) },
            json!({"create": create || self.chance(30)}),
        );
        let reject = json!({"reject": [self.pick(&[json!({"name": self.word(NAMES)}), json!({"labelSelector": "app=a"}), json!({"namespace": "one"})])]});
        let target = with(
            json!({"select": self.target(target), "fieldPaths": [to], "options": options}),
            self.thinned(75, reject),
        );
        let source = match self.below(10) {
            0 => json!({"sourceValue": self.text()}),
            1 => {
                json!({"source": with(self.identity(source), json!({"options": {"delimiter": self.word("- p")}}))})
            }
            _ => json!({"source": with(self.identity(source), json!({"fieldPath": from}))}),
        };
        with(source, json!({"targets": [target]}))
    }

    pub(super) fn var(&self, object: &Value) -> Value {
        let reference = json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "name": object["metadata"]["name"]});
        let field =
            json!({"fieldref": {"fieldpath": self.field_path(object, |_, index, _| index.to_string()).0}});
        with(json!({"name": self.word("VAR VAR B C"), "objref": reference}), self.thinned(60, field))
    }
}
