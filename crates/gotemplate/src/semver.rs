//! Versions and ranges, as Helm and Sprig read them. Cargo's ranges mean other things.

use std::{cmp::Ordering, fmt};

/// A version such as `1.2.3-rc.1+build`. A `v` may lead, and the minor and patch numbers may be left out.
#[derive(Clone, Debug, Default)]
pub struct Version {
    pub(crate) numbers: [u64; 3],
    pub(crate) prerelease: String,
    pub(crate) metadata: String,
}

impl Version {
    /// Reads a version.
    pub fn parse(text: &str) -> Option<Self> {
        let (version, given) = Self::with_wildcards(text, false)?;
        (given > 0).then_some(version)
    }

    /// Also says how many numbers stand before the first wildcard, or the end.
    fn with_wildcards(text: &str, may_be_wild: bool) -> Option<(Self, usize)> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let (text, metadata) = labels(text, '+')?;
        let (text, prerelease) = labels(text, '-')?;
        let is_padded = |label: &str| label.len() > 1 && label.starts_with('0') && is_number(label);
        let parts: Vec<_> = text.split('.').collect();
        let given = parts.iter().take_while(|part| is_number(part)).count();
        let is_wild = |part: &&str| may_be_wild && matches!(*part, "x" | "X" | "*");
        let may_follow_wild =
            |part: &&str| !part.is_empty() && part.chars().all(|c| "0123456789xX*".contains(c));
        let is_valid = parts.len() <= 3
            && parts.get(given).is_none_or(is_wild)
            && parts.iter().all(may_follow_wild)
            && !prerelease.split('.').any(is_padded);
        let mut numbers = [0; 3];
        for (number, part) in numbers.iter_mut().zip(parts.iter().take(given)) {
            *number = part.parse().ok()?;
        }
        is_valid.then(|| (Self { numbers, prerelease: prerelease.into(), metadata: metadata.into() }, given))
    }

    /// The order of precedence, in which metadata does not count.
    pub fn compare(&self, other: &Self) -> Ordering {
        // A number comes before a word, and a release after its prereleases.
        let rank = |label| (str::parse::<u64>(label).is_err(), str::parse::<u64>(label).ok(), label);
        (self.numbers.cmp(&other.numbers))
            .then(self.prerelease.is_empty().cmp(&other.prerelease.is_empty()))
            .then_with(|| self.prerelease.split('.').map(rank).cmp(other.prerelease.split('.').map(rank)))
    }
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Cuts off the labels that `mark` starts.
fn labels(text: &str, mark: char) -> Option<(&str, &str)> {
    let is_label =
        |label: &str| !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    match text.split_once(mark) {
        Some((before, labels)) => labels.split('.').all(is_label).then_some((before, labels)),
        None => Some((text, "")),
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.numbers;
        write!(f, "{major}.{minor}.{patch}")?;
        let mut labels = [('-', &self.prerelease), ('+', &self.metadata)].into_iter();
        labels.try_for_each(
            |(mark, labels)| if labels.is_empty() { Ok(()) } else { write!(f, "{mark}{labels}") },
        )
    }
}

/// A range such as `>=1.20-0, <2 || ~3.1`.
///
/// ```
/// use moorline_gotemplate::semver::{Range, Version};
///
/// let allows = |range, version| Some(Range::parse(range)?.allows(&Version::parse(version)?));
/// assert_eq!(allows("1.2", "1.2.9"), Some(true));
/// assert_eq!(allows(">=1.20", "v1.30.1-gke.1"), Some(false));
/// assert_eq!(allows(">=1.20-0", "v1.30.1-gke.1"), Some(true));
/// ```
#[derive(Clone, Debug)]
pub struct Range(Vec<Vec<Bound>>);

#[derive(Clone, Debug)]
struct Bound {
    operator: &'static str,
    version: Version,
    /// How many of the three numbers are given.
    given: usize,
}

impl Range {
    /// Reads a range.
    pub fn parse(text: &str) -> Option<Self> {
        text.split("||").map(bounds).collect::<Option<_>>().map(Self)
    }

    /// Whether the version is in the range. A prerelease is only where a bound names one.
    pub fn allows(&self, version: &Version) -> bool {
        self.0.iter().any(|bounds| {
            let takes_prereleases = bounds.iter().any(|bound| !bound.version.prerelease.is_empty());
            (takes_prereleases || version.prerelease.is_empty())
                && bounds.iter().all(|bound| bound.allows(version))
        })
    }
}

fn bounds(text: &str) -> Option<Vec<Bound>> {
    const OPERATORS: [&str; 12] = ["!=", ">=", "=>", "<=", "=<", "~>", "=", ">", "<", "~", "^", ""];
    let (mut bounds, mut rest) = (Vec::<Bound>::new(), text.trim_ascii());
    loop {
        let mut operator = OPERATORS.into_iter().find(|operator| rest.starts_with(operator))?;
        rest = rest.get(operator.len()..)?.trim_ascii_start();
        if let Some(upper) =
            rest.strip_prefix('-').filter(|it| it.starts_with([' ', '\t']) && operator.is_empty())
        {
            bounds.last_mut().filter(|lower| lower.operator.is_empty())?.operator = ">=";
            (operator, rest) = ("<=", upper.trim_ascii_start());
        }
        let (word, after) =
            rest.split_at(rest.find(|c: char| c == ',' || c.is_ascii_whitespace()).unwrap_or(rest.len()));
        let (version, given) = Version::with_wildcards(word, true)?;
        bounds.push(Bound { operator, version, given });
        if after.is_empty() {
            return Some(bounds);
        }
        rest = after.trim_ascii_start();
        rest = rest.strip_prefix(',').unwrap_or(rest).trim_ascii_start();
    }
}

impl Bound {
    fn allows(&self, version: &Version) -> bool {
        let (order, bound, given) = (version.compare(&self.version), self.version.numbers, self.given);
        let order_of = |count: usize| version.numbers.iter().take(count).cmp(bound.iter().take(count));
        // With no number given, all but `~` and `=` go by the zeros that stand for it.
        match (self.operator, given) {
            ("" | "=", 3) => order.is_eq(),
            ("" | "=" | "~" | "~>", 0 | 3) if bound == [0; 3] => order.is_ge(),
            ("" | "=" | "~" | "~>", _) => order.is_ge() && order_of(given.min(2)).is_eq(),
            ("^", _) => {
                let fixed = bound.iter().position(|number| *number > 0).map(|first| first + 1);
                order.is_ge() && order_of(fixed.unwrap_or(if given == 0 { 3 } else { given })).is_eq()
            }
            ("!=", 1) => order_of(1).is_ne(),
            ("!=", 2) => order_of(2).is_ne() || version.prerelease != self.version.prerelease,
            ("!=", _) => order.is_ne(),
            (">", 1 | 2) => order_of(given).is_gt(),
            (">", _) => order.is_gt(),
            ("<", _) => order.is_lt(),
            (">=" | "=>", _) => order.is_ge(),
            (_, 3) => order.is_le(),
            (_, 1) => order_of(1).is_le(),
            _ => order_of(2).is_le(),
        }
    }
}
