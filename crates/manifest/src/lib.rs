//! Kubernetes objects, read from YAML and JSON as kubectl reads them.

mod convert;
mod id;
mod meta;
mod object;
mod origin;

pub use convert::{ConvertError, RemovedApi, convert};
pub use id::{GroupKind, ObjectId};
pub use meta::Meta;
pub use object::{InvalidObject, Object};
pub use origin::Origin;
