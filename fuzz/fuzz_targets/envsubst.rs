//! `${VAR}` in any file gives objects or errors.
#![no_main]

use moorline_render::{Confinement, Options, Source, render};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("a.yaml"), text).unwrap();
    let mut options = Options::default();
    options.envsubst = true;
    options.confinement = Some(Confinement::new(directory.path()));
    for (name, value) in [("A", "grüße/an/die/Welt"), ("E", ""), ("N", "3")] {
        options.variables.set(name, value);
    }
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let _ = runtime.block_on(render(&[Source::Path("a.yaml".into())], &options));
});
