//! How much one run may delete.

use std::str::FromStr;

use moorline_manifest::ObjectId;

use super::{Guard, Refusal};

/// So few deletions are routine, however small the app.
const ALWAYS_AFFORDABLE: usize = 10;

/// The most members that one run may delete.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Budget {
    /// Half of the members, or 10 if that is more.
    #[default]
    Half,
    /// This many.
    Objects(usize),
    /// This share of the members.
    Percent(u8),
}

/// Text that is not a [`Budget`].
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0:?} is neither a number of objects nor a share from 0% to 100%")]
pub struct InvalidBudget(String);

impl Budget {
    /// Refuses to delete `doomed` out of so many members if that is too much.
    pub fn check(self, doomed: &[&ObjectId], members: usize) -> Option<Refusal> {
        let limit = match self {
            Self::Half => ALWAYS_AFFORDABLE.max(members / 2),
            Self::Objects(count) => count,
            Self::Percent(share) => members.saturating_mul(share.into()) / 100,
        };
        (doomed.len() > limit).then(|| {
            let reason = format!(
                "this would delete {} of the app's {members} objects, and the budget is {limit}",
                doomed.len()
            );
            Refusal::of_run(Guard::Budget, reason, doomed.iter().copied().cloned().collect())
        })
    }
}

impl FromStr for Budget {
    type Err = InvalidBudget;

    fn from_str(text: &str) -> Result<Self, InvalidBudget> {
        let budget = match text.trim().strip_suffix('%') {
            Some(share) => share.trim().parse().ok().filter(|share| *share <= 100).map(Self::Percent),
            None => text.trim().parse().ok().map(Self::Objects),
        };
        budget.ok_or_else(|| InvalidBudget(text.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_over_budget_is_refused_with_the_flag_that_affords_it() {
        let id = ObjectId::new("", "ConfigMap", "n", "c");
        let parse = |text: &str| text.parse().unwrap();
        let cases = [
            (Budget::Half, 10, 10, false),
            (Budget::Half, 11, 21, true),
            (Budget::Half, 11, 22, false),
            (parse("0"), 1, 100, true),
            (parse("30"), 30, 30, false),
            (parse("10%"), 3, 30, false),
            (parse("10%"), 4, 30, true),
        ];
        for (budget, doomed, members, refused) in cases {
            let flag = budget.check(&vec![&id; doomed], members).map(|refusal| refusal.flag());
            assert_eq!(
                flag,
                refused.then(|| format!("--max-prune {doomed}")),
                "{budget:?}, {doomed} of {members}"
            );
        }
        assert!(["", "-1", "101%", "half", "1.5"].iter().all(|text| text.parse::<Budget>().is_err()));
    }
}
