//! A project file as the layout.

use crate::rig::*;

#[tokio::test]
async fn a_project_keeps_its_order_and_hands_objects_over() {
    let (team, repository) = (Team::with("project", &[]).await, Repository::new());
    let common = format!("namespace: {0}, inventoryNamespace: {0}", team.name());
    let file = format!(
        "apps:\n  base: {{paths: [base], {common}}}\n  web: {{paths: [web], needs: [base], {common}}}\n"
    );
    repository.write(".", "moorline.yaml", &file).write("base", "db.yaml", deployment("db", "never-ready"));
    repository
        .write("base", "moves.yaml", config_map("moves", "1"))
        .write("web", "a.yaml", config_map("a", "1"))
        .commit();
    let daemon = Daemon::start(&repository, &["--project=moorline.yaml"]);
    daemon.reaches("base", "waiting").await;
    assert_eq!(team.value("a").await, None);
    let commit = repository.write("base", "db.yaml", deployment("db", "ready")).commit();
    daemon.reaches_at("web", "ready", &commit).await;

    let uid = || team.kubectl("get configmap moves -o jsonpath={.metadata.uid}");
    let before = uid();
    let commit =
        repository.remove("base", "moves.yaml").write("web", "moves.yaml", config_map("moves", "2")).commit();
    daemon.reaches_at("web", "ready", &commit).await;
    assert_eq!((uid(), team.value("moves").await.unwrap().as_str()), (before, "2"));

    let renders = daemon.metric("moorline_sync_renders_total").await;
    daemon.has_seen(&repository.write(".", "README.md", "").commit()).await;
    assert_eq!(daemon.metric("moorline_sync_renders_total").await, renders);

    repository.write(".", "moorline.yaml", file.replace("[web]", "[../..]")).commit();
    let refused = async || daemon.get("/").await.1.contains("outside").then_some(());
    eventually("the refusal", refused).await;
    assert!(team.value("a").await.is_some());
}
