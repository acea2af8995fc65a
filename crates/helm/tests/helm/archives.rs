//! Packed charts.

use flate2::{Compression, write::GzEncoder};
use moorline_helm::{Chart, Files, Major, Request};
use moorline_manifest::Origin;

use crate::{
    charts::object,
    judge::{BOTH, Case, METADATA, assert_charts_agree},
};

/// With each name exactly as it is given, which the builder's own ways would not allow.
pub(crate) fn packed(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (name, content) in entries {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(tar::EntryType::Regular);
        header.set_size(content.len() as u64);
        header.set_cksum();
        builder.append(&header, *content).unwrap();
    }
    builder.into_inner().unwrap().finish().unwrap()
}

#[test]
fn a_packed_subchart_is_read_as_helm_reads_it() {
    let template = object("X", "a") + "files: {{ toJson .Files }}\n";
    let with = |name| {
        let entries = [
            ("any/Chart.yaml", METADATA.as_bytes()),
            ("any/templates/a.yaml", template.as_bytes()),
            (name, b"x"),
        ];
        Case::new().with("charts/sub-1.0.0.tgz", packed(&entries))
    };
    let inside = ["any/a/../b", "other/./c", "any\\d\\e", "any/.helmignore"];
    let outside = ["any/../../a", "any//etc/a", "any/a/../..", "loose", "any/c:/a"];
    let cases =
        [&inside.map(with)[..], &outside.map(with), &[Case::new().with("charts/sub.tgz", "no archive")]]
            .concat();
    BOTH.into_iter().for_each(|helm| assert_eq!(assert_charts_agree(&cases, helm), inside.len()));
    assert_eq!(
        with(outside[0]).error(),
        r#"c/charts/sub-1.0.0.tgz: the entry "any/../../a" is outside the chart's directory"#
    );
    let objects = with(inside[0]).render(&Case::new().request(Major::Four)).unwrap();
    assert_eq!(objects[0].origin().to_string(), "c/charts/sub-1.0.0.tgz/any/templates/a.yaml:1");
}

#[test]
fn an_archive_that_is_cut_short_gives_no_objects() {
    let (a, b) = (object("X", "a"), object("X", "b"));
    let archive = packed(&[
        ("c/Chart.yaml", METADATA.as_bytes()),
        ("c/templates/a.yaml", a.as_bytes()),
        ("c/templates/b.yaml", b.as_bytes()),
    ]);
    for length in 0..=archive.len() {
        let chart = Files::unpack(Origin::new("c.tgz"), &archive[..length]).and_then(Chart::load);
        let count = chart.ok().map(|chart| chart.render(&Request::default()).unwrap().objects.items.len());
        assert_eq!(count, (length == archive.len()).then_some(2), "{length}");
    }
}
