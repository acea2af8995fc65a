//! Kustomizations over bases and components.

use moorline_manifest::to_yaml;
use serde_json::{Value, json};

use super::{
    Dice,
    objects::{BARE, IMAGES, NAMES, NAMESPACES},
    with,
};

type Files = Vec<(String, Vec<u8>)>;

/// The files of a tree whose outermost kustomization is in `top`.
pub(super) fn generate(dice: &Dice) -> Files {
    let mut files = Vec::new();
    Layer::new(dice, &mut files, "top".into(), Vec::new()).write(dice.below(3), false);
    files
}

fn yaml(value: &Value) -> String {
    to_yaml(value).replace(BARE, "")
}

struct Layer<'a> {
    dice: &'a Dice,
    files: &'a mut Files,
    directory: String,
    /// The objects in sight, as first written.
    objects: Vec<Value>,
    fields: Value,
}

impl<'a> Layer<'a> {
    fn new(dice: &'a Dice, files: &'a mut Files, directory: String, objects: Vec<Value>) -> Self {
        Self { dice, files, directory, objects, fields: json!({}) }
    }

    fn write(mut self, depth: usize, is_component: bool) -> Vec<Value> {
        let dice = self.dice;
        for letter in
            ["a", "b"].into_iter().take(if depth == 0 { 0 } else { 1 + usize::from(dice.chance(35)) })
        {
            let name = format!("{}{letter}", self.directory);
            self.add(dice.word("resources resources bases"), format!("../{name}").into());
            self.objects.extend(Layer::new(dice, self.files, name, Vec::new()).write(depth - 1, false));
        }
        self.resources(if depth == 0 && !is_component { 4 + dice.below(8) } else { dice.below(3) });
        if is_component {
            self.fields["kind"] = "Component".into();
        } else if dice.chance(15) {
            let name = format!("{}c", self.directory);
            self.add("components", format!("../{name}").into());
            self.objects = Layer::new(dice, self.files, name, self.objects).write(0, true);
        }
        let steps = [
            (100, Self::plain_fields as fn(&mut Self)),
            (35, Self::generator),
            (15, Self::generator),
            (35, Self::merge_patch),
            (20, Self::merge_patch),
            (25, Self::json_patch),
            (30, Self::copies),
            (15, Self::configuration),
            (15, Self::plugin),
        ];
        steps.into_iter().filter(|(percent, _)| dice.chance(*percent)).for_each(|(_, step)| step(&mut self));
        let recase = |(key, value): (&String, &Value)| {
            (if dice.chance(5) { key.to_lowercase() } else { key.clone() }, value.clone())
        };
        let text = yaml(&Value::Object(self.fields.as_object().unwrap().iter().map(recase).collect()));
        let name = dice.word("kustomization.yaml kustomization.yaml kustomization.yml Kustomization");
        self.files.push((format!("{}/{name}", self.directory), text.into()));
        self.objects
    }

    fn add(&mut self, field: &str, entry: Value) {
        let list = self.fields.as_object_mut().unwrap().entry(field).or_insert(json!([]));
        list.as_array_mut().unwrap().push(entry);
    }

    fn file(&mut self, content: impl Into<Vec<u8>>) -> String {
        let name = format!("file{}", self.files.len());
        self.files.push((format!("{}/{name}", self.directory), content.into()));
        name
    }

    fn inline_or_file(&mut self, text: String) -> Value {
        if self.dice.chance(50) { text.into() } else { self.file(text).into() }
    }

    fn patch_body(&mut self, text: String) -> Value {
        if self.dice.chance(50) { json!({"patch": text}) } else { json!({"path": self.file(text)}) }
    }

    fn any_object(&self) -> Value {
        self.dice.pick(&self.objects).clone()
    }

    fn has(&self, kind: &Value, name: &Value) -> bool {
        self.objects.iter().any(|object| object["kind"] == *kind && object["metadata"]["name"] == *name)
    }

    fn resources(&mut self, count: usize) {
        let before = self.objects.len();
        for object in (0..count).map(|_| self.dice.object()) {
            if !self.has(&object["kind"], &object["metadata"]["name"]) || self.dice.chance(15) {
                self.objects.push(object);
            }
        }
        let objects = &self.objects[before..];
        let text = match self.dice.below(10) {
            0 => yaml(&json!({"apiVersion": "v1", "kind": "List", "items": objects})),
            1 => objects.iter().map(|object| format!("{object}\n---\n")).collect(),
            _ => objects.iter().map(|object| format!("---\n{}", yaml(object))).collect(),
        };
        let name = self.file(text);
        self.add("resources", name.into());
    }

