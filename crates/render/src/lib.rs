//! From paths to Kubernetes objects: directories, kustomize, Helm, Jinja and variables.

mod envsubst;
mod jinja;
mod lines;
mod vars;

pub use jinja::{Reach, render_template};
pub use vars::Variables;
