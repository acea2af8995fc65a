//! The result of a command that runs no app.

use serde::Serialize;

use super::{Console, Text, json};
use crate::{error::Error, exit::Exit};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(crate) enum AnswerFormat {
    Text,
    Json,
}

impl AnswerFormat {
    /// Prints `result`. An error is in the JSON too, and its text is left to the caller.
    pub(crate) fn print<T: Serialize>(
        self,
        console: &Console,
        result: Result<T, Error>,
        text: impl FnOnce(&T) -> Text,
    ) -> Result<Exit, Error> {
        match (self, &result) {
            (Self::Text, Ok(answer)) => console.out(text(answer)),
            (Self::Text, Err(_)) => {}
            (Self::Json, _) => console.data(&json::document(&json::Answer::of(&result))),
        }
        result.map(|_| Exit::Success)
    }
}
