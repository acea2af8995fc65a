//! An inventory is read whole or not at all, and what is read can be stored and read again.
//!
//! The input is the state, on one line, and then the member list. It is packed here, with a checksum that
//! matches, since no mutation would get past either.
#![no_main]

// The engine keeps these modules private.
#[allow(dead_code)]
#[path = "../../crates/engine/src/record/inventory/format/mod.rs"]
mod format;
#[allow(dead_code)]
#[path = "../../crates/engine/src/terms/history.rs"]
mod terms;
#[allow(dead_code)]
#[path = "../../crates/engine/src/record/history/trail.rs"]
pub(crate) mod trail;
mod record {
    pub(crate) use crate::trail as history;
}

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use format::{ConfigMap, State};
use moorline_plan::{App, Digest};
use terms::{Ending, Signature, Standing};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some((state, list)) = text.split_once('\n') else { return };
    let Ok(mut state) = serde_json::from_str::<State>(state) else { return };
    let mut packer = GzEncoder::new(Vec::new(), Compression::none());
    packer.write_all(list.as_bytes()).unwrap();
    let packed = packer.finish().unwrap();
    state.checksum = Some(Digest::of_bytes(&packed));
    let Ok(members) = format::unpack(&state, &packed) else { return };
    assert_eq!(members.len(), state.members);

    let written = format::lay_out(&App::new("moorline", "fuzz").unwrap(), &mut state, &members).unwrap();
    let head: ConfigMap = serde_json::from_value(written.head).unwrap();
    assert_eq!(head.state().unwrap(), state);
    assert_eq!(format::unpack(&state, &head.chunk().unwrap()).unwrap(), members);
});
