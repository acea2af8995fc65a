//! Sharing the apps between replicas.
//!
//! Each replica renews a Lease of its own, and an app belongs to the live replica that scores highest
//! for it. So a replica that joins or leaves moves its own share and nothing else, and the API server
//! sees one write for each replica, however many apps there are.

mod leases;
mod peers;

use std::{net::SocketAddr, sync::Arc, time::Instant};

use parking_lot::RwLock;
use ring::digest::{SHA256, digest};

pub(crate) use self::{leases::Leases, peers::Peers};

/// A live replica.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Member {
    pub(crate) name: String,
    address: SocketAddr,
    /// What it asks of its callers. Only who may read the Leases knows it.
    token: String,
}

/// The replicas, as this one last saw them.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Share {
    members: Arc<[Member]>,
    /// Whether all of them see the same members, and so have let go of what is not theirs.
    pub(crate) agreed: bool,
    /// Changes when this replica has been out of touch for so long that others may have stood in for it.
    pub(crate) tenure: u64,
}

impl Share {
    /// The replica that an app belongs to.
    pub(crate) fn owner(&self, key: &str) -> Option<&Member> {
        self.members.iter().max_by_key(|member| score(&member.name, key))
    }
}

/// The same in every build, since replicas of two releases meet in a rolling update.
fn score(member: &str, key: &str) -> Option<[u8; 8]> {
    digest(&SHA256, format!("{member}/{key}").as_bytes()).as_ref().first_chunk().copied()
}

/// This replica and its view of the others.
pub(crate) struct Fleet {
    pub(crate) me: Member,
    view: RwLock<(Share, Option<Instant>)>,
}

impl Fleet {
    pub(crate) fn new(name: String, address: SocketAddr) -> Self {
        let token = uuid::Uuid::new_v4().simple().to_string();
        Self { me: Member { name, address, token }, view: RwLock::default() }
    }

    pub(crate) fn share(&self) -> Share {
        self.view.read().0.clone()
    }

    /// The current tenure, unless the Lease has gone unrenewed for too long to start anything.
    pub(crate) fn tenure(&self) -> Option<u64> {
        let (share, valid_until) = &*self.view.read();
        valid_until.is_some_and(|end| Instant::now() < end).then_some(share.tenure)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owners(members: &[&str]) -> Vec<String> {
        let member = |name: &&str| Fleet::new((*name).to_owned(), ([127, 0, 0, 1], 0).into()).me;
        let share = Share { members: members.iter().map(member).collect(), ..Share::default() };
        (0..900).map(|app| share.owner(&format!("team-{app}")).unwrap().name.clone()).collect()
    }

    #[test]
    fn shares_are_even_and_only_one_moves() {
        let (three, two) = (owners(&["a", "b", "c"]), owners(&["a", "c"]));
        for member in ["a", "b", "c"] {
            assert!((250..350).contains(&three.iter().filter(|owner| *owner == member).count()));
        }
        assert!(three.iter().zip(&two).all(|(before, after)| before == after || before == "b"));
    }
}
