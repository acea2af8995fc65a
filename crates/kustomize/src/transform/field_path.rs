//! Paths such as `spec.containers.[name=app].image`, by which replacements and vars name fields.

use regex::Regex;

use crate::{
    config::split_path,
    error::{Error, Result},
    limits, select,
    yaml::{self, Entry, Node, Spot, Style},
};

pub(crate) struct FieldPath {
    text: String,
    steps: Vec<Step>,
    spot: Spot,
}

enum Step {
    Field(String),
    Index(usize),
    /// `*`
    Every,
    /// `[key=value]`; with no key, the items themselves are compared.
    Match {
        key: String,
        value: String,
    },
}

/// What [`FieldPath::visit`] does at the end of the path.
pub(super) struct Visit<'a> {
    /// What a missing last field starts out as, if missing fields are to be made.
    pub(super) blank: Option<Node>,
    pub(super) edit: &'a mut dyn FnMut(&mut Node) -> Result<()>,
}

impl FieldPath {
    pub(super) fn parse(text: &str, spot: &Spot) -> Result<Self> {
        Self::new(text, split(text), spot)
    }

    /// Also takes `ports[0]`, as vars do.
    pub(crate) fn with_subscripts(text: &str, spot: &Spot) -> Result<Self> {
        let expand = |part: String| {
            let subscript = part.strip_suffix(']').and_then(|rest| rest.rsplit_once('['));
            match subscript
                .filter(|(_, index)| !index.is_empty() && index.bytes().all(|c| c.is_ascii_digit()))
            {
                Some(("", index)) => vec![index.to_owned()],
                Some((field, index)) => vec![field.to_owned(), index.to_owned()],
                None => vec![part],
            }
        };
        Self::new(text, split(text).into_iter().flat_map(expand).collect(), spot)
    }

    fn new(text: &str, parts: Vec<String>, spot: &Spot) -> Result<Self> {
        if parts.len() > limits::DEPTH {
            return Err(limits::too_deep(spot));
        }
        match parts.into_iter().map(Step::parse).collect() {
            Some(steps) => Ok(Self { text: text.to_owned(), steps, spot: spot.clone() }),
            None => Err(Error::unsupported(spot, format_args!("the field path {text:?}"))),
        }
    }

    pub(super) fn spot(&self) -> &Spot {
        &self.spot
    }

    pub(super) fn error(&self, problem: impl std::fmt::Display) -> Error {
        Error::invalid(&self.spot, format!("the field path {} {problem}", self.text))
    }

