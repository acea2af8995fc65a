//! Mistakes on the command line, and the program's surroundings.

use std::{fs::File, io, net::TcpListener, os::unix::fs::symlink, process::Stdio};

use moorline_sandbox::testing::Program;

use crate::support::{Desk, MOORLINE, config_map};

fn kubeconfig(current: &str, port: u16) -> String {
    format!(
        "current-context: '{current}'
clusters: [{{name: c, cluster: {{server: 'http://127.0.0.1:{port}'}}}}]
users: [{{name: u, user: {{}}}}]
contexts: [{{name: dev, context: {{cluster: c, user: u}}}}, {{name: prod, context: {{cluster: c, user: u}}}}]
"
    )
}

#[test]
fn bad_usage_is_exit_2_and_says_what_to_do() {
    let desk = Desk::offline();
    desk.write("app.yaml", &config_map("a", "1"));
    for (line, advice) in [
        ("apply -f app.yaml", "--app NAME"),
        ("apply --app shop", "--filename"),
        ("apply -f app.yaml --app a --app b", "name one app"),
        ("apply -f app.yaml --app Shop", "lower-case"),
        ("apply -f app.yaml --project moorline.yaml", "cannot be used with"),
        ("apply -f app.yaml --app shop --timeout 300", "90s, 5m or 1h30m"),
        ("apply -f app.yaml --app shop --max-prune half", "0% to 100%"),
        ("apply -f app.yaml --app shop --allow everything", "data-loss"),
        ("apply -f app.yaml --app shop --concurrency 0", "1 or more"),
        ("apply -f app.yaml --app shop --prune", "apply prunes unless"),
        ("delete -f app.yaml --app shop", "takes no manifests"),
        ("upgrade --install shop chart/", "moorline apply -f PATH"),
        ("render -f http://127.0.0.1:1/app.yaml", "cannot fetch http://127.0.0.1:1/app.yaml"),
        ("sandbox create", "Usage: moorline sandbox"),
        ("aply", "'apply'"),
        ("apply -f app.yaml --app shop --dry-run server", "--dry-run=server"),
        ("apply -f app.yaml --app shop --log-level warning", "error, warn, info"),
        ("apply -f app.yaml --app shop --ready-when Widget", "KIND=CEL"),
        ("list --kubeconfig missing", "name another"),
        ("list --kubeconfig app.yaml", "name another"),
        ("list --inventory-namespace a/b", "lower-case"),
        ("status shop", "--app <NAME>"),
        ("apply -f app.yaml --app shop --var name", "NAME=VALUE"),
        ("apply -f app.yaml --app shop --ready-when Widget=(", "--ready-when"),
        ("apply -f app.yaml --app shop", "--kubeconfig"),
        ("delete", "--app NAME"),
        ("rehearse -f app.yaml --kube-version 1.2", "1.34"),
        ("rehearse -f missing.yaml", "missing.yaml"),
    ] {
        let ran = desk.run(line).exits(2).says(advice).omits("starting a sandbox");
        assert_eq!(ran.out, "", "{line}");
    }
}

#[test]
fn a_cluster_is_never_guessed() {
    let desk = Desk::offline();
    desk.write("config", &kubeconfig("", 1));
    desk.run("list --kubeconfig config").exits(2).says("--context: dev, prod");
    desk.run("--kubeconfig config --context test status --app shop").exits(2).says("--context: dev, prod");
}

#[test]
fn a_cluster_that_does_not_answer_is_exit_4() {
    let desk = Desk::offline();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    desk.write("config", &kubeconfig("dev", silent.local_addr().unwrap().port()));
    desk.write("app.yaml", &config_map("a", "1"));
    desk.run("apply -f app.yaml --app shop --kubeconfig config --timeout 1s").exits(4).says("help: ");
    desk.run("list --kubeconfig config --timeout 1s").exits(4).says("--timeout");
}

#[test]
fn a_closed_pipe_is_no_error_but_a_full_disk_is() {
    let desk = Desk::offline();
    desk.write("app.yaml", &config_map("a", "1"));
    for line in ["render -f app.yaml", "completions bash", "--help"] {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let output = desk.command(line).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!((output.status.code(), output.stderr.as_slice()), (Some(0), &[][..]), "{line}");
    }
    let full = File::options().write(true).open("/dev/full").unwrap();
    let output = desk.command("render -f app.yaml").stdout(full).output().unwrap();
    assert_eq!(output.status.code(), Some(4));
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        Desk::offline().run(&format!("completions {shell}")).exits(0).prints("max-prune");
    }
}

#[test]
fn it_is_a_kubectl_plugin() {
    let desk = Desk::offline();
    desk.install(Program::Kubectl);
    symlink(MOORLINE, desk.path(".bin/kubectl-moorline")).unwrap();
    desk.write("app.yaml", &config_map("a", "1"));
    let kubectl = |line: &str| {
        let mut command = desk.program(desk.path(".bin/kubectl"));
        desk.spawn(command.env("PATH", desk.path(".bin")).args(line.split(' '))).finish()
    };
    kubectl("moorline render -f app.yaml").exits(0).prints("kind: ConfigMap");
    kubectl("moorline apply --help").exits(0).prints("Usage: kubectl moorline apply");
}
