//! `moorline stack`, on the example of docs/stacks.md.

use rustix::process::Signal;

use crate::support::{Desk, example};

#[test]
fn the_example_is_installed_served_pruned_and_uninstalled() {
    let (desk, stack) = (Desk::new("stack"), example("stack"));
    let install = format!("stack install -f {stack} -n NS --inventory-namespace NS");
    desk.run(&install)
        .exits(0)
        .prints("given a status subresource")
        .prints("created StackDefinition NS/site");
    desk.run(&install).exits(0).omits("created").omits("updated");
    let mut controller = desk.start("stack run --listen 127.0.0.1:0 --inventory-namespace NS");
    desk.kubectl(&format!("apply -n NS -f {stack}/claim.yaml"));
    desk.kubectl("wait site/blog --for=condition=Ready --timeout=3m");
    assert!(desk.has("service/blog") && desk.has("stackdefinition/site"));

    desk.kubectl(r#"patch site blog --type=merge -p {"spec":{"exposed":false}}"#);
    controller.await_text("deleted Service NS/blog");
    desk.run("delete --app stack.NS.site --inventory-namespace NS").exits(0);
    assert!(desk.has("site/blog") && desk.has("deployment/blog"));
    desk.kubectl("delete site blog --timeout=3m");
    assert!(!desk.has("deployment/blog"));
    controller.signal(Signal::TERM);
    controller.finish().exits(0);
}

#[test]
fn render_and_print_need_no_cluster() {
    let (desk, stack) = (Desk::offline(), example("stack"));
    let children =
        desk.run(&format!("stack render -f {stack} {stack}/claim.yaml -n shop -o json")).exits(0).json();
    let kinds: Vec<_> = children["items"].as_array().unwrap().iter().map(|child| &child["kind"]).collect();
    assert_eq!(kinds, ["ConfigMap", "Deployment", "Service"]);
    assert_eq!(children["items"][0]["metadata"]["namespace"], "shop");
    desk.run(&format!("stack install -f {stack} --name other --print"))
        .exits(0)
        .prints("name: moorline-stack:default:other");
}

#[test]
fn what_is_missing_or_forbidden_is_named() {
    let (desk, stack) = (Desk::offline(), example("stack"));
    let render = format!("stack render -f {stack}/stack.yaml {stack}/claim.yaml");
    desk.run(&render).exits(2).says("--source DIR");
    desk.run(&format!("{render} --source ."))
        .exits(2)
        .says("no templates in templates or in .registry/templates");
    desk.write("templates/secret.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: s}");
    desk.run(&format!("{render} --source .")).exits(0).says("resources: [secrets]");
    desk.run(&format!("stack render -f {stack} templates/secret.yaml"))
        .exits(2)
        .says("the stack serves Site");
    desk.run(&format!("stack install -f {stack}/claim.yaml")).exits(2).says("does not belong in a stack");
}
