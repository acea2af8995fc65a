//! Any template of a chart gives objects or an error.
#![no_main]

use std::time::Duration;

use moorline_helm::{Chance, Chart, Files, Request};
use moorline_manifest::Origin;

libfuzzer_sys::fuzz_target!(|template: &[u8]| {
    let mut files = Files::new(Origin::new("c"));
    files.add("Chart.yaml", &b"{apiVersion: v2, name: c, version: 1.0.0}"[..]).unwrap();
    files.add("values.yaml", &b"{a: 1.5, b: [x, null], c: {d: text}}"[..]).unwrap();
    files.add("templates/a.yaml", template).unwrap();
    let mut request = Request::default();
    (request.rolls, request.timeout) = (Chance::Fixed.into(), Duration::from_millis(200));
    let _ = Chart::load(files).unwrap().render(&request);
});
