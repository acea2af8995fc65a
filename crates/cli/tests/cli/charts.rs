//! Helm charts, from the command line to the cluster.

use moorline_sandbox::testing::{Program, Proxy};

use crate::support::{Desk, config_map, example};

const SECRET: &str = "
apiVersion: v1
kind: Secret
metadata: {name: generated}
data: {password: {{ randAlphaNum 24 | b64enc }} }
";

fn hook(name: &str, phases: &str) -> String {
    format!(
        "---
apiVersion: batch/v1
kind: Job
metadata:
  name: {name}
  annotations: {{helm.sh/hook: '{phases}'}}
spec:
  template:
    metadata:
      annotations: {{sandbox.moorline.dev/outcome: '{{{{ .Values.outcome }}}}'}}
    spec:
      restartPolicy: Never
      containers: [{{name: main, image: tools}}]
  backoffLimit: 0
"
    )
}

fn chart(desk: &Desk, template: &str) {
    desk.write("chart/Chart.yaml", "apiVersion: v2\nname: sample\nversion: 1.0.0\n");
    desk.write("chart/values.yaml", "colour: red\noutcome: succeed\n");
    desk.write("chart/templates/all.yaml", template);
}

#[test]
fn hooks_run_only_around_a_change_and_a_generated_secret_is_made_once() {
    let mut desk = Desk::new("chart");
    let proxy = Proxy::new(desk.namespace());
    desk.kubeconfig = proxy.kubeconfig().to_owned();
    let hooks =
        [hook("before", "pre-install,pre-upgrade"), hook("after", "post-install"), hook("check", "test")]
            .concat();
    chart(&desk, &format!("{SECRET}{}{hooks}", config_map("settings", "{{ .Values.colour }}")));

    desk.run("apply -f chart --app NS")
        .exits(0)
        .says("pre-install hooks")
        .says("post-install hooks")
        .says("check");
    assert!(desk.has("job/after") && !desk.has("job/check"));
    let (password, first_job) =
        (desk.field("secret/generated", ".data.password"), desk.field("job/before", ".metadata.uid"));

    proxy.take_requests();
    desk.run("apply -f chart --app NS").exits(0).omits("running the");
    desk.run("diff -f chart --app NS").exits(0);
    assert!(proxy.writes().is_empty());

    desk.run("apply -f chart --app NS --set colour=green,outcome=fail").exits(5).says("Job NS/before");
    assert_eq!(desk.field("configmap/settings", ".data.key"), "red");
    desk.write("blue.yaml", "colour: blue\n");
    desk.run("apply -f chart --app NS --values blue.yaml").exits(0).says("pre-upgrade hooks");
    assert_eq!(desk.field("configmap/settings", ".data.key"), "blue");
    assert_ne!(desk.field("job/before", ".metadata.uid"), first_job);
    assert_eq!(desk.field("secret/generated", ".data.password"), password);
}

#[test]
fn the_chart_and_kustomize_examples_become_ready_and_then_stay_unchanged() {
    for source in ["chart", "kustomize/production"] {
        let desk = Desk::new("example");
        desk.install(Program::Kustomize);
        let flags = format!("-f {} --app NS", example(source));
        desk.run(&format!("apply {flags}")).exits(0).prints("created");
        desk.run(&format!("diff {flags}")).exits(0);
    }
}

#[test]
fn a_chart_sees_its_release_and_the_live_cluster() {
    let desk = Desk::new("capable");
    let facts = "{{ .Release.Name }} {{ .Release.Namespace }} {{ .Capabilities.KubeVersion.Minor }} \
                 {{ .Capabilities.APIVersions.Has `apps/v1/Deployment` }}";
    chart(&desk, &config_map("facts", facts));
    desk.run("apply -f chart --app NS").exits(0);
    assert_eq!(desk.field("configmap/facts", ".data.key"), "NS NS 34 true".replace("NS", desk.name()));
    desk.run("render -f chart --app shop -n eu --kube-version 1.30").exits(0).prints("shop eu 30 false");
}

#[test]
fn a_field_that_the_cluster_rejects_is_traced_to_its_template_and_its_value() {
    let desk = Desk::new("traced");
    let service = "{{ define \"port\" }}\n- name: web\n  port: {{ .Values.port }}\n{{ end }}apiVersion: v1\nkind: Service\n\
                   metadata: {name: web}\nspec:\n  ports: {{- include \"port\" . | nindent 2 }}\n";
    chart(&desk, service);
    let trail = "(with .Values.port; through templates/all.yaml:3)";
    desk.run("apply -f chart --app NS --set port=99999")
        .exits(5)
        .says(trail)
        .says("chart/templates/all.yaml:8");
    desk.run("apply -f chart --app NS --set port=web").exits(2).says(trail);
}

#[test]
fn values_are_set_by_flags_and_by_the_keys_of_a_project() {
    let desk = Desk::new("family");
    chart(
        &desk,
        &config_map("a", "{{ range $k, $v := .Values }}{{ $k }}={{ $v }}:{{ kindOf $v }} {{ end }}"),
    );
    desk.write("chart/values.yaml", "");
    desk.write("motd", "hi");
    let expected = "a=3:int64 b=2:int64 c=1:string d=[1]:slice e=hi:string";
    let flags = "--set a=1,b=2 --set a=3 --set-string c=1 --set-json d=[1] --set-file e=motd --helm 3";
    desk.run(&format!("render -f chart {flags}")).exits(0).prints(expected);
    let keys = "set: {a: 3, b: 2}, setString: {c: 1}, setJson: {d: [1]}, setFile: {e: motd}, helm: 3";
    desk.write("moorline.yaml", &format!("apps: {{a: {{paths: [chart], {keys}}}}}"));
    desk.run("render --project moorline.yaml").exits(0).prints(expected);
}
