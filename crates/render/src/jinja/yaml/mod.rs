//! YAML as Ansible writes it, byte for byte: the text often ends up in a ConfigMap, or in a hash, where any
//! difference would restart Pods.

mod scalar;

use minijinja::{Error, Value};

use super::{
    call::Call,
    python::{self, check_size, is_list, is_map},
};
use scalar::{Place, Scalar};

pub(super) fn to_yaml(call: &Call<'_>) -> Result<Value, Error> {
    dump(call, 2, Flow::Innermost)
}

pub(super) fn to_nice_yaml(call: &Call<'_>) -> Result<Value, Error> {
    dump(call, 4, Flow::Never)
}

fn dump(call: &Call<'_>, usual_indent: usize, usual_flow: Flow) -> Result<Value, Error> {
    let [indent, width, sort_keys, flow, explicit_start, explicit_end] =
        call.bind(["indent", "width", "sort_keys", "default_flow_style", "explicit_start", "explicit_end"])?;
    let step = Some(indent.count_or(usual_indent)?).filter(|step| (2..10).contains(step)).unwrap_or(2);
    let width = match width.value.as_ref().and_then(Value::as_i64) {
        Some(..0) => usize::MAX,
        _ => Some(width.count_or(80)?).filter(|width| *width > step * 2).unwrap_or(80),
    };
    let flow = flow.value.map_or(usual_flow, |flow| if flow.is_true() { Flow::Always } else { Flow::Never });
    let page = Page { text: String::new(), column: 0, width, after_space: true, in_indentation: true };
    let mut writer = Writer { page, step, flow, sort_keys: sort_keys.flag_or(true) };
    if explicit_start.flag_or(false) {
        writer.page.word("---");
    }
    writer.node(&call.input, None, Place::Block)?;
    writer.page.indent(0);
    if explicit_end.flag_or(false) {
        writer.page.put("...\n");
    }
    Ok(writer.page.text.into())
}

/// Which collections are written in brackets.
#[derive(Clone, Copy, PartialEq)]
enum Flow {
    Never,
    Innermost,
    Always,
}

/// The output, and what the current line holds so far.
struct Page {
    text: String,
    column: usize,
    width: usize,
    after_space: bool,
    /// Whether the line has only spaces and the indicators that count as indentation, such as `-`.
    in_indentation: bool,
}

impl Page {
    fn put(&mut self, text: &str) {
        self.text.push_str(text);
        self.column += text.chars().count();
        (self.after_space, self.in_indentation) = (false, false);
    }

    fn word(&mut self, text: &str) {
        if !self.after_space {
            self.put(" ");
        }
        self.put(text);
    }

    /// Starts a line with an indicator after which a nested block may begin at once.
    fn bullet(&mut self, indent: usize, indicator: &str) {
        self.indent(indent);
        self.word(indicator);
        self.in_indentation = true;
    }

    fn new_line(&mut self) {
        self.text.push('\n');
        (self.column, self.after_space, self.in_indentation) = (0, true, true);
    }

    /// Moves to column `indent`, on a new line unless this one is still empty enough.
    fn indent(&mut self, indent: usize) {
        if !self.in_indentation || self.column > indent || (self.column == indent && !self.after_space) {
            self.new_line();
        }
        self.text.extend(std::iter::repeat_n(' ', indent - self.column));
        (self.column, self.after_space, self.in_indentation) = (indent, true, true);
    }

    fn is_full(&self) -> bool {
        self.column > self.width
    }
}

struct Writer {
    page: Page,
    step: usize,
    flow: Flow,
    sort_keys: bool,
}

impl Writer {
    /// `parent` is the indentation of the enclosing collection.
    fn node(&mut self, value: &Value, parent: Option<usize>, place: Place) -> Result<(), Error> {
        check_size(self.page.text.len())?;
        let inner = parent.unwrap_or(0) + self.step;
        let mut members: Vec<_> = if is_map(value) {
            python::entries(value)?.into_iter().map(|(key, member)| (Some(key), member)).collect()
        } else if is_list(value) {
            python::items(value)?.into_iter().map(|member| (None, member)).collect()
        } else {
            return Scalar::new(value)?.write(&mut self.page, inner, place);
        };
        if self.sort_keys {
            members.sort_by(|left, right| left.0.cmp(&right.0));
        }
        let is_innermost = members.iter().all(|(_, member)| !is_map(member) && !is_list(member));
        if members.is_empty() || self.flow == Flow::Always || (self.flow == Flow::Innermost && is_innermost) {
            return self.in_brackets(if is_map(value) { ["{", "}"] } else { ["[", "]"] }, &members, inner);
        }
        // The dashes of a list stand directly under its key.
        let is_under_key = is_list(value) && !self.page.in_indentation;
        self.as_block(&members, parent.map_or(0, |parent| if is_under_key { parent } else { inner }))
    }

    fn as_block(&mut self, members: &[(Option<Value>, Value)], indent: usize) -> Result<(), Error> {
        for (key, member) in members {
            match key.as_ref().map(Scalar::new).transpose()? {
                None => self.page.bullet(indent, "-"),
                Some(key) if key.is_simple_key() => {
                    self.page.indent(indent);
                    key.write(&mut self.page, indent, Place::BlockKey)?;
                    self.page.put(":");
                }
                Some(key) => {
                    self.page.bullet(indent, "?");
                    key.write(&mut self.page, indent + self.step, Place::Block)?;
                    self.page.bullet(indent, ":");
                }
            }
            self.node(member, Some(indent), Place::Block)?;
        }
        Ok(())
    }

    fn in_brackets(
        &mut self,
        brackets: [&str; 2],
        members: &[(Option<Value>, Value)],
        indent: usize,
    ) -> Result<(), Error> {
        self.page.word(brackets[0]);
        self.page.after_space = true;
        for (index, (key, member)) in members.iter().enumerate() {
            if index > 0 {
                self.page.put(",");
            }
            if self.page.is_full() {
                self.page.indent(indent);
            }
            match key.as_ref().map(Scalar::new).transpose()? {
                None => {}
                Some(key) if key.is_simple_key() => {
                    key.write(&mut self.page, indent, Place::FlowKey)?;
                    self.page.put(":");
                }
                Some(key) => {
                    self.page.word("?");
                    key.write(&mut self.page, indent + self.step, Place::Flow)?;
                    self.page.word(":");
                }
            }
            self.node(member, Some(indent), Place::Flow)?;
        }
        self.page.put(brackets[1]);
        Ok(())
    }
}
