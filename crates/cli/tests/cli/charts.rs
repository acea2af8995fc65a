//! Helm charts, from the command line to the cluster.

use moorline_sandbox::testing::{Program, Proxy};

use crate::support::{Desk, config_map, example, job, secret, widget_crd};

const SECRET: &str = "
apiVersion: v1
kind: Secret
metadata: {name: generated}
data: {password: {{ randAlphaNum 24 | b64enc }} }
";

fn hook(name: &str, phases: &str) -> String {
    job(name, &format!("helm.sh/hook: '{phases}'"), "{{ .Values.outcome }}")
}

#[test]
fn hooks_run_only_around_a_change_and_a_generated_secret_is_made_once() {
    let mut desk = Desk::new("chart");
    let proxy = Proxy::new(desk.namespace());
    desk.kubeconfig = proxy.kubeconfig().to_owned();
    let hooks =
        [hook("before", "pre-install,pre-upgrade"), hook("after", "post-install"), hook("check", "test")]
            .concat();
    desk.chart(&format!("{SECRET}{}{hooks}", config_map("settings", "{{ .Values.colour }}")));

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
    desk.chart(&config_map("facts", facts));
    desk.run("apply -f chart --app NS").exits(0);
    assert_eq!(desk.field("configmap/facts", ".data.key"), "NS NS 34 true".replace("NS", desk.name()));
    desk.run("render -f chart --app shop -n eu --kube-version 1.30").exits(0).prints("shop eu 30 false");
}

#[test]
fn a_field_that_the_cluster_rejects_is_traced_to_its_template_and_its_value() {
    let desk = Desk::new("traced");
    let service = "{{ define \"port\" }}\n- name: web\n  port: {{ .Values.port }}\n{{ end }}apiVersion: v1\nkind: Service\n\
                   metadata: {name: web}\nspec:\n  ports: {{- include \"port\" . | nindent 2 }}\n";
    desk.chart(service);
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
    desk.chart(&config_map("a", "{{ range $k, $v := .Values }}{{ $k }}={{ $v }}:{{ kindOf $v }} {{ end }}"));
    desk.write("chart/values.yaml", "");
    desk.write("motd", "hi");
    let expected = "a=3:int64 b=2:int64 c=1:string d=[1]:slice e=hi:string";
    let flags = "--set a=1,b=2 --set a=3 --set-string c=1 --set-json d=[1] --set-file e=motd --helm 3";
    desk.run(&format!("render -f chart {flags}")).exits(0).prints(expected);
    let keys = "set: {a: 3, b: 2}, setString: {c: 1}, setJson: {d: [1]}, setFile: {e: motd}, helm: 3";
    desk.write("moorline.yaml", &format!("apps: {{a: {{paths: [chart], {keys}}}}}"));
    desk.run("render --project moorline.yaml").exits(0).prints(expected);
}

#[test]
fn a_quoted_string_under_set_stays_a_string_and_a_flag_still_overrides_it() {
    let desk = Desk::offline();
    desk.chart(&config_map(
        "a",
        "{{ range $k, $v := .Values.x }}{{ $k }}={{ $v }}:{{ kindOf $v }} {{ end }}",
    ));
    let set = "{x.a: '9090', x.b: \"true\", x.c: 9090, x.d: true, x.e: True, x.f: '1', x.g: 'null'}";
    desk.write("moorline.yaml", &format!("apps: {{a: {{paths: [chart], set: {set}}}}}"));
    desk.run("render --project moorline.yaml --set x.f=2")
        .exits(0)
        .prints("a=9090:string b=true:string c=9090:int64 d=true:bool e=true:bool f=2:int64 g=null:string");
}

#[test]
fn the_flags_that_helms_users_know_do_the_same() {
    let desk = Desk::offline();
    let facts = "{{ .Release.Name }} {{ .Capabilities.APIVersions.Has `a.io/v1` }}";
    desk.chart(&(config_map("facts", facts) + &hook("migrate", "pre-install")));
    desk.write("chart/crds/a.yaml", &widget_crd("a.io", "v1"));
    desk.run("render -f chart --app shop").exits(0).prints("shop false").prints("migrate").prints("Widget");
    desk.run("render -f chart --app shop --release-name old --api-versions a.io/v1 --skip-crds --no-hooks")
        .exits(0)
        .prints("old true")
        .omits("migrate")
        .omits("Widget");
    desk.write("prod.yaml", "colour: blue\n");
    desk.run("render -f chart -f prod.yaml").exits(2).says("prod.yaml").says("--values");
}

#[test]
fn patches_change_what_a_chart_makes() {
    let desk = Desk::new("patched");
    desk.chart(&(SECRET.to_owned() + &config_map("a", "1") + &config_map("b", "1")));
    desk.write("drop.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: b}, $patch: delete}");
    let inline = "{target: {name: a}, patch: '- {op: replace, path: /data/key, value: patched}'}";
    desk.write(
        "moorline.yaml",
        &format!("apps: {{NS: {{paths: [chart], patches: [{inline}, {{path: drop.yaml}}]}}}}"),
    );
    desk.run("apply --project moorline.yaml").exits(0);
    assert_eq!(desk.field("configmap/a", ".data.key"), "patched");
    assert!(desk.has("secret/generated") && !desk.has("configmap/b"));
    desk.run("diff --project moorline.yaml").exits(0);
    desk.write("moorline.yaml", "apps:\n  a: {paths: [chart], patches: [{patch: '[no'}]}");
    desk.run("render --project moorline.yaml").exits(2).says("moorline.yaml:2, patches[0]");
}

#[test]
fn notes_follow_a_change_and_show_no_secret() {
    let desk = Desk::new("notes");
    desk.kubectl("create secret generic theirs --from-literal=token=hunter2-read");
    desk.chart(&secret("ours", "url: db://app:{{ .Values.password }}@db"));
    let read = "{{ (lookup `v1` `Secret` .Release.Namespace `theirs`).data.token | b64dec }}";
    desk.write(
        "chart/templates/NOTES.txt",
        &format!("Welcome to {{{{ .Release.Name }}}}: {{{{ .Values.password }}}} {read}"),
    );
    desk.apply_chart("--set password=hunter2-given").exits(0).prints("Welcome to NS").omits("hunter2");
    desk.assert_chart_is_settled("--set password=hunter2-given");
    let report = desk.apply_chart("--set password=hunter2-other -o json").exits(0).omits("hunter2").json();
    assert!(report["apps"][0]["notes"].as_str().unwrap().starts_with("Welcome"));
}
