//! The setting that would help against a fault.
//!
//! A setting is a flag to one user, and a key or an annotation to another. So an error says which one it means, and
//! each front end words that for its own users.

use std::fmt;

/// Something that can be said of an app, whatever the syntax.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Setting {
    /// Drop what the schema does not declare, and let the last of two equal keys win.
    LenientValidation,
    /// Give a variable its value.
    Variable,
    /// Create the app's namespace.
    CreateNamespace,
    /// Read a file as a project.
    Project,
    /// Lift a guard, by this exception.
    Allow(String),
    /// Let a run delete so many objects.
    MaxPrune(usize),
    /// Say which Helm to render as.
    HelmVersion,
    /// Read a file as a chart's values.
    Values,
}

/// As on the command line.
impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LenientValidation => f.write_str("--validate warn"),
            Self::Variable => f.write_str("--var or --vars"),
            Self::CreateNamespace => f.write_str("--create-namespace"),
            Self::Project => f.write_str("--project"),
            Self::Allow(exception) => write!(f, "--allow {exception}"),
            Self::MaxPrune(count) => write!(f, "--max-prune {count}"),
            Self::Values => f.write_str("--values"),
            Self::HelmVersion => f.write_str("--helm 3 or --helm 4"),
        }
    }
}

/// The end of a message: the words that lead up to a setting, and the setting. It shows as on the command line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remedy(Box<(&'static str, Setting)>);

impl Remedy {
    /// `lead` joins the setting to the fault, as `; give it with` does.
    pub fn new(lead: &'static str, setting: Setting) -> Self {
        Self(Box::new((lead, setting)))
    }

    /// The message that ends in this remedy, with the setting as `spell` has it. If that has none, the fault alone.
    pub fn reword(&self, message: &str, spell: impl FnOnce(&Setting) -> Option<String>) -> String {
        let (lead, setting) = &*self.0;
        let Some(fault) = message.strip_suffix(&self.to_string()) else { return message.to_owned() };
        spell(setting).map_or_else(|| fault.to_owned(), |setting| format!("{fault}{lead} {setting}"))
    }
}

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (lead, setting) = &*self.0;
        write!(f, "{lead} {setting}")
    }
}
