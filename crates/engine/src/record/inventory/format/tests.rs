use fastrand::Rng;
use moorline_plan::Member;
use moorline_sandbox::testing::capped;

use super::*;

/// A list that begins with `start`, and goes on with `piece` for more than `mebibytes`.
fn refusal(members: usize, start: &str, piece: &str, mebibytes: usize) -> Fault {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    let mut packed = |text: &str| {
        packer.write_all(text.as_bytes()).and_then(|()| packer.flush()).unwrap();
        std::mem::take(packer.get_mut())
    };
    let block = piece.repeat((1_usize << 20).div_ceil(piece.len()));
    let packed = [packed(start), packed(&block), packed(&block).repeat(mebibytes)].concat();
    let state = State { members, checksum: Some(Digest::of_bytes(&packed)), ..State::default() };
    unpack(&state, &packed).unwrap_err()
}

#[test]
fn a_list_past_the_limits_is_refused() {
    capped(768, || {
        for fault in [refusal(MAX_MEMBERS + 1, "[", " ", 1), refusal(1, "[", " ", 2048)] {
            assert!(fault.to_string().contains("limit of 500000 members or 256 MiB"), "{fault}");
        }
    });
}

#[test]
fn more_rows_than_were_counted_are_never_held() {
    capped(256, || {
        let rows = format!("[{}0]", r#"["","","","",{}],"#.repeat(2_000_000));
        assert!(members_in(rows.as_bytes(), 1).is_none());
    });
}

#[test]
fn a_list_that_could_not_be_read_is_not_written() {
    let member = |n: usize| (ObjectId::new("", "", "", n.to_string()), Member::default());
    assert!(matches!(pack(&(0..=MAX_MEMBERS).map(member).collect()), Err(Fault::TooLarge)));
}

fn mutated(rng: &mut Rng, text: &str) -> Vec<u8> {
    const PIECES: [&str; 10] =
        ["null", "[", "]", "{", "\"", ",", "-1", "1e999", "\\ud800", "99999999999999999999"];
    let mut bytes = text.as_bytes().to_vec();
    for _ in 0..rng.usize(1..4) {
        let start = rng.usize(..=bytes.len());
        let span = start..bytes.len().min(start + rng.usize(..12));
        let piece =
            rng.choice(PIECES).filter(|_| rng.bool()).map_or_else(|| vec![rng.u8(..)], |piece| piece.into());
        bytes.splice(span, piece);
    }
    bytes
}

/// The checksum is made to match, so that the parser is reached.
#[test]
fn a_mutated_inventory_is_read_whole_or_not_at_all() {
    let fixture: Value =
        serde_json::from_str(include_str!("../../../../tests/fixtures/inventory-v1.json")).unwrap();
    let (list, state) =
        (fixture["members"].to_string(), fixture["stored"]["data"]["state"].as_str().unwrap());
    let (seeds, mut read) = (2_000, 0);
    for seed in 0..seeds {
        let mut rng = Rng::with_seed(seed);
        let mut packer = GzEncoder::new(Vec::new(), Compression::none());
        packer.write_all(&mutated(&mut rng, &list)).unwrap();
        let packed = packer.finish().unwrap();
        let stored =
            serde_json::from_slice(&mutated(&mut rng, state)).or_else(|_| serde_json::from_str(state));
        let mut state = State { checksum: Some(Digest::of_bytes(&packed)), ..stored.unwrap() };

        let Ok(members) = unpack(&state, &packed) else { continue };
        assert_eq!(members.len(), state.members, "seed {seed}");
        let again = pack(&members).unwrap();
        state.checksum = Some(Digest::of_bytes(&again));
        assert_eq!(unpack(&state, &again).unwrap(), members, "seed {seed}");
        read += 1;
    }
    assert!(read > 0 && read < seeds);
}

#[test]
fn the_state_of_charts_and_hooks_is_read_whole() {
    let stored: Value =
        serde_json::from_str(include_str!("../../../../tests/fixtures/inventory-v1-state.json")).unwrap();
    let state: State = serde_json::from_value(stored.clone()).unwrap();
    assert_eq!(serde_json::to_value(state).unwrap(), stored);
}