    fn image(&self) -> Value {
        let changes = json!({"newName": self.dice.word(IMAGES), "newTag": "2.0", "digest": "sha256:def", "tagSuffix": "-s"});
        with(self.dice.thinned(60, changes), json!({"name": self.dice.word(IMAGES)}))
    }

    fn plain_fields(&mut self) {
        let dice = self.dice;
        let options = json!({"includeSelectors": true, "includeTemplates": true, "fields": [{"kind": "Widget", "path": "spec/labels", "create": true}]});
        let order = [
            json!({"order": "fifo"}),
            json!({"order": "legacy", "legacySortOptions": {"orderFirst": ["Service", "Widget"], "orderLast": ["Namespace"]}}),
        ];
        let common = json!({
            "namespace": dice.word(NAMESPACES), "namePrefix": dice.word("p- q-"), "nameSuffix": dice.word("-s -t"),
            "commonLabels": dice.pairs(), "commonAnnotations": {dice.word("note team"): dice.text()},
            "labels": [with(json!({"pairs": dice.pairs()}), dice.thinned(60, options))],
            "images": dice.several(2, || self.image()),
        });
        let rare = json!({
            "sortOptions": dice.pick(&order), "generatorOptions": self.generator_options(),
            "buildMetadata": dice.several(2, || dice.word("originAnnotations transformerAnnotations managedByLabel").into()),
        });
        self.fields = with(with(self.fields.take(), dice.thinned(65, common)), dice.thinned(85, rare));
        let scalable = |object: &&Value| {
            ["Deployment", "StatefulSet", "ReplicaSet"].contains(&object["kind"].as_str().unwrap())
        };
        if let Some(object) = self.objects.iter().find(scalable).filter(|_| dice.chance(25)) {
            self.add("replicas", json!({"name": object["metadata"]["name"], "count": dice.below(4)}));
        }
    }

    fn generator_options(&self) -> Value {
        let options = json!({"labels": self.dice.pairs(), "annotations": self.dice.pairs(), "disableNameSuffixHash": true, "immutable": true});
        self.dice.thinned(65, options)
    }

    fn generator(&mut self) {
        let dice = self.dice;
        let (kind, field) = *dice.pick(&[("ConfigMap", "configMapGenerator"), ("Secret", "secretGenerator")]);
        let content = [dice.text().into(), vec![0xff, 0, 1], dice.text().repeat(30).into()];
        let sources = json!({
            "literals": [format!("a={}", dice.text()), format!("{}=\"{}\"", dice.word("q r y on k.l"), dice.text())],
            "files": [format!("{}{}", dice.word(" key="), self.file(dice.pick::<Vec<u8>>(&content).clone()))],
            "envs": [self.file("\u{feff}# note\nA=1\r\n  B=\"b c\" \n\nC=\nD==\n")],
            "options": self.generator_options(),
        });
        let mut metadata = with(
            json!({"name": dice.word(NAMES)}),
            dice.thinned(80, json!({"namespace": dice.word(NAMESPACES)})),
        );
        let mut entry = dice.thinned(45, sources);
        match self
            .objects
            .iter()
            .find(|object| object["kind"] == kind && object["metadata"]["name"] == metadata["name"])
        {
            Some(earlier) => {
                metadata["namespace"] = earlier["metadata"]["namespace"].clone();
                entry["behavior"] = dice.word("merge merge replace").into();
            }
            None => self.objects.push(json!({"apiVersion": "v1", "kind": kind, "metadata": metadata})),
        }
        if kind == "Secret" && dice.chance(30) {
            entry["type"] = "example.com/other".into();
        }
        if dice.chance(85) {
            return self.add(field, with(entry, metadata));
        }
        let plugin =
            json!({"apiVersion": "builtin", "kind": format!("{kind}Generator"), "metadata": metadata});
        let entry = self.inline_or_file(yaml(&with(plugin, entry)));
        self.add("generators", entry);
    }

    fn merge_patch(&mut self) {
        let (dice, object) = (self.dice, self.any_object());
        let mut patch = dice.merge_patch(&object);
        let (field, entry) = match dice.below(3) {
            0 => ("patchesStrategicMerge", self.inline_or_file(yaml(&patch))),
            1 => ("patches", self.patch_body(yaml(&patch))),
            _ => {
                patch["metadata"]["name"] = "renamed".into();
                patch["kind"] = dice.word("Widget StatefulSet").into();
                let options = dice.thinned(85, json!({"allowNameChange": true, "allowKindChange": true}));
                (
                    "patches",
                    with(
                        self.patch_body(yaml(&patch)),
                        json!({"target": dice.target(&object), "options": options}),
                    ),
                )
            }
        };
        self.add(field, entry);
    }

