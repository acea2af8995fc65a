//! The floor: the bare apply requests, serialised beforehand, 32 in flight on one HTTP/2 connection.
//!
//! curl sends them. A client in this program would be unoptimised, and would take the server's cores.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use moorline_sandbox::Access;
use serde_json::Value;

use super::timing::{Sample, measure};
use super::workload::Workload;
use crate::binary::isolated;

/// Creates the Namespaces, and then the rest.
pub(super) fn apply(workload: &Workload, access: &Access, home: &Path) -> Result<Sample> {
    let namespaces = send(&workload.namespaces, access, home)?;
    let objects = send(&workload.objects, access, home)?;
    Ok(Sample { time: namespaces.time + objects.time, ..objects })
}

pub(super) fn send(objects: &[Value], access: &Access, home: &Path) -> Result<Sample> {
    let kubeconfig: Value = serde_json::from_slice(&fs::read(access.kubeconfig())?)?;
    let field = |pointer| kubeconfig.pointer(pointer).and_then(Value::as_str).context(pointer);
    let authority = BASE64_STANDARD.decode(field("/clusters/0/cluster/certificate-authority-data")?)?;
    let (server, token) = (field("/clusters/0/cluster/server")?, field("/users/0/user/token")?);

    let mut requests = Vec::new();
    for object in objects {
        let mut request = String::new();
        for (option, value) in [
            ("url", &*format!("{server}{}?fieldManager=floor&force=true", path(object))),
            ("request", "PATCH"),
            ("header", &format!("Authorization: Bearer {token}")),
            ("header", "Content-Type: application/apply-patch+yaml"),
            ("data-raw", &object.to_string()),
            ("cacert", "ca.crt"),
            ("output", "/dev/null"),
            ("write-out", "HTTP/%{http_version} %{http_code}\n"),
        ] {
            // curl reads the escapes that JSON writes for such text.
            writeln!(request, "{option} = {}", Value::from(value))?;
        }
        requests.push(request);
    }
    fs::write(home.join("ca.crt"), authority)?;
    fs::write(home.join("requests"), requests.join("next\n"))?;

    let mut curl = isolated("curl", home);
    curl.args(["--no-progress-meter", "--parallel", "--parallel-max", "32", "--config", "requests"]);
    let sample = measure(curl.current_dir(home))?;
    let created = sample.stdout.lines().filter(|reply| *reply == "HTTP/2 201").count();
    let other = sample.stdout.lines().find(|reply| *reply != "HTTP/2 201").unwrap_or("no reply");
    ensure!(created == objects.len(), "the floor expected HTTP/2 201 from curl, and got {other}");
    Ok(sample)
}

fn path(object: &Value) -> String {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    let (version, namespace) = (text("/apiVersion"), text("/metadata/namespace"));
    let root = if version.contains('/') { "apis" } else { "api" };
    let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{namespace}") };
    format!("/{root}/{version}{scope}/{}s/{}", text("/kind").to_lowercase(), text("/metadata/name"))
}
