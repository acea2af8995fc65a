use std::fmt;

use bytes::Bytes;
use http::{HeaderMap, Method, Version};
use serde_json::Value;

/// A request that reached a [`Proxy`](super::Proxy).
#[derive(Clone)]
#[non_exhaustive]
pub struct Request {
    /// The method, which compares with text: `request.method == "PATCH"`.
    pub method: Method,
    /// The path, without the query.
    pub path: String,
    /// The query, without the `?`, still percent-encoded.
    pub query: String,
    /// The version of HTTP.
    pub version: Version,
    /// The headers.
    pub headers: HeaderMap,
    /// The body.
    pub body: Bytes,
}

impl Request {
    /// Whether it would change the cluster: it is no read, no dry run, and no question about rights.
    pub fn is_write(&self) -> bool {
        let is_review = ["/apis/authorization.k8s.io/", "/apis/authentication.k8s.io/"]
            .iter()
            .any(|group| self.path.starts_with(group));
        !self.method.is_safe() && !self.is_dry_run() && !is_review
    }

    /// Whether it asks for a dry run, in its query or, as a delete may, in its body.
    pub fn is_dry_run(&self) -> bool {
        self.parameter("dryRun").is_some()
            || (self.method == Method::DELETE && self.json()["dryRun"][0] == "All")
    }

    /// Whether it opens a watch.
    pub fn is_watch(&self) -> bool {
        matches!(self.parameter("watch"), Some("true" | "1"))
    }

    /// A parameter of the query, still percent-encoded.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }

    /// The body, or null if that is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

/// One line, so that a failed assertion on a list of requests can be read.
impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = if self.query.is_empty() { "" } else { "?" };
        write!(f, "{} {}{mark}{}", self.method, self.path, self.query)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_changes_the_cluster_is_a_write() {
        let pod = "/api/v1/namespaces/a/pods/b";
        for (method, path, query, body, expected) in [
            ("GET", pod, "", "", false),
            ("PATCH", pod, "&fieldManager=dryRun", r#"{"dryRun":["All"]}"#, true),
            ("PATCH", pod, "force=true&dryRun=All", "", false),
            ("DELETE", pod, "", "{}", true),
            ("DELETE", pod, "", r#"{"dryRun":["All"]}"#, false),
            ("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", "", "", false),
            ("POST", "/apis/rbac.authorization.k8s.io/v1/clusterroles", "", "", true),
        ] {
            let request = Request {
                method: method.parse().unwrap(),
                path: path.to_owned(),
                query: query.to_owned(),
                version: Version::HTTP_2,
                headers: HeaderMap::new(),
                body: body.into(),
            };
            assert_eq!(request.is_write(), expected, "{request:?} {body}");
        }
    }
}
