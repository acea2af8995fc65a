//! Helm's charts, rendered in process to the objects that Helm 4.2 or 3.19 would give.
//!
//! A [`Chart`] is loaded once, and can then be rendered many times and on many threads.
//!
//! ```
//! use moorline_helm::{Chart, Files, Request, Set, Values};
//! use moorline_manifest::Origin;
//!
//! let mut files = Files::new(Origin::new("web"));
//! files.add("Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}".as_bytes())?;
//! let template = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: {{ .Values.team }}\n";
//! files.add("templates/namespace.yaml", template.as_bytes())?;
//!
//! let mut request = Request::default();
//! request.values.push(Values::Set(Set::Typed, "team=shop".into()));
//! let objects = Chart::load(files)?.render(&request)?.objects.into_result()?;
//! assert_eq!(objects[0].id().to_string(), "Namespace shop");
//! assert_eq!(objects[0].origin_of("/metadata/name").to_string(), "web/templates/namespace.yaml:4");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! It never guesses: what it cannot do exactly as Helm does is an error of the kind [`ErrorKind::Unsupported`].

mod chart;
mod context;
mod error;
mod functions;
mod glob;
mod manifests;
mod readers;
mod render;
mod request;
mod toml;
mod values;
mod yaml;

pub use chart::{Chart, Files, Ignore, Missing};
pub use context::api_versions_of;
pub use error::{Error, ErrorKind};
pub use functions::function_names;
pub use moorline_gotemplate::{Chance, MadeUp, Rolls};
pub use render::Rendering;
pub use request::{Lookup, Major, Query, Release, Request};
pub use values::{Set, Values};
