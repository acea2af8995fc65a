//! Label selectors, in the syntax of `kubectl --selector`.

use std::str::FromStr;

use crate::Meta;

/// A set of requirements on labels, such as `tier=web,env in (dev,test),!canary`. All must hold, so
/// the empty selector matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selector(Vec<(String, Test)>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Test {
    Exists,
    Absent,
    In(Vec<String>),
    NotIn(Vec<String>),
    Above(i64),
    Below(i64),
}

/// A requirement of a selector that cannot be understood.
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "`{0}` is not a label requirement; write key, !key, key=value, key!=value, key in (a,b) or key notin (a,b)"
)]
pub struct InvalidSelector(String);

impl Selector {
    /// Whether the selector has no requirement.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether an object's labels meet every requirement.
    pub fn matches(&self, object: &impl Meta) -> bool {
        self.matches_with(|key| object.label(key))
    }

    /// Whether the entries that `lookup` gives, such as annotations, meet every requirement.
    pub fn matches_with<'a>(&self, lookup: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0.iter().all(|(key, test)| {
            let value = lookup(key);
            let among = |values: &[String]| values.iter().any(|wanted| Some(wanted.as_str()) == value);
            let number = || value.and_then(|value| value.parse::<i64>().ok());
            match test {
                Test::Exists => value.is_some(),
                Test::Absent => value.is_none(),
                Test::In(values) => among(values),
                Test::NotIn(values) => !among(values),
                Test::Above(bound) => number().is_some_and(|number| number > *bound),
                Test::Below(bound) => number().is_some_and(|number| number < *bound),
            }
        })
    }
}

impl FromStr for Selector {
    type Err = InvalidSelector;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut in_set = false;
        let parts = text.split(|c| {
            in_set = (in_set || c == '(') && c != ')';
            c == ',' && !in_set
        });
        parts
            .map(str::trim)
            .map(|part| requirement(part).ok_or_else(|| InvalidSelector(part.into())))
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

fn requirement(text: &str) -> Option<(String, Test)> {
    if let Some(key) = text.strip_prefix('!') {
        return Some((label_key(key.trim())?, Test::Absent));
    }
    let key_end = text.find(|c: char| c.is_whitespace() || "=!<>(".contains(c)).unwrap_or(text.len());
    let (key, rest) = text.split_at(key_end);
    let rest = rest.trim_start();
    let operator =
        ["==", "=", "!=", ">", "<", "in", "notin", ""].into_iter().find(|op| rest.starts_with(op))?;
    let operand = rest.strip_prefix(operator)?.trim();
    let set =
        || operand.strip_prefix('(')?.strip_suffix(')')?.split(',').map(label_value).collect::<Option<_>>();
    let test = match operator {
        "==" | "=" => Test::In(vec![label_value(operand)?]),
        "!=" => Test::NotIn(vec![label_value(operand)?]),
        ">" => Test::Above(operand.parse().ok()?),
        "<" => Test::Below(operand.parse().ok()?),
        "in" => Test::In(set()?),
        "notin" => Test::NotIn(set()?),
        _ => operand.is_empty().then_some(Test::Exists)?,
    };
    Some((label_key(key)?, test))
}

fn label_key(text: &str) -> Option<String> {
    text.splitn(2, '/').all(is_word).then(|| text.into())
}

fn label_value(text: &str) -> Option<String> {
    let text = text.trim();
    (text.is_empty() || is_word(text)).then(|| text.into())
}

fn is_word(text: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(alphanumeric)
        && text.ends_with(alphanumeric)
        && text.chars().all(|c| alphanumeric(c) || matches!(c, '-' | '_' | '.'))
}