    fn json_patch(&mut self) {
        let (dice, object) = (self.dice, self.any_object());
        let patch = dice.json_patch(&object);
        let body = self.patch_body(if dice.chance(30) { patch.to_string() } else { yaml(&patch) });
        self.add(dice.word("patches patchesJson6902"), with(body, json!({"target": dice.identity(&object)})));
    }

    fn copies(&mut self) {
        let (dice, source) = (self.dice, self.any_object());
        if dice.chance(30) {
            return self.add("vars", dice.var(&source));
        }
        let replacement = dice.replacement(&source, &self.any_object());
        let entry = match dice.below(4) {
            0 => json!({"path": self.file(yaml(&replacement))}),
            1 => json!({"path": self.file(yaml(&json!([replacement])))}),
            _ => replacement,
        };
        self.add("replacements", entry);
    }

    fn configuration(&mut self) {
        let widget = |path: &str| json!([{"kind": "Widget", "path": path}]);
        if self.dice.chance(25) {
            let reference = json!({"x-kubernetes-object-ref-api-version": "v1", "x-kubernetes-object-ref-kind": "Secret"});
            let definitions = json!({
                "example.com/v1.Widget": {"Schema": {"properties": {
                    "apiVersion": {}, "kind": {}, "metadata": {}, "spec": {"$ref": "example.com/v1.WidgetSpec"},
                }}},
                "example.com/v1.WidgetSpec": {"Schema": {"properties": {
                    "secretRef": reference, "selector": {"x-kubernetes-label-selector": ""},
                }}},
            });
            let name = self.file(definitions.to_string());
            return self.add("crds", name.into());
        }
        let tables = json!({
            "nameReference": [
                {"kind": "Secret", "fieldSpecs": widget(self.dice.word("spec/secretRef spec/secretRef/name"))},
                {"kind": "Service", "version": "v1", "fieldSpecs": widget("spec/service")},
            ],
            "namespace": [{"kind": "Widget", "path": "spec/secretRef/namespace", "create": true}],
            "commonLabels": widget("spec/selector"), "templateLabels": widget("spec/template/metadata/labels"),
            "labels": widget("spec/selector"), "commonAnnotations": widget("spec/template/metadata/labels"),
            "images": widget("spec/image"), "namePrefix": widget("spec/service"), "nameSuffix": widget("spec/service"),
            "varReference": widget("spec/size"), "replicas": widget("spec/size"),
        });
        let name = self.file(yaml(&self.dice.thinned(50, tables)));
        self.add("configurations", name.into());
    }

    fn plugin(&mut self) {
        let (dice, object) = (self.dice, self.any_object());
        let specs = |path: &str| json!([{"path": path, "create": dice.chance(70)}]);
        let subjects = dice.word("defaultOnly allServiceAccounts none");
        let plugins = [
            (
                "Label",
                json!({"labels": dice.pairs(), "fieldSpecs": specs(dice.word("metadata/labels spec/template/metadata/labels"))}),
            ),
            (
                "Annotations",
                json!({"annotations": dice.pairs(), "fieldSpecs": specs("metadata/annotations")}),
            ),
            (
                "PrefixSuffix",
                json!({"prefix": dice.word("x- "), "suffix": "-y", "fieldSpecs": specs("metadata/name")}),
            ),
            ("Prefix", json!({"prefix": "x-", "fieldSpecs": specs("spec/serviceName")})),
            ("Suffix", json!({"suffix": "-y", "fieldSpecs": specs("metadata/name")})),
            (
                "Namespace",
                json!({"unsetOnly": dice.chance(50), "setRoleBindingSubjects": subjects, "fieldSpecs": specs("spec/service/namespace")}),
            ),
            ("ImageTag", json!({"imageTag": self.image(), "fieldSpecs": specs("spec/image")})),
            (
                "ReplicaCount",
                json!({"replica": {"name": object["metadata"]["name"], "count": 2}, "fieldSpecs": specs("spec/replicas")}),
            ),
            ("Patch", json!({"patch": yaml(&dice.merge_patch(&object)), "target": dice.target(&object)})),
            ("PatchStrategicMerge", json!({"patches": yaml(&dice.merge_patch(&object))})),
            (
                "PatchJson6902",
                json!({"jsonOp": dice.json_patch(&object).to_string(), "target": dice.identity(&object)}),
            ),
            ("Replacement", json!({"replacements": [dice.replacement(&object, &object)]})),
            ("Hash", json!({})),
        ];
        let (kind, settings) = dice.pick(&plugins).clone();
        let metadata = json!({"name": "plugin", "namespace": dice.word(NAMESPACES)});
        let head =
            json!({"apiVersion": "builtin", "kind": format!("{kind}Transformer"), "metadata": metadata});
        let entry = self.inline_or_file(yaml(&with(head, settings)));
        self.add("transformers", entry);
    }
}
