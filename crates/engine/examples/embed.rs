//! Applies one object from memory, and prints what happens.
//!
//! ```sh
//! moorline sandbox run -- cargo run -p moorline-engine --example embed
//! ```

#![expect(clippy::print_stdout, reason = "the engine never prints, so its caller does")]

use futures::StreamExt;
use moorline_engine::{App, Cluster, Event, Object, Options, Origin};
use serde_json::json;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut config = kube::Config::from_kubeconfig(&kube::config::KubeConfigOptions::default()).await?;
    // The engine has its own, bounded retries.
    config.default_retry = false;
    let cluster = Cluster::new(config.try_into()?);

    let greeting = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "greeting"}, "data": {"text": "ahoy"}});
    let objects = vec![Object::new(greeting, Origin::new("embed.rs"))?];

    let mut run = cluster.apply(App::new("moorline", "embed")?, objects, Options::default());
    while let Some(event) = run.next().await {
        if let Event::Applied { object, action } = event {
            println!("{object}: {action:?}");
        }
    }
    println!("{:?}", run.finish().await.into_result()?);
    Ok(())
}
