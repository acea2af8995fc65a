//! The annotations that moorline reads, so that a misspelled one is not passed over in silence.

use std::{collections::BTreeMap, fmt};

use moorline_manifest::{Meta, Object, ObjectId};

use crate::{Problem, kinds};

/// Whatever holds annotations is an object, and may be a member of some app.
const ON_OBJECTS: [&str; 10] = [
    "moorline.dev/envsubst",
    "moorline.dev/failed-when",
    "moorline.dev/generated-fields",
    "moorline.dev/hook-run",
    "moorline.dev/ignore-fields",
    "moorline.dev/made-from",
    "moorline.dev/prune",
    "moorline.dev/ready-when",
    "moorline.dev/recreate",
    "kube-applier.io/allowed-namespaces",
];
const ON_STACKS: [&str; 2] = ["moorline.dev/allow", "moorline.dev/max-prune"];
const ON_WAYBILLS: [&str; 6] = [
    "moorline.dev/history",
    "moorline.dev/keys-secret",
    "moorline.dev/pull-secret",
    "moorline.dev/rollback-on-failure",
    "moorline.dev/stable-for",
    "moorline.dev/validate",
];
const ON_NAMESPACES: [&str; 6] = [
    "kube-applier.io/enabled",
    "kube-applier.io/prune",
    "kube-applier.io/prune-whitelist",
    DRY_RUN,
    SERVICE_ACCOUNT,
    DELEGATE_SECRET,
];

const DRY_RUN: &str = "kube-applier.io/dry-run";
const SERVICE_ACCOUNT: &str = "moorline.dev/service-account";
const DELEGATE_SECRET: &str = "moorline.dev/delegate-secret";
/// The keys that hold a run back, each with the word that gives away any attempt to write it.
const RESTRAINTS: [(&str, &str); 3] =
    [(DELEGATE_SECRET, "delegat"), (SERVICE_ACCOUNT, "account"), (DRY_RUN, "dry")];

/// What an annotation is on. Each takes the keys of those before it too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Holder {
    /// Any object.
    Object,
    /// A StackDefinition or a claim.
    Stack,
    /// A Waybill.
    Waybill,
    /// A Namespace, which the daemon reads.
    Namespace,
}

impl Holder {
    /// Any custom object may be a claim.
    fn of(id: &ObjectId) -> Self {
        match id.type_parts() {
            ("", "Namespace") => Self::Namespace,
            ("kube-applier.io", "Waybill") => Self::Waybill,
            _ if kinds::is_built_in(id) => Self::Object,
            _ => Self::Stack,
        }
    }

    fn keys(self) -> impl Iterator<Item = &'static str> {
        let tables: [(_, &[_]); 4] = [
            (Self::Namespace, &ON_NAMESPACES),
            (Self::Waybill, &ON_WAYBILLS),
            (Self::Stack, &ON_STACKS),
            (Self::Object, &ON_OBJECTS),
        ];
        tables.into_iter().filter(move |(first, _)| *first <= self).flat_map(|(_, keys)| keys).copied()
    }

    /// What is wrong with `key`, if it looks like one of ours and nothing reads it here.
    pub fn check(self, key: &str) -> Option<Unknown> {
        if !is_ours(key) || self.keys().any(|known| known == key) {
            return None;
        }
        let name = name_of(key);
        let distance = |known: &&str| strsim::damerau_levenshtein(&name, &name_of(known));
        let is_near = |known: &&str| distance(known) <= name_of(known).len().div_ceil(4);
        let restraint = RESTRAINTS.iter().find(|(known, word)| name.contains(word) || is_near(known));
        let likeness = |known: &&str| {
            let known = name_of(known);
            strsim::normalized_damerau_levenshtein(&name, &known) + strsim::jaro_winkler(&name, &known)
        };
        let nearest = (restraint.map(|(known, _)| *known))
            .or_else(|| self.keys().filter(is_near).min_by_key(distance))
            .or_else(|| Self::Namespace.keys().filter(is_near).min_by_key(distance))
            .or_else(|| self.keys().max_by(|a, b| likeness(a).total_cmp(&likeness(b))))?;
        Some(Unknown { key: key.to_owned(), nearest, holder: self, is_restraint: restraint.is_some() })
    }
}

/// Whether a key is in the domain of moorline or of kube-applier, or in a misspelling of either.
pub fn is_ours(key: &str) -> bool {
    let Some((domain, _)) = key.split_once('/') else { return false };
    // `sandbox.moorline.dev` and `moorline.example.com` are not misspellings.
    let owner = letters(domain.rsplit_once('.').map_or(domain, |(owner, _)| owner));
    let is_like =
        |ours: &&str| owner.len().abs_diff(ours.len()) <= 1 && strsim::damerau_levenshtein(&owner, ours) <= 1;
    ["moorline", "kubeapplier"].iter().any(is_like)
}

fn name_of(key: &str) -> String {
    letters(key.split_once('/').map_or(key, |(_, name)| name))
}

/// Without case and punctuation. No valid name is longer, and comparing takes the product of two lengths.
fn letters(text: &str) -> String {
    text.chars().filter(char::is_ascii_alphanumeric).take(63).map(|c| c.to_ascii_lowercase()).collect()
}

/// An annotation that looks like one of ours, and has no effect where it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unknown {
    key: String,
    nearest: &'static str,
    holder: Holder,
    is_restraint: bool,
}

impl Unknown {
    /// Whether it seems meant to set an identity or a dry run. Without it, a run would do more than was meant.
    pub fn is_restraint(&self) -> bool {
        self.is_restraint
    }
}

