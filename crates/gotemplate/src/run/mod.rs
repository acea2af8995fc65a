//! Executing templates.

mod blame;
mod evaluate;
mod frame;
mod output;

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    rc::Rc,
    sync::Arc,
};

use bstr::ByteSlice;

use self::frame::Frame;
pub use self::output::Output;
use crate::{
    Call, Error, Functions, MadeUp, Map, Meter, Namespace, Result, Rolls, Template, Text, Value,
    chance::Dice, meter::Held, sprig::Patterns, syntax::Definition, value::WeakMap,
};

/// Included output is kept, up to this size, to say later where a line came from.
const MAX_TRACED_BYTES: usize = 32 << 20;
const MAX_PARSED_VALUES: usize = 512;
/// Roughly the memory of a token once it is parsed.
const TOKEN_BYTES: usize = 64;

/// What the caller adds to a [`Run`].
pub trait Host {
    /// The body of a [hosted](crate::Function::hosted) function.
    fn call(&self, call: Call<'_>) -> Result<Value>;

    /// How errors should name this map, if it is among the caller's values.
    fn path_of(&self, map: &Map) -> Option<String>;
}

/// Executions that share their limits, and see each other's changes to the data.
///
/// A missing key is nil, as with Go's `missingkey=zero`. When the run is dropped, the maps into which its templates
/// have put other maps or lists are emptied: one may hold itself, and would never be freed.
pub struct Run<'a> {
    namespace: &'a Namespace,
    functions: &'a Functions,
    pub(crate) meter: &'a Meter,
    host: Option<&'a dyn Host>,
    pub(crate) dice: Dice,
    pub(crate) patterns: Patterns,
    /// The values that are being executed as templates, whose definitions hide the namespace's.
    local: RefCell<Vec<Rc<Parsed>>>,
    parsed_values: RefCell<HashMap<Text, Rc<Parsed>>>,
    /// What the current actions have included.
    included: RefCell<Vec<Output>>,
    traced_bytes: Cell<usize>,
    output_bytes: Cell<usize>,
    changed: RefCell<Vec<WeakMap>>,
}

type Parsed = (Template, Held);

impl<'a> Run<'a> {
    /// A run of the templates in `namespace`. `functions` are for the templates that it finds in values.
    pub fn new(namespace: &'a Namespace, functions: &'a Functions, meter: &'a Meter) -> Self {
        Self {
            namespace,
            functions,
            meter,
            host: None,
            dice: Dice::default(),
            patterns: Patterns::default(),
            local: RefCell::default(),
            parsed_values: RefCell::default(),
            included: RefCell::default(),
            traced_bytes: Cell::default(),
            output_bytes: Cell::default(),
            changed: RefCell::default(),
        }
    }

    /// Gives the run a host.
    #[must_use]
    pub fn with_host(self, host: &'a dyn Host) -> Self {
        Self { host: Some(host), ..self }
    }

    /// Chooses where random values and the time come from.
    #[must_use]
    pub fn with_rolls(self, rolls: Rolls) -> Self {
        Self { dice: Dice { rolls, ..Dice::default() }, ..self }
    }

    /// What the templates have made up so far.
    pub fn made_up(&self) -> MadeUp {
        self.dice.made_up.borrow().clone()
    }

    /// Executes a template of the namespace.
    pub fn render(&self, name: &str, data: Value) -> Result<Output> {
        let output = self.execute(&*self.find(name.as_bytes())?, data)?;
        self.output_bytes.set(self.output_bytes.get() + output.text().len());
        self.meter.fit(self.output_bytes.get()).map(|()| output)
    }

    /// Executes a template for a function, and gives its text.
    pub fn include(&self, name: &[u8], data: Value) -> Result<Text> {
        self.execute(&*self.find(name)?, data).map(|output| self.trace(output))
    }

    /// Executes a value as a template, for a function. What it defines is known only until it ends.
    pub fn evaluate(&self, text: &[u8], data: Value) -> Result<Text> {
        if !text.contains_str("{{") {
            return Ok(text.into());
        }
        let parsed = self.parse(text)?;
        self.local.borrow_mut().push(Rc::clone(&parsed));
        let output = self.execute(&parsed.0.main, data);
        self.local.borrow_mut().pop();
        output.map(|output| self.trace(output))
    }

    fn parse(&self, text: &[u8]) -> Result<Rc<Parsed>> {
        if let Some(parsed) = self.parsed_values.borrow().get(text) {
            return Ok(Rc::clone(parsed));
        }
        let (template, mut held) = (Template::parse_value(text, self.functions)?, Held::default());
        held.add(text.len() + template.tokens * TOKEN_BYTES);
        self.meter.spend(template.tokens)?;
        let (parsed, mut known) = (Rc::new((template, held)), self.parsed_values.borrow_mut());
        if known.len() >= MAX_PARSED_VALUES {
            known.clear();
        }
        known.insert(text.into(), Rc::clone(&parsed));
        Ok(parsed)
    }

    fn find(&self, name: &[u8]) -> Result<Arc<Definition>> {
        let local = self.local.borrow();
        let mut defined = local.iter().rev().filter_map(|parsed| parsed.0.defined.get(name));
        let found = defined.clone().find(|it| !it.is_blank()).or_else(|| self.namespace.get(name));
        let found = found.or_else(|| defined.next()).cloned();
        found.ok_or_else(|| Error::invalid("there is no such template").about(name))
    }

    fn execute(&self, definition: &Definition, data: Value) -> Result<Output> {
        self.meter.descend(|| Frame::execute(self, definition, data))
    }

    fn trace(&self, output: Output) -> Text {
        let text = Text::from(output.text());
        if text.contains(&b'\n') && self.may_trace(text.len()) {
            self.included.borrow_mut().push(output);
        }
        text
    }

    /// Whether there is room for one more record of where output came from, with so many bytes of text.
    fn may_trace(&self, bytes: usize) -> bool {
        self.traced_bytes.set(self.traced_bytes.get().saturating_add(bytes + size_of::<Output>()));
        self.traced_bytes.get() <= MAX_TRACED_BYTES
    }

    pub(crate) fn call_host(&self, call: Call<'_>) -> Result<Value> {
        self.host.ok_or_else(|| Error::invalid("the function cannot be used here"))?.call(call)
    }

    /// Sets a key for a template.
    pub(crate) fn store(&self, map: &Map, key: Text, value: Value) -> Result<()> {
        if map.is_nil() {
            return Err(Error::invalid("the map is nil, so nothing can be set in it"));
        }
        if matches!(value, Value::Map(_) | Value::List(_)) {
            let mut changed = self.changed.borrow_mut();
            if changed.len() == changed.capacity() {
                changed.retain(WeakMap::is_alive);
                let alive = changed.len();
                changed.reserve(alive);
            }
            changed.extend(map.watch());
        }
        map.insert(key, value);
        Ok(())
    }
}
