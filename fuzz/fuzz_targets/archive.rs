//! Any tar archive gives a chart or an error, and no path in it leads out of the chart.
#![no_main]

use std::{io::Write, time::Duration};

use flate2::{Compression, write::GzEncoder};
use moorline_helm::{Chance, Chart, Files, Request};
use moorline_manifest::Origin;

libfuzzer_sys::fuzz_target!(|tar: &[u8]| {
    // Packed here, and with each header's checksum put right, or hardly a change would get past those.
    let mut tar = tar.to_vec();
    for header in tar.chunks_exact_mut(512).filter(|block| block[257..262] == *b"ustar") {
        header[148..156].fill(b' ');
        let sum: u32 = header.iter().map(|byte| u32::from(*byte)).sum();
        header[148..155].copy_from_slice(format!("{sum:06o}\0").as_bytes());
    }
    let mut packer = GzEncoder::new(Vec::new(), Compression::none());
    packer.write_all(&tar).unwrap();
    let Ok(files) = Files::unpack(Origin::new("c.tgz"), &*packer.finish().unwrap()) else { return };
    assert!(files.iter().all(|(path, _)| path.split('/').all(|name| !matches!(name, "" | "." | ".."))));
    let mut request = Request::default();
    (request.rolls, request.timeout) = (Chance::Fixed.into(), Duration::from_millis(200));
    let _ = Chart::load(files).and_then(|chart| chart.render(&request));
});
