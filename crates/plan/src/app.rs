//! The identity of an app, and the marks that it leaves on its members.

use std::fmt;

use serde::Serialize;

use crate::Digest;

/// The label that names the app to which an object belongs. It alone never makes a member.
pub const APP_LABEL: &str = "moorline.dev/app";

pub(crate) const MANAGER_PREFIX: &str = "moorline:";

/// The longest label value, and so the longest name of an app or a namespace.
const MAX_NAME: usize = 63;

/// A set of objects that is tracked and pruned together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct App {
    namespace: String,
    name: String,
    #[serde(skip)]
    label: String,
    #[serde(skip)]
    field_manager: String,
}

/// A name that an app cannot have.
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "{value:?} is not a valid {what}: use at most 63 lower-case letters, digits and '-', \
     and begin and end with a letter or digit"
)]
pub struct InvalidApp {
    what: &'static str,
    value: String,
}

impl App {
    /// The app whose inventory is in `namespace`.
    pub fn new(namespace: impl Into<String>, name: impl Into<String>) -> Result<Self, InvalidApp> {
        let (namespace, name) = (namespace.into(), name.into());
        if !is_dns_label(&namespace) {
            return Err(InvalidApp { what: "inventory namespace", value: namespace });
        }
        if name.len() > MAX_NAME || !name.split('.').all(is_dns_label) {
            return Err(InvalidApp { what: "app name", value: name });
        }
        let label = label_value(&namespace, &name);
        Ok(Self { namespace, name, field_manager: format!("{MANAGER_PREFIX}{label}"), label })
    }

    /// The namespace of the app's inventory.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The app's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The value of [`APP_LABEL`] on the app's members.
    pub fn label(&self) -> &str {
        &self.label
    }

    /// The label selector that matches the app's members, and whatever copies their labels.
    pub fn selector(&self) -> String {
        format!("{APP_LABEL}={}", self.label)
    }

    /// The field manager under which the app applies.
    pub fn field_manager(&self) -> &str {
        &self.field_manager
    }
}

impl fmt::Display for App {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

pub(crate) fn is_dns_label(text: &str) -> bool {
    (1..=MAX_NAME).contains(&text.len())
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        && !text.starts_with('-')
        && !text.ends_with('-')
}

/// No name holds `_`, so a shortened value never equals a whole one.
fn label_value(namespace: &str, name: &str) -> String {
    let mut label = format!("{namespace}.{name}");
    if label.len() > MAX_NAME {
        let digest = Digest::of_bytes(label.as_bytes()).to_string();
        label.truncate(MAX_NAME - digest.len() - 1);
        label = format!("{label}_{digest}");
    }
    label
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_name_the_namespace_and_the_app() {
        let app = App::new("moorline", "shop.eu").unwrap();
        assert_eq!(app.selector(), "moorline.dev/app=moorline.shop.eu");
        assert_eq!(app.field_manager(), "moorline:moorline.shop.eu");
    }

    #[test]
    fn long_identities_fit_a_label_and_stay_distinct() {
        let label = |name| App::new("n".repeat(63), name).unwrap().label().to_owned();
        assert_eq!(label("a").len(), 63);
        assert_ne!(label("a"), label("b"));
    }

    #[test]
    fn names_that_the_server_would_refuse_are_refused() {
        for name in ["", "Shop", "-a", "a-", "a..b", "a/b", "a_b", "é", &"a".repeat(64)] {
            assert!(App::new("moorline", name).is_err(), "{name}");
        }
        assert!(App::new("a.b", "shop").is_err());
    }
}
