//! What is stored of an app: its inventory, its history, and the records of other tools that it can start from.

pub(crate) mod history;
pub(crate) mod import;
pub(crate) mod inventory;
