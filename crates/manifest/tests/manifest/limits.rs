//! Copies that are made after the text is read. The limits of reading are tested through `moorline-render`.

use moorline_manifest::convert;
use moorline_sandbox::testing::capped;

use crate::{errors, objects};

#[test]
fn the_type_that_the_items_of_a_list_take_on() {
    capped(256, || {
        let (long, items) = ("a".repeat(100_000), "{},".repeat(10_000));
        for head in
            [format!("apiVersion: {long}\nkind: PodList"), format!("apiVersion: v1\nkind: {long}List")]
        {
            let refusal = "a.yaml:1: the List's apiVersion or kind is longer than the limit of 317 bytes";
            assert_eq!(errors(&format!("{head}\nitems: [{items}]")), [refusal]);
        }
    });
}

#[test]
fn the_versions_that_share_the_schema_of_an_old_crd() {
    capped(256, || {
        let converted = |versions| {
            let text = format!(
                "apiVersion: apiextensions.k8s.io/v1beta1\nkind: CustomResourceDefinition\nmetadata: {{name: a}}\n\
                 spec:\n  validation: {{openAPIV3Schema: {{description: {}}}}}\n  versions: [{}]",
                "a".repeat(100_000),
                "{name: v1},".repeat(versions),
            );
            convert(&mut objects(&text)[0], None)
        };
        assert!(converted(32).is_ok());
        assert!(converted(10_000).unwrap_err().to_string().contains("more than the limit of 32 versions"));
    });
}
