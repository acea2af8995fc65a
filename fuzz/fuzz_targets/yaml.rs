//! Any bytes are read or refused, and what is read survives being written and read again.
#![no_main]

use moorline_manifest::{Origin, Reader, clean_object, convert, decode, to_yaml};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (file, reader) = (Origin::new("fuzz.yaml"), Reader::new().last_key_wins(true));
    let Ok(text) = decode(bytes, &file) else { return };
    for document in reader.documents(text, &file).items {
        let written = to_yaml(&document.value);
        let again = reader.documents(&written, &file).into_result().expect(&written);
        assert_eq!(
            again.iter().map(|again| &again.value).collect::<Vec<_>>(),
            [&document.value],
            "{written}"
        );

        for mut object in document.into_objects().items {
            assert!(object.origin_of("/spec/0/a").line().is_some());
            if clean_object(&mut object).is_ok() {
                let _ = convert(&mut object, None);
            }
        }
    }
});
