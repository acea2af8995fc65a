//! Where objects come from, and how they are rendered.

use std::path::PathBuf;

use clap::{
    ArgGroup,
    builder::{PossibleValuesParser, TypedValueParser},
};
use moorline_engine::Validation;
use moorline_manifest::Selector;
use moorline_project::{Spec, parse_validation};

use super::assignment;
use crate::error::Error;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Input")]
#[command(group = ArgGroup::new("source").args(["filename", "kustomize", "project"]).required(true).multiple(true))]
pub(crate) struct InputFlags {
    /// Files, directories, or `-` for standard input; a kustomization is built and a chart is rendered
    #[arg(short, long, value_name = "PATH", num_args = 1.., conflicts_with = "project")]
    filename: Vec<PathBuf>,
    /// Like -f, but each must be a kustomization
    #[arg(short, long, value_name = "PATH", num_args = 1.., conflicts_with = "project")]
    kustomize: Vec<PathBuf>,
    /// Leave out the objects that match a label selector; repeatable
    #[arg(long, value_name = "SELECTOR")]
    exclude: Vec<Selector>,
    /// A variable for Jinja files and for --envsubst; repeatable
    #[arg(long, value_name = "NAME=VALUE")]
    var: Vec<String>,
    /// A YAML or JSON file of variables; repeatable
    #[arg(long, value_name = "FILE")]
    vars: Vec<PathBuf>,
    /// Replace ${VAR} in the manifests, from the variables and the environment
    #[arg(long)]
    envsubst: bool,
    /// A file of Helm values; repeatable
    #[arg(long, value_name = "FILE")]
    values: Vec<PathBuf>,
    /// A Helm value; repeatable
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,
    /// Refuse the fields that the schema does not declare, or drop each with a warning [default: strict]
    #[arg(long, value_name = "MODE")]
    #[arg(value_parser = PossibleValuesParser::new(["strict", "warn"]).try_map(|mode| parse_validation(&mode)))]
    validate: Option<Validation>,
}

impl InputFlags {
    pub(crate) fn spec(&self) -> Result<Spec, Error> {
        if self.filename.iter().chain(&self.kustomize).any(|path| path.to_string_lossy().contains("://")) {
            let help = "download it first, or name it under `resources` in a kustomization";
            return Err(Error::usage("-f and -k take paths on this machine, and no URL").help(help));
        }
        let mut spec = Spec::default();
        spec.paths.clone_from(&self.filename);
        spec.kustomize.clone_from(&self.kustomize);
        spec.exclude.clone_from(&self.exclude);
        spec.var =
            self.var.iter().map(|text| assignment("--var", "NAME=VALUE", text)).collect::<Result<_, _>>()?;
        spec.vars.clone_from(&self.vars);
        spec.envsubst = self.envsubst;
        spec.values.clone_from(&self.values);
        spec.set =
            self.set.iter().map(|text| assignment("--set", "NAME=VALUE", text)).collect::<Result<_, _>>()?;
        spec.validate = self.validate;
        Ok(spec)
    }
}