impl fmt::Display for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { key, nearest, holder, .. } = self;
        let takes = |holder: Holder| holder.keys().any(|known| known == *nearest);
        let places = match () {
            () if takes(*holder) => {
                return write!(f, "annotation {key} means nothing; the nearest key is {nearest}");
            }
            () if takes(Holder::Stack) => "a Namespace, a Waybill, a StackDefinition or a claim",
            () if takes(Holder::Waybill) => "a Namespace or a Waybill",
            () => "a Namespace",
        };
        write!(f, "annotation {key} means nothing here; {nearest} is read only on {places}")?;
        match (holder, *nearest) {
            (Holder::Waybill, DRY_RUN) => f.write_str(", and a Waybill has spec.dryRun"),
            (Holder::Waybill, SERVICE_ACCOUNT | DELEGATE_SECRET) => {
                f.write_str(", and a Waybill has spec.delegateServiceAccountSecretRef")
            }
            _ => Ok(()),
        }
    }
}

/// One warning for each unknown key among the objects, at the first object that has it.
pub fn warnings<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Vec<Problem> {
    let mut found = BTreeMap::new();
    for object in objects {
        let (holder, annotations) = (Holder::of(object.id()), object.metadata()["annotations"].as_object());
        for unknown in annotations.into_iter().flatten().filter_map(|(key, _)| holder.check(key)) {
            found.entry(unknown.to_string()).or_insert((object, unknown.key, 0)).2 += 1;
        }
    }
    let warning = |(text, (first, key, count)): (String, (&Object, String, usize))| {
        let pointer = format!("/metadata/annotations/{}", moorline_manifest::pointer_token(&key));
        let message = if count == 1 { text } else { format!("{text}; {count} objects have it") };
        Problem::new(first, &pointer, message)
    };
    found.into_iter().map(warning).collect()
}

#[cfg(test)]
mod tests {
    use moorline_manifest::{Origin, Reader};

    use super::*;

    #[test]
    fn a_key_that_is_read_or_is_someone_elses_is_passed() {
        for key in Holder::Namespace.keys().chain([
            "dry-run",
            "example.com/dry-run",
            "sandbox.moorline.dev/outcome",
            "moorline.example.com/service-account",
            "kubernetes.io/service-account.name",
            "mainline.dev/x",
        ]) {
            assert_eq!(Holder::Namespace.check(key), None, "{key}");
        }
    }

    #[test]
    fn an_unknown_key_gets_the_nearest_one() {
        for (key, nearest, is_restraint) in [
            ("moorline.dev/serviceaccount", SERVICE_ACCOUNT, true),
            ("moorline.dev/serviceAccountName", SERVICE_ACCOUNT, true),
            ("moorline.dev/sevrice-acount", SERVICE_ACCOUNT, true),
            ("moorline.io/service-account", SERVICE_ACCOUNT, true),
            ("morline.dev/service-account", SERVICE_ACCOUNT, true),
            ("kube-applier.io/service-account", SERVICE_ACCOUNT, true),
            ("moorline.dev/delegate", DELEGATE_SECRET, true),
            ("moorline.dev/delgate_secrets", DELEGATE_SECRET, true),
            ("kube-applier.io/delegateServiceAccountSecretRef", DELEGATE_SECRET, true),
            ("kube-applier.io/dryrun", DRY_RUN, true),
            ("kube-applier.io/dyr-run", DRY_RUN, true),
            ("kubeapplier.io/dry-run", DRY_RUN, true),
            ("kube-applier/dry-run", DRY_RUN, true),
            ("moorline.dev/dry-run", DRY_RUN, true),
            ("kube-applier.io/enable", "kube-applier.io/enabled", false),
            ("kube-applier.io/prun", "kube-applier.io/prune", false),
            ("kube-applier.io/prune-allowlist", "kube-applier.io/prune-whitelist", false),
            ("moorline.dev/maxprune", "moorline.dev/max-prune", false),
            ("moorline.dev/ignore", "moorline.dev/ignore-fields", false),
        ] {
            let unknown = Holder::Namespace.check(key).unwrap();
            assert_eq!((unknown.nearest, unknown.is_restraint), (nearest, is_restraint), "{key}");
        }
        assert!(!Holder::Namespace.check("moorline.dev/").unwrap().is_restraint);
    }

    #[test]
    fn a_key_in_the_wrong_place_is_told_where_it_belongs() {
        for (holder, key, ending) in [
            (Holder::Object, "moorline.dev/allow", "a StackDefinition or a claim"),
            (Holder::Object, "moorline.dev/prun", "the nearest key is moorline.dev/prune"),
            (Holder::Stack, "moorline.dev/validate", "only on a Namespace or a Waybill"),
            (Holder::Stack, SERVICE_ACCOUNT, "only on a Namespace"),
            (Holder::Waybill, DRY_RUN, "spec.dryRun"),
            (Holder::Waybill, SERVICE_ACCOUNT, "spec.delegateServiceAccountSecretRef"),
        ] {
            let text = holder.check(key).unwrap().to_string();
            assert!(text.ends_with(ending), "{text}");
        }
    }

    #[test]
    fn many_objects_with_one_slip_give_one_warning() {
        let object = |kind: &str, key: &str| {
            format!("---\napiVersion: v1\nkind: {kind}\nmetadata:\n  name: a\n  annotations:\n    {key}: x\n")
        };
        let text = object("Secret", "moorline.dev/recraete").repeat(3) + &object("Namespace", DRY_RUN);
        let objects = Reader::new().objects(text, &Origin::new("a.yaml")).items;
        assert_eq!(
            warnings(&objects).iter().map(ToString::to_string).collect::<Vec<_>>(),
            ["a.yaml:7: Secret a: annotation moorline.dev/recraete means nothing; \
              the nearest key is moorline.dev/recreate; 3 objects have it"]
        );
    }
}
