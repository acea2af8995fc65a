//! The engines, without a cluster.

use moorline_manifest::{Object, Origin};
use moorline_render::Options;
use moorline_sandbox::testing::Program;
use moorline_stacks::{Children, Package, Stack, Templates};
use serde_json::{Value, json};

use crate::support::{assert_has, package, programs};

const CHART: (&str, &str) = ("Chart.yaml", "apiVersion: 1.0\nname: old\nversion: 1.0\nengine: gotpl\n");

async fn render(
    helm: Program,
    engine: Value,
    files: &[(&str, &str)],
    spec: Value,
) -> Result<Children, String> {
    let root = package("example.com", &json!({"behavior": {"engine": engine}}), files);
    let package = Package::read(root.path()).unwrap();
    let templates = Templates::from_directory(package.definition(), root.path()).unwrap();
    let stack = Stack::new(package.definition().clone(), &templates).map_err(|error| error.to_string())?;
    let metadata = json!({"name": "blog", "namespace": "shop"});
    let claim = json!({"apiVersion": "example.com/v1", "kind": "Thing", "metadata": metadata, "spec": spec});
    let mut options = Options::default();
    options.env = programs(helm);
    stack
        .children(&Object::new(claim, Origin::new("claim.yaml")).unwrap(), &options)
        .await
        .map_err(|error| error.to_string())
}

fn names(objects: &[Object]) -> Vec<String> {
    objects.iter().map(|object| object.id().to_string()).collect()
}

#[tokio::test]
async fn a_helm_2_chart_renders_under_helm_3_and_4() {
    let template = r#"apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-map
data:
  values: {{ list .Release.Namespace .Values.kept .Values.given | join " " | quote }}
  tiller: {{ semverCompare ">=2.9" $.Capabilities.TillerVersion.SemVer | quote }}
  time: {{ and (gt .Release.Time.Seconds 0) (not (empty (.Release.Time | date "2006"))) | quote }}
"#;
    let files = [CHART, ("values.yaml", "kept: a\ngiven: b"), ("templates/map.yaml", template)];
    for (helm, engine) in [(Program::Helm3, "helm2"), (Program::Helm4, "helm2"), (Program::Helm4, "helm3")] {
        let children = render(helm, json!({"type": engine}), &files, json!({"given": "--set=x={{ 1 }},y"}))
            .await
            .unwrap();
        assert_eq!(names(&children.objects), ["ConfigMap shop/blog-map"]);
        let expected = json!({"values": "shop a --set=x={{ 1 }},y", "tiller": "true", "time": "true"});
        assert_eq!(children.objects[0].value()["data"], expected);
    }
}

#[tokio::test]
async fn each_helm_engine_keeps_the_hooks_that_it_did() {
    let crd = |name: &str, annotations: &str| {
        format!(
            "apiVersion: apiextensions.k8s.io/v1beta1\nkind: CustomResourceDefinition\nmetadata:\n  name: {name}.a.example\n  \
             annotations:\n    {annotations}\nspec: {{group: a.example, version: v1, names: {{kind: K{name}, plural: {name}}}}}\n"
        )
    };
    let (hooked, plain) = (crd("hooked", "\"helm.sh/hook\": crd-install"), crd("plain", "a: b"));
    let hook =
        "apiVersion: v1\nkind: Secret\nmetadata: {name: hook, annotations: {helm.sh/hook: pre-install}}";
    let files =
        [CHART, ("templates/crds/a.yaml", &hooked), ("crds/b.yaml", &plain), ("templates/hook.yaml", hook)];
    let both = ["CustomResourceDefinition plain.a.example", "Secret shop/hook"];
    for (engine, expected) in [("helm2", &both[..]), ("helm3", &[])] {
        let children = render(Program::Helm4, json!({"type": engine}), &files, Value::Null).await.unwrap();
        assert_eq!(names(&children.shared), ["CustomResourceDefinition hooked.a.example"]);
        assert_eq!(names(&children.objects), expected);
    }
}

#[tokio::test]
async fn kustomize_prefixes_names_and_binds_fields() {
    let database =
        "apiVersion: db.example/v1\nkind: Database\nmetadata: {name: sql}\nspec: {version: '5.6', size: 1}";
    let files = [("kustomization.yaml", "resources: [db.yaml]"), ("db.yaml", database)];
    let bindings = ["version", "size", "zones"]
        .map(|key| json!({"from": format!("spec.{key}"), "to": format!("spec.{key}")}));
    let engine = |name| {
        let overlay =
            json!({"apiVersion": "db.example/v1", "kind": "Database", "name": name, "bindings": bindings});
        let kustomization = json!({"namePrefix": "lost-", "commonAnnotations": {"by": "overlay"}});
        json!({"type": "kustomize", "kustomize": {"overlays": [overlay], "kustomization": kustomization}})
    };
    let spec = json!({"version": "5.70", "zones": ["yes", 2]});
    let children = render(Program::Helm3, engine("sql"), &files, spec.clone()).await.unwrap().objects;
    assert_eq!(names(&children), ["Database shop/blog-sql"]);
    assert_eq!(children[0].value()["spec"], json!({"version": "5.70", "size": 1, "zones": ["yes", 2]}));
    assert_eq!(children[0].value()["metadata"]["annotations"], json!({"by": "overlay"}));

    let unmatched =
        async || render(Program::Helm3, engine("absent"), &files, spec.clone()).await.unwrap_err();
    assert_has(&unmatched().await, "absent");
    assert_eq!(unmatched().await, unmatched().await);
}

#[tokio::test]
async fn jinja_takes_a_claim_as_data_and_reads_nothing_else() {
    let jinja = async |value: &str, spec| {
        let template = format!(
            "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{{{ metadata.name }}}}\ndata:\n  a: {{{{ {value} | to_json }}}}\n"
        );
        render(Program::Helm3, json!({"type": "jinja"}), &[("a.yaml.j2", &template)], spec).await
    };
    let children = jinja("spec.text", json!({"text": "{{ 6 * 7 }}"})).await.unwrap().objects;
    assert_eq!(children[0].value()["data"]["a"], "{{ 6 * 7 }}");
    assert_has(
        &jinja("spec.text", Value::Null).await.unwrap_err(),
        "t/a.yaml.j2:6: `spec.text` is undefined",
    );
    assert_has(&jinja("spec", json!([1])).await.unwrap_err(), "spec must be a map");
    assert_has(
        &jinja("lookup('env', 'PATH')", Value::Null).await.unwrap_err(),
        "may not read the environment",
    );
    let outside = json!({"file": crate::support::in_crate("Cargo.toml")});
    assert_has(&jinja("lookup('file', spec.file)", outside).await.unwrap_err(), "cannot find the file");
}

#[tokio::test]
async fn templates_of_another_engine_are_refused() {
    for (engine, file) in [("helm3", "Chart.yaml"), ("kustomize", "kustomization.yaml")] {
        let error = render(Program::Helm3, json!({"type": engine}), &[("a.yaml", "")], Value::Null)
            .await
            .unwrap_err();
        assert_has(&error, &format!("has no {file}"));
    }
}
