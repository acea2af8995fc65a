//! `diff`.

use moorline_sandbox::testing::Proxy;

use crate::support::{Desk, config_map, deployment, widget, widget_crd};

#[test]
fn it_shows_fields_and_prunes_and_who_made_drift() {
    let desk = Desk::new("drift");
    let web = deployment("web", "ready");
    desk.apply(&[web.clone(), config_map("edited", "1"), config_map("dropped", "1")].concat(), "").exits(0);
    desk.run("diff -f app.yaml --app NS").exits(0).prints("3 unchanged");

    desk.kubectl(r#"patch configmap edited --field-manager=someone -p {"data":{"key":"2"}}"#);
    desk.write("app.yaml", &[web.replace("web:1", "web:2"), config_map("edited", "1")].concat());
    let expected = r#"NS on sandbox: 2 to update, 1 to prune
  ~ Deployment NS/web
      spec.template.spec.containers[name=main].image
      - web:1
      + web:2
  ~ ConfigMap NS/edited (drift)
      data.key (drift: set by someone)
      - "2"
      + "1"
  - ConfigMap NS/dropped
"#;
    assert_eq!(desk.run("diff -f app.yaml --app NS").exits(1).out, expected.replace("NS", desk.name()));
    desk.run("diff -f app.yaml --app NS --color always").exits(1).prints("\x1b[32m      + web:2\x1b[0m");
    desk.run("diff -f app.yaml --app NS -o markdown")
        .exits(1)
        .prints("### `NS` on `sandbox`")
        .prints("```diff\n! Deployment NS/web\n")
        .prints("+       web:2\n");
}

#[test]
fn it_works_before_the_namespace_and_the_crd_exist_and_writes_nothing() {
    let mut desk = Desk::new("fresh");
    let proxy = Proxy::new(desk.namespace());
    desk.kubeconfig = proxy.kubeconfig().to_owned();
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: NS-new}}\n".to_owned();
    desk.write(
        "app.yaml",
        &[namespace, widget_crd("NS.test", "v1"), widget("NS.test", "up"), config_map("a", "1")].concat(),
    );
    desk.run("diff -f app.yaml --app NS -n NS-new --inventory-namespace NS-inventory")
        .exits(1)
        .prints("4 to create")
        .prints("+ Widget NS-new/one")
        .prints("+   phase: up");
    assert!(proxy.writes().is_empty());
}

#[test]
fn text_from_a_manifest_or_the_cluster_stays_text() {
    let desk = Desk::new("hostile");
    desk.apply(&config_map("a", "1"), "").exits(0);
    let role = r#"{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: "r\e[2J\u009b\n```\n@all"}}"#;
    desk.write("app.yaml", &format!("{role}\n{}", config_map("a", r"x\n````\n# title\n")));
    for format in ["text", "json", "jsonl", "markdown"] {
        let ran = desk.run(&format!("diff -f app.yaml --app NS --color always -o {format}")).exits(1);
        ran.omits("\x1b[2J").omits("\u{9b}").omits("\n@all").omits("\n# title");
    }
    desk.run("diff -f app.yaml --app NS -o markdown").prints("`````diff\n");
}
