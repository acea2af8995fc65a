//! An app's settings as annotations, on a Namespace, a Waybill, a StackDefinition or a claim.

use std::fmt::Display;

use moorline_manifest::Setting;

use crate::{Spec, parse_period, parse_validation};

/// Guards to lift, apart by commas or lines.
pub const ALLOW: &str = "moorline.dev/allow";
/// The budget for deletions.
pub const MAX_PRUNE: &str = "moorline.dev/max-prune";
/// The Secret with the keys for encrypted files.
pub const KEYS_SECRET: &str = "moorline.dev/keys-secret";
const PULL_SECRET: &str = "moorline.dev/pull-secret";
const HISTORY: &str = "moorline.dev/history";
const ROLLBACK_ON_FAILURE: &str = "moorline.dev/rollback-on-failure";
const VALIDATE: &str = "moorline.dev/validate";
const STABLE_FOR: &str = "moorline.dev/stable-for";

/// An annotation whose value makes no sense. It never stands for the default.
#[derive(Debug, thiserror::Error)]
#[error("annotation {key}: {fault}")]
#[non_exhaustive]
pub struct Invalid {
    /// The annotation.
    pub key: &'static str,
    /// What is wrong with its value.
    pub fault: String,
}

/// What the annotations say, of which `annotation` gives each value.
pub fn read<'a>(annotation: impl Fn(&str) -> Option<&'a str>) -> Result<Spec, Invalid> {
    let list = |text: &str| {
        text.split([',', '\n']).filter(|entry| !entry.trim().is_empty()).map(str::parse).collect()
    };
    Ok(Spec {
        allow: value(&annotation, ALLOW, list)?.unwrap_or_default(),
        max_prune: value(&annotation, MAX_PRUNE, str::parse)?,
        validate: value(&annotation, VALIDATE, parse_validation)?,
        stable_for: value(&annotation, STABLE_FOR, parse_period)?,
        history: value(&annotation, HISTORY, |text| text.trim().parse())?,
        rollback_on_failure: value(&annotation, ROLLBACK_ON_FAILURE, |text| text.trim().parse())?
            .unwrap_or_default(),
        keys_secret: annotation(KEYS_SECRET).map(|name| name.trim().to_owned()),
        pull_secret: annotation(PULL_SECRET).map(|name| name.trim().to_owned()),
        ..Spec::default()
    })
}

/// The value of one annotation, if it is there.
pub fn value<'a, T, E: Display>(
    annotation: impl Fn(&str) -> Option<&'a str>,
    key: &'static str,
    parse: impl FnOnce(&str) -> Result<T, E>,
) -> Result<Option<T>, Invalid> {
    annotation(key).map(parse).transpose().map_err(|fault| Invalid { key, fault: fault.to_string() })
}

/// A setting as `KEY=VALUE`, if an annotation has it.
pub fn spell(setting: &Setting) -> Option<String> {
    Some(match setting {
        Setting::LenientValidation => format!("{VALIDATE}=warn"),
        Setting::Allow(exception) => format!("{ALLOW}={exception}"),
        Setting::MaxPrune(count) => format!("{MAX_PRUNE}={count}"),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use moorline_manifest::Remedy;

    use super::*;

    #[test]
    fn a_remedy_is_worded_for_each_syntax() {
        let worded = |setting| {
            let remedy = Remedy::new("; use", setting);
            let message = format!("it is wrong{remedy}");
            [remedy.reword(&message, crate::project_key), remedy.reword(&message, spell), message]
        };
        let lenient = ["`validate: warn`", "moorline.dev/validate=warn", "--validate warn"];
        assert_eq!(
            worded(Setting::LenientValidation),
            lenient.map(|setting| format!("it is wrong; use {setting}"))
        );
        assert_eq!(worded(Setting::Variable)[1], "it is wrong");
    }

    #[test]
    fn the_advice_is_an_annotation_that_can_be_read() {
        let settings = [
            Setting::LenientValidation,
            Setting::Allow("data-loss=PersistentVolume/a".into()),
            Setting::MaxPrune(7),
        ];
        let advice = settings.map(|setting| spell(&setting).unwrap());
        let spec =
            read(|key| advice.iter().find_map(|one| one.strip_prefix(key)?.strip_prefix('='))).unwrap();
        assert_eq!(spec.validate, Some(moorline_engine::Validation::Warn));
        assert_eq!(spec.allow, ["data-loss=PersistentVolume/a".parse().unwrap()]);
        assert_eq!(spec.max_prune, Some(moorline_engine::Budget::Objects(7)));
    }
}
