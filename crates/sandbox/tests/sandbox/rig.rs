use std::process::Command;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, ListParams};
use moorline_sandbox::Access;
use moorline_sandbox::testing::{self, Grant, Program};

async fn may_list(access: &Access, namespace: &str) -> bool {
    match Api::<ConfigMap>::namespaced(access.client(), namespace).list(&ListParams::default()).await {
        Ok(_) => true,
        Err(kube::Error::Api(status)) if status.is_forbidden() => false,
        Err(error) => panic!("{error}"),
    }
}

#[tokio::test]
async fn identities_have_the_rights_granted_and_no_others() {
    let (own, other) = (testing::namespace("rbac").await, testing::namespace("rbac").await);
    let read = || Grant::new(&["list"], &[""], &["configmaps"]);
    for (access, expected) in [
        (own.user("nobody", &[]).await, [false, false]),
        (own.user("tenant", &[Grant::all()]).await, [true, false]),
        (own.service_account("guest", &[read().in_namespace(other.name())]).await, [false, true]),
        (own.service_account("reader", &[read().cluster_wide()]).await, [true, true]),
    ] {
        assert_eq!([may_list(&access, own.name()).await, may_list(&access, other.name()).await], expected);
    }
}

#[test]
fn kubectl_works_from_a_plain_test() {
    let namespace = testing::block_on(testing::namespace("plain"));
    let user = testing::block_on(namespace.user("tenant", &[Grant::all()]));
    let home = tempfile::tempdir().unwrap();
    let output = Command::new(testing::program(Program::Kubectl))
        .env("HOME", home.path())
        .env("KUBECONFIG", user.kubeconfig())
        .args(["get", "serviceaccount", "default", "-o=jsonpath={.metadata.namespace}"])
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), namespace.name(), "{output:?}");
}

#[test]
fn tools_have_their_pinned_versions() {
    for (program, args, expected) in [
        (Program::Kustomize, &["version"][..], "5.8."),
        (Program::Helm3, &["version", "--short"], "v3."),
        (Program::Helm4, &["version", "--short"], "v4."),
    ] {
        let output = Command::new(testing::program(program)).args(args).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains(expected), "{program:?}: {output:?}");
    }
}
