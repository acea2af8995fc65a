//! What templates make up: random text, keys and the time.

use std::cell::RefCell;

use jiff::{SignedDuration, Timestamp};
use ring::rand::{SecureRandom, SystemRandom};

use crate::{Error, Result};

/// So many random texts of a run are remembered, if they are no longer than this.
const MOST_TEXTS: usize = 4096;
const LONGEST_TEXT: usize = 4096;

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

/// How a run makes things up. It has no `Debug` form, since its texts are often passwords.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Rolls {
    /// The source of everything, but for the following.
    pub chance: Chance,
    /// Another source for RSA keys, each of which takes a good part of a second.
    pub rsa_keys: Option<Chance>,
    /// The first random texts, in order, as [`MadeUp::texts`] has them.
    pub texts: Vec<Vec<u8>>,
}

impl From<Chance> for Rolls {
    fn from(chance: Chance) -> Self {
        Self { chance, ..Self::default() }
    }
}

/// What a run has made up.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct MadeUp {
    /// A template used chance or the clock, so that another run could give another result.
    pub is_any: bool,
    /// A template asked for an RSA key.
    pub has_rsa_key: bool,
    /// The random texts and numbers, in order. One that was too long to remember is empty.
    pub texts: Vec<Vec<u8>>,
}

impl MadeUp {
    /// Adds what a later run has made up.
    pub fn append(&mut self, later: Self) {
        self.is_any |= later.is_any;
        self.has_rsa_key |= later.has_rsa_key;
        self.texts.extend(later.texts);
    }
}

/// The source of one run, which remembers how it was used.
#[derive(Default)]
pub(crate) struct Dice {
    pub(crate) rolls: Rolls,
    pub(crate) made_up: RefCell<MadeUp>,
}

impl Dice {
    /// Notes a use, and says whether the result has to be real.
    pub(crate) fn is_real(&self) -> bool {
        self.made_up.borrow_mut().is_any = true;
        self.rolls.chance == Chance::Real
    }

    /// Notes that an RSA key is asked for, and gives the dice for it.
    pub(crate) fn for_rsa_key(&self) -> Self {
        self.made_up.borrow_mut().append(MadeUp { is_any: true, has_rsa_key: true, texts: Vec::new() });
        Self { rolls: self.rolls.rsa_keys.unwrap_or(self.rolls.chance).into(), ..Self::default() }
    }

    /// The text that the caller has chosen for this turn, or else `rolled`.
    pub(crate) fn text(&self, rolled: Vec<u8>) -> Vec<u8> {
        let texts = &mut self.made_up.borrow_mut().texts;
        if texts.len() >= MOST_TEXTS {
            return rolled;
        }
        let text =
            self.rolls.texts.get(texts.len()).filter(|text| !text.is_empty()).cloned().unwrap_or(rolled);
        texts.push(if text.len() > LONGEST_TEXT { Vec::new() } else { text.clone() });
        text
    }

    /// `count` numbers below `bound`. Stand-ins do not depend on earlier calls, so a new call moves no other's.
    pub(crate) fn roll(&self, count: usize, bound: u64) -> Result<Vec<u64>> {
        let bound = bound.max(1);
        if !self.is_real() {
            let shift = u64::from(self.rolls.chance == Chance::Contrary);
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
        let seconds = match (self.is_real(), self.rolls.chance) {
            (true, _) => return Timestamp::now(),
            (_, Chance::Contrary) => 1_812_046_210,
            _ => 1_767_323_045,
        };
        Timestamp::from_duration(SignedDuration::from_secs(seconds)).unwrap_or_default()
    }
}
