//! The inventory as it is stored. `docs/inventory.md` describes it, and released versions stay readable.

use std::{collections::BTreeMap, io::Read};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use jiff::Timestamp;
use moorline_manifest::ObjectId;
use moorline_plan::{App, Digest, Member, Members, Metadata};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const VERSION: &str = "1";
const MEMBERS: &str = "members.json.gz";
const HEAD_PREFIX: &str = "moorline-app-";
const PART_PREFIX: &str = "moorline-part-";
/// Its value is `head` or `part`.
pub(crate) const ROLE_LABEL: &str = "moorline.dev/inventory";
pub(super) const APP_NAME_LABEL: &str = "moorline.dev/inventory-of";
pub(super) const REVISION_LABEL: &str = "moorline.dev/inventory-revision";

/// A ConfigMap holds 1 MiB.
const PART_SIZE: usize = 768 * 1024;
/// Room for about two million members, and an end to a list that was crafted to unpack without one.
const MAX_UNPACKED: u64 = 512 * 1024 * 1024;

/// Everything in an inventory but its members.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct State {
    /// Counts the writes of the member list.
    pub(super) revision: u64,
    /// The run that made this write, by which it knows its own write after a lost reply.
    pub(super) writer: String,
    pub(super) updated: Option<Timestamp>,
    pub(super) members: usize,
    /// Of the whole compressed list.
    pub(super) checksum: Option<Digest>,
    /// The ConfigMaps in which the list goes on, in order.
    pub(super) parts: Vec<String>,
    pub(crate) lock: Option<Lock>,
    /// The last run that changed what the app is to hold. Any earlier run is superseded.
    pub(crate) intent: String,
    /// The namespace of objects that name none.
    pub(crate) namespace: String,
    /// A run has gone through, so Helm hooks from now on are those of an upgrade.
    pub(crate) installed: bool,
    /// Of the Helm hooks that last ran to their end.
    pub(crate) hooks: Option<Digest>,
    /// Until then, a request of an interrupted run may still create an object.
    pub(crate) unsettled_until: Option<Timestamp>,
}

/// Who is writing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Lock {
    pub(crate) holder: String,
    pub(super) renewals: u64,
    /// How long it has to be seen unchanged before it is taken over.
    pub(super) lease_millis: u64,
}

/// Why stored data is not an inventory.
#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("ConfigMap {0} is not an inventory; choose another app name or inventory namespace")]
    Foreign(String),
    #[error("it has format {0:?}, which only a later moorline reads; upgrade moorline")]
    Later(String),
    #[error("its part, ConfigMap {0}, is missing; {REMEDY}")]
    MissingPart(String),
    #[error("its {0} is damaged; {REMEDY}")]
    Damaged(&'static str),
}

const REMEDY: &str = "restore it from a backup, or delete the inventory and apply again, which adopts \
                      the input's objects and prunes nothing";

/// The head or a part, as the server gives it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ConfigMap {
    pub(super) metadata: Metadata,
    data: BTreeMap<String, String>,
    binary_data: BTreeMap<String, String>,
}

impl ConfigMap {
    pub(super) fn state(&self) -> Result<State, Fault> {
        match self.data.get("format").map(String::as_str) {
            Some(VERSION) => {
                let state = self.data.get("state").and_then(|state| serde_json::from_str(state).ok());
                state.ok_or(Fault::Damaged("state"))
            }
            Some(other) => Err(Fault::Later(other.to_owned())),
            None => Err(Fault::Foreign(self.metadata.name.clone())),
        }
    }

    pub(super) fn chunk(&self) -> Result<Vec<u8>, Fault> {
        let chunk = self.binary_data.get(MEMBERS).and_then(|chunk| BASE64_STANDARD.decode(chunk).ok());
        chunk.ok_or(Fault::Damaged("member list"))
    }

    pub(super) fn label(&self, key: &str) -> Option<&str> {
        self.metadata.labels.as_ref()?.get(key).map(String::as_str)
    }
}

pub(crate) fn head_name(app: &App) -> String {
    format!("{HEAD_PREFIX}{app}")
}

/// Whether a ConfigMap of this name would be, or be mistaken for, a piece of an inventory.
pub(crate) fn is_reserved(name: &str) -> bool {
    name.starts_with(HEAD_PREFIX) || name.starts_with(PART_PREFIX)
}

/// The ConfigMaps of one write.
pub(super) struct Written {
    pub(super) head: Value,
    pub(super) parts: Vec<Value>,
}

