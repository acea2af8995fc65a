//! What templates make up: random text, keys and the time.

use std::cell::Cell;

use jiff::{SignedDuration, Timestamp};
use ring::rand::{SecureRandom, SystemRandom};

use crate::{Error, Result};

/// Where random values and the time come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Chance {
    /// The system's source of secrets, and its clock.
    #[default]
    Real,
    /// Stand-ins that are the same in every run and cost nothing to make. They are no secret.
    Fixed,
    /// Other stand-ins, each of which differs from the one that [`Chance::Fixed`] gives.
    Contrary,
}

/// The source of one run, which remembers whether it was used.
#[derive(Default)]
pub(crate) struct Dice {
    pub(crate) chance: Chance,
    pub(crate) was_used: Cell<bool>,
}

impl Dice {
    /// Notes a use, and says whether the result has to be real.
    pub(crate) fn is_real(&self) -> bool {
        self.was_used.set(true);
        self.chance == Chance::Real
    }

    /// `count` numbers below `bound`. Stand-ins do not depend on earlier calls, so a new call moves no other's.
    pub(crate) fn roll(&self, count: usize, bound: u64) -> Result<Vec<u64>> {
        let bound = bound.max(1);
        if !self.is_real() {
            let shift = u64::from(self.chance == Chance::Contrary);
            // Steps of the golden ratio are spread evenly, and no later version of a library can change them.
            let fixed = |index: u64| (index.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) + shift;
            return Ok((0..count as u64).map(|index| fixed(index) % bound).collect());
        }
        let mut bytes = vec![0; count * 8];
        SystemRandom::new()
            .fill(&mut bytes)
            .map_err(|_| Error::invalid("the system gives no random bytes"))?;
        Ok(bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word) % bound).collect())
    }

    pub(crate) fn bytes<const N: usize>(&self) -> Result<[u8; N]> {
        let mut rolled = self.roll(N, 256)?.into_iter();
        Ok(std::array::from_fn(|_| rolled.next().unwrap_or_default() as u8))
    }

    pub(crate) fn now(&self) -> Timestamp {
        // The two stand-ins differ in every field, from the year to the second.
        let seconds = match (self.is_real(), self.chance) {
            (true, _) => return Timestamp::now(),
            (_, Chance::Contrary) => 1_812_046_210,
            _ => 1_767_323_045,
        };
        Timestamp::from_duration(SignedDuration::from_secs(seconds)).unwrap_or_default()
    }
}
