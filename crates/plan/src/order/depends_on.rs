//! The annotation by which one object waits for another to be ready.

use moorline_manifest::ObjectId;

use crate::fields::path::split_list;

pub(super) const DEPENDS_ON: &str = "config.kubernetes.io/depends-on";

/// Each object that the annotation names, or the entry that names none.
pub(super) fn parse(annotation: Option<&str>) -> impl Iterator<Item = Result<ObjectId, &str>> {
    split_list(annotation.unwrap_or_default()).map(|entry| match entry.split('/').collect::<Vec<_>>()[..] {
        [group, kind, name] => Ok(ObjectId::new(group, kind, "", name)),
        [group, "namespaces", namespace, kind, name] => Ok(ObjectId::new(group, kind, namespace, name)),
        _ => Err(entry),
    })
}