    /// The one field to read. Here `[key=value]` means the first item with just that value.
    pub(crate) fn lookup<'a>(&self, mut node: &'a Node) -> Result<Option<&'a Node>> {
        for step in &self.steps {
            if node.is_null() {
                return Ok(None);
            }
            let is_last = matches!(step, Step::Field(name) if name == "-");
            self.check_shape(if is_last { &Step::Every } else { step }, node)?;
            let next = match step {
                Step::Field(_) if is_last => node.items().last(),
                Step::Field(name) => node.get(name),
                Step::Index(index) => node.items().get(*index),
                Step::Every => return Err(self.error("has a *, which only a target may have")),
                Step::Match { key, value } => node
                    .items()
                    .iter()
                    .find(|item| compared(item, key).is_some_and(|field| field.text() == value)),
            };
            let Some(next) = next else { return Ok(None) };
            node = next;
        }
        Ok(Some(node))
    }

    /// Edits each field at the path, and counts them. Here the value of `[key=value]` is a regular
    /// expression, which may match any part of any item.
    pub(super) fn visit(&self, node: &mut Node, visit: &mut Visit) -> Result<usize> {
        self.descend(node, &self.steps, visit)
    }

    fn descend(&self, node: &mut Node, steps: &[Step], visit: &mut Visit) -> Result<usize> {
        let Some((step, rest)) = steps.split_first() else { return (visit.edit)(node).map(|()| 1) };
        if node.is_null() {
            return match (&visit.blank, step) {
                (None, Step::Field(_) | Step::Every | Step::Match { .. }) => Ok(0),
                _ => Err(self.error("leads through null").deferred()),
            };
        }
        if node.is_scalar() {
            return Err(Error::unsupported(
                &self.spot,
                "a replacement inside the YAML or JSON text of a string",
            ));
        }
        self.check_shape(step, node)?;
        let blank = visit.blank.as_ref().map(|last| match rest.first() {
            None => last.clone(),
            Some(Step::Field(_) | Step::Every) => Node::map(Vec::new(), &self.spot),
            Some(Step::Index(_) | Step::Match { .. }) => Node::list(Vec::new(), &self.spot),
        });
        if let Step::Field(name) = step {
            let field = match blank {
                Some(blank) => node.get_or_insert(name, || blank),
                None => node.get_mut(name),
            };
            return field.map_or(Ok(0), |field| self.descend(field, rest, visit));
        }
        let Some(items) = node.items_mut() else { return Ok(0) };
        match step {
            Step::Index(index) => {
                items.extend(blank.filter(|_| items.len() == *index));
                let count = items.len();
                let item = items
                    .get_mut(*index)
                    .ok_or_else(|| self.error(format_args!("asks for item {index} of {count}")))?;
                self.descend(item, rest, visit)
            }
            Step::Match { key, value } => self.descend_matches(items, key, value, rest, visit),
            _ => items.iter_mut().map(|item| self.descend(item, rest, visit)).sum(),
        }
    }

    fn descend_matches(
        &self,
        items: &mut Vec<Node>,
        key: &str,
        value: &str,
        rest: &[Step],
        visit: &mut Visit,
    ) -> Result<usize> {
        let regex = (!select::is_word(value)).then(|| select::compile(value, &self.spot)).transpose()?;
        if key.is_empty() && !rest.is_empty() {
            return Err(self.error("goes on after [=value]").deferred());
        }
        let mut count = 0;
        for item in items.iter_mut() {
            if self.matches(compared(item, key), value, regex.as_ref())? {
                count += self.descend(item, rest, visit)?;
            }
        }
        if count > 0 || visit.blank.is_none() {
            return Ok(count);
        }
        let field = Node::untyped(value, &self.spot);
        if !self.matches(Some(&field), value, regex.as_ref())? {
            // The program would go on adding items for ever.
            return Err(self.error("would create an item that it does not match"));
        }
        items.push(if key.is_empty() { field } else { Node::map(vec![Entry::new(key, field)], &self.spot) });
        items.last_mut().map_or(Ok(0), |item| self.descend(item, rest, visit))
    }

    /// Kustomize searches the field as it would be printed, quotes and all.
    fn matches(&self, field: Option<&Node>, word: &str, regex: Option<&Regex>) -> Result<bool> {
        let Some(field) = field else { return Ok(false) };
        let unsure =
            || Error::unsupported(&self.spot, format_args!("matching {word} against {}", field.shape()));
        let text = field.text();
        if !field.is_scalar() || matches!(field.style, Style::Literal | Style::Folded) {
            return Err(unsure());
        }
        let finds = |text: &str| match regex {
            Some(regex) => regex.is_match(text),
            None => {
                word.is_empty()
                    || text.char_indices().any(|(at, _)| select::after_word(word, &text[at..]).is_some())
            }
        };
        if field.style == Style::Plain && !(field.tag() == Some(yaml::Tag::Str) && yaml::needs_quotes(text)) {
            return Ok(finds(text));
        }
        let [single, double] = ['\'', '"'].map(|quote| finds(&format!("{quote}{text}{quote}")));
        if single == double { Ok(single) } else { Err(unsure()) }
    }

    fn check_shape(&self, step: &Step, node: &Node) -> Result<()> {
        let (fits, wanted) =
            if let Step::Field(_) = step { (node.is_map(), "a map") } else { (node.is_list(), "a list") };
        if fits {
            return Ok(());
        }
        let origin = moorline_manifest::Origin::from(node);
        Err(self.error(format_args!("expects {wanted} where {origin} has {}", node.shape())))
    }
}

impl Step {
    /// `None` for the spellings that kustomize reads in one way here and in another there.
    fn parse(part: String) -> Option<Self> {
        if let Some(condition) = part.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            let (key, value) = condition.split_once('=').filter(|(_, value)| !value.is_empty())?;
            return Some(Self::Match { key: key.to_owned(), value: value.to_owned() });
        }
        match part.parse::<i64>() {
            Ok(index) => index.try_into().ok().map(Self::Index),
            Err(_) if part == "*" => Some(Self::Every),
            Err(_) => (!part.is_empty() && part.trim() == part).then_some(Self::Field(part)),
        }
    }
}

fn compared<'a>(item: &'a Node, key: &str) -> Option<&'a Node> {
    if key.is_empty() { Some(item) } else { item.get(key) }
}

/// Splits at dots, except those after a backslash or within brackets.
fn split(path: &str) -> Vec<String> {
    let mut parts = split_path(path, '.').into_iter();
    let mut steps = Vec::new();
    while let Some(mut step) = parts.next() {
        if step.starts_with('[') && !step.ends_with(']') {
            while let Some(more) = (!step.ends_with(']')).then(|| parts.next()).flatten() {
                step.extend([".", &more]);
            }
            if !step.contains('=') {
                step = step.trim_matches(['[', ']']).to_owned();
            }
        }
        steps.push(step);
    }
    steps
}
