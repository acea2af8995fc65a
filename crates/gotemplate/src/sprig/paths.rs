//! Paths with slashes. They are only text, and no file is touched.

use bstr::ByteSlice;

use crate::{Function, Param::Text};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("base osBase", &[Text], |call| {
        let name = call.text(0).rsplit_str("/").find(|name| !name.is_empty());
        Ok(name.unwrap_or(if call.text(0).is_empty() { b"." } else { b"/" }).into())
    }),
    Function::new("dir osDir", &[Text], |call| {
        let path = call.text(0);
        Ok(clean_path(&path[..path.rfind_byte(b'/').map_or(0, |slash| slash + 1)]).into())
    }),
    Function::new("ext osExt", &[Text], |call| {
        let name = call.text(0).rsplit_str("/").next().unwrap_or_default();
        Ok(name[name.rfind_byte(b'.').unwrap_or(name.len())..].into())
    }),
    Function::new("clean osClean", &[Text], |call| Ok(clean_path(call.text(0)).into())),
    Function::new("isAbs osIsAbs", &[Text], |call| Ok(call.text(0).starts_with(b"/").into())),
];

/// Go's `path.Clean`: the same path with no `.`, and with `..` only at the start of a relative one.
pub fn clean_path(path: &[u8]) -> Vec<u8> {
    let root = usize::from(path.starts_with(b"/"));
    // Up to `fixed`, there is nothing that a `..` could take back.
    let (mut clean, mut fixed) = (path[..root].to_vec(), root);
    for name in path.split_str("/").filter(|name| !matches!(*name, b"" | b".")) {
        if name == b".." && (clean.len() > fixed || root == 1) {
            clean.truncate(clean.rfind_byte(b'/').unwrap_or(0).max(fixed));
            continue;
        }
        clean.extend((clean.len() > root).then_some(b'/'));
        clean.extend_from_slice(name);
        if name == b".." {
            fixed = clean.len();
        }
    }
    if clean.is_empty() { b".".into() } else { clean }
}
