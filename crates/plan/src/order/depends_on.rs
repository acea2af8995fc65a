//! The annotation by which one object waits for another to be ready.

use moorline_manifest::ObjectId;

use crate::fields::path::split_list;

/// The annotation by which one object waits for others, separated by commas.
pub const DEPENDS_ON: &str = "config.kubernetes.io/depends-on";

/// The entry of [`DEPENDS_ON`] that names an object.
pub fn dependency(ObjectId { group, kind, namespace, name, .. }: &ObjectId) -> String {
    match namespace.as_str() {
        "" => format!("{group}/{kind}/{name}"),
        _ => format!("{group}/namespaces/{namespace}/{kind}/{name}"),
    }
}

/// Each object that the annotation names, or the entry that names none.
pub(super) fn parse(annotation: Option<&str>) -> impl Iterator<Item = Result<ObjectId, &str>> {
    split_list(annotation.unwrap_or_default()).map(|entry| match entry.split('/').collect::<Vec<_>>()[..] {
        [group, kind, name] => Ok(ObjectId::new(group, kind, "", name)),
        [group, "namespaces", namespace, kind, name] => Ok(ObjectId::new(group, kind, namespace, name)),
        _ => Err(entry),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_read_as_it_was_written() {
        let ids = [ObjectId::new("", "ConfigMap", "shop", "a"), ObjectId::new("x.test", "Zone", "", "b")];
        let annotation = ids.each_ref().map(dependency).join(",");
        assert_eq!(parse(Some(&annotation)).collect::<Vec<_>>(), ids.map(Ok));
    }
}