/// Lays out `members`, and completes `state` to match. Part names are new in each write, so that
/// replacing the head switches to all of them at once.
pub(super) fn lay_out(app: &App, state: &mut State, members: &Members) -> Written {
    let packed = pack(members);
    let mut chunks = packed.chunks(PART_SIZE);
    let first = chunks.next().unwrap_or_default();
    let unique = fastrand::u32(..);
    state.members = members.len();
    state.checksum = Some(Digest::of_bytes(&packed));
    state.parts = (1..=chunks.len())
        .map(|n| format!("{PART_PREFIX}{app}-{}-{unique:08x}-{n}", state.revision))
        .collect();

    let config_map = |name: &str, role: &str, chunk: &[u8]| {
        let labels =
            json!({ROLE_LABEL: role, APP_NAME_LABEL: app.name(), REVISION_LABEL: state.revision.to_string()});
        json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": name, "namespace": app.namespace(), "labels": labels},
            "binaryData": {MEMBERS: BASE64_STANDARD.encode(chunk)},
        })
    };
    let mut head = config_map(&head_name(app), "head", first);
    head["data"] = head_data(state);
    Written {
        head,
        parts: state.parts.iter().zip(chunks).map(|(name, chunk)| config_map(name, "part", chunk)).collect(),
    }
}

pub(super) fn head_data(state: &State) -> Value {
    json!({"format": VERSION, "state": serde_json::to_string(state).unwrap_or_default()})
}

fn pack(members: &Members) -> Vec<u8> {
    let rows: Vec<_> =
        members.iter().map(|(id, member)| (&id.group, &id.kind, &id.namespace, &id.name, member)).collect();
    let mut packer = GzEncoder::new(Vec::new(), Compression::new(2));
    let written = std::io::Write::write_all(&mut packer, &serde_json::to_vec(&rows).unwrap_or_default());
    written.and_then(|()| packer.finish()).unwrap_or_default()
}

/// Reads the members from the head's chunk and the parts' chunks, joined.
pub(super) fn unpack(state: &State, packed: &[u8]) -> Result<Members, Fault> {
    let damaged = || Fault::Damaged("member list");
    if state.checksum != Some(Digest::of_bytes(packed)) {
        return Err(damaged());
    }
    let text = std::io::BufReader::new(GzDecoder::new(packed).take(MAX_UNPACKED));
    let rows: Vec<(String, String, String, String, Member)> =
        serde_json::from_reader(text).map_err(|_| damaged())?;
    let members: Members = (rows.into_iter())
        .map(|(group, kind, namespace, name, member)| (ObjectId { group, kind, namespace, name }, member))
        .collect();
    if members.len() == state.members { Ok(members) } else { Err(damaged()) }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use fastrand::Rng;

    use super::*;

    fn mutated(rng: &mut Rng, text: &str) -> Vec<u8> {
        const PIECES: [&str; 10] =
            ["null", "[", "]", "{", "\"", ",", "-1", "1e999", "\\ud800", "99999999999999999999"];
        let mut bytes = text.as_bytes().to_vec();
        for _ in 0..rng.usize(1..4) {
            let start = rng.usize(..=bytes.len());
            let span = start..bytes.len().min(start + rng.usize(..12));
            let piece = rng
                .choice(PIECES)
                .filter(|_| rng.bool())
                .map_or_else(|| vec![rng.u8(..)], |piece| piece.into());
            bytes.splice(span, piece);
        }
        bytes
    }

    /// `MOORLINE_INVENTORY_SEEDS` sets a longer run. The checksum is made to match, so that the parser is reached.
    #[test]
    fn a_mutated_inventory_is_read_whole_or_not_at_all() {
        let fixture: Value =
            serde_json::from_str(include_str!("../../tests/fixtures/inventory-v1.json")).unwrap();
        let (list, state) =
            (fixture["members"].to_string(), fixture["stored"]["data"]["state"].as_str().unwrap());
        let seeds = std::env::var("MOORLINE_INVENTORY_SEEDS").map_or(2_000, |count| count.parse().unwrap());
        let mut read = 0;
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
            let again = pack(&members);
            state.checksum = Some(Digest::of_bytes(&again));
            assert_eq!(unpack(&state, &again).unwrap(), members, "seed {seed}");
            read += 1;
        }
        assert!(read > 0 && read < seeds);
    }
}
