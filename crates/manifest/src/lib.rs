//! Kubernetes objects, read from YAML and JSON as kubectl reads them.
//!
//! [`decode`] turns bytes into text, a [`Reader`] turns text into [`Document`]s or [`Object`]s, and
//! [`clean`] makes objects fit to be applied. [`to_yaml`] is the way back.

mod clean;
mod convert;
pub mod field;
mod id;
mod locator;
mod meta;
mod object;
mod origin;
pub mod parallel;
mod problem;
mod read;
mod selector;
mod shape;
mod write;

pub use clean::{clean, clean_object, is_left_out};
pub use convert::{ConvertError, RemovedApi, convert};
pub use id::{GroupKind, ObjectId};
pub use locator::{Locator, pointer_token};
pub use meta::{LAST_APPLIED, Meta};
pub use object::Object;
pub use origin::Origin;
pub use problem::{Findings, Problem, Problems};
pub use read::{Dialect, Document, Kubectl, MAX_DEPTH, MAX_FILE_BYTES, Reader, decode, mend_yaml, read_text};
pub use selector::{InvalidSelector, Selector};
pub use shape::InvalidObject;
pub use write::{to_yaml, to_yaml_stream};
