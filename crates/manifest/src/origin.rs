//! Where something was written.

use std::{fmt, sync::Arc};

use serde::Serialize;

/// A file, and a line in it where one is known.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Origin {
    file: Arc<str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
    /// How generated text came to stand there.
    #[serde(skip)]
    trail: Option<Arc<String>>,
}

impl Origin {
    /// A whole file, or any other name for where an object comes from.
    pub fn new(file: impl Into<Arc<str>>) -> Self {
        Self { file: file.into(), line: None, trail: None }
    }

    /// A line of the same file, counted from 1.
    #[must_use]
    pub fn at_line(&self, line: usize) -> Self {
        Self { file: Arc::clone(&self.file), line: Some(line), trail: None }
    }

    /// For generated text: adds the templates and values through which it came, unless `trail` is empty.
    #[must_use]
    pub fn with_trail(self, trail: String) -> Self {
        Self { trail: (!trail.is_empty()).then(|| trail.into()), ..self }
    }

    /// Moves that trail to the end of a message about this place.
    pub fn explain(&mut self, message: impl fmt::Display) -> String {
        self.trail.take().map_or_else(|| message.to_string(), |trail| format!("{message} ({trail})"))
    }

    /// The file's name, as the user gave it.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The line, counted from 1.
    pub fn line(&self) -> Option<usize> {
        self.line
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}", self.file),
            None => f.write_str(&self.file),
        }
    }
}
