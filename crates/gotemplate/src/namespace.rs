//! The names by which templates call each other.

use std::{collections::HashMap, sync::Arc};

use crate::{
    Result, Template,
    meter::limit,
    syntax::{Definition, MAX_TOKENS},
};

/// Templates that can include each other. Of two with one name the later wins, unless it is blank.
#[derive(Default)]
pub struct Namespace {
    definitions: HashMap<Box<[u8]>, Arc<Definition>>,
    tokens: usize,
}

impl Namespace {
    /// Adds a template under `name`, and all that it defines.
    pub fn add(&mut self, name: &str, template: &Template) -> Result<()> {
        self.tokens += template.tokens;
        if self.tokens > MAX_TOKENS {
            return Err(limit(format!(
                "the templates have more than the limit of {MAX_TOKENS} words in all"
            )));
        }
        let defined = template.defined.iter().map(|(name, definition)| (&**name, definition));
        for (name, definition) in defined.chain([(name.as_bytes(), &template.main)]) {
            if !self.definitions.contains_key(name) || !definition.is_blank() {
                self.definitions.insert(name.into(), Arc::clone(definition));
            }
        }
        Ok(())
    }

    pub(crate) fn get(&self, name: &[u8]) -> Option<&Arc<Definition>> {
        self.definitions.get(name)
    }
}
