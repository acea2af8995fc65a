//! Any template, after any file of variables and a line `===`, gives text or an error.
#![no_main]

use moorline_manifest::Origin;
use moorline_render::{Reach, Variables, render_template};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (file, template) = text.split_once("\n===\n").unwrap_or(("", text));
    let mut variables = Variables::default();
    let _ = variables.add_file(file, &Origin::new("vars.yaml"));
    let empty = tempfile::tempdir().unwrap();
    let reach = Reach::Within(empty.path().to_owned());
    let _ = render_template(template, &empty.path().join("a.j2"), &variables, &reach);
});
