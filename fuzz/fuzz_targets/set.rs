//! Any arguments of the `--set` family, one a line, give values or an error.
#![no_main]

use moorline_helm::{Chart, Files, Request, Set, Values};
use moorline_manifest::Origin;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut files = Files::new(Origin::new("c"));
    files.add("Chart.yaml", &b"{apiVersion: v2, name: c, version: 1.0.0}"[..]).unwrap();
    let kinds = [Set::Typed, Set::Json, Set::Text, Set::Literal].into_iter().cycle();
    let mut request = Request::default();
    request.values.extend(kinds.zip(text.lines()).map(|(kind, line)| Values::Set(kind, line.into())));
    let _ = Chart::load(files).unwrap().render(&request);
});
