//! Go's `text/template`, with Go's values and all of Sprig.
//!
//! A [`Template`] is parsed once, and can be shared between threads. A [`Run`] executes it on [`Value`]s, which stay
//! on one thread, since templates share their maps and change them.
//!
//! ```
//! use moorline_gotemplate::{Functions, Map, Meter, Namespace, Run, Template};
//!
//! let (functions, meter) = (Functions::with_sprig(), Meter::default());
//! let mut namespace = Namespace::default();
//! let text = r#"{{ .name | upper }} has {{ .bytes }}"#;
//! namespace.add("greeting", &Template::parse("greeting.tpl", text.as_bytes(), &functions)?)?;
//!
//! let data = Map::from_iter([("name", "shop".into()), ("bytes", 1e6.into())]);
//! let output = Run::new(&namespace, &functions, &meter).render("greeting", data.into())?;
//! assert_eq!(output.text(), b"SHOP has 1e+06");
//! # Ok::<(), moorline_gotemplate::Error>(())
//! ```
//!
//! Whatever cannot be done exactly as Go does it is an error of the kind [`ErrorKind::Unsupported`].

mod builtins;
mod chance;
mod error;
mod format;
mod function;
mod meter;
mod namespace;
mod numbers;
mod run;
pub mod semver;
mod sprig;
mod syntax;
pub mod unicode;
mod value;

pub use chance::{Chance, MadeUp, Rolls};
pub use error::{Error, ErrorKind, Result};
pub use format::shortest_float;
pub use function::{Call, Function, Functions, Param};
pub use meter::Meter;
pub use namespace::Namespace;
pub use run::{Host, Output, Run};
pub use sprig::{clean_path, respell_pattern};
pub use syntax::{Place, Template};
pub use value::{Element, Field, List, Map, Record, Text, Type, Value, json, types};
