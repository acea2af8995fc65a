//! Requests to the API server: how they are built, sent, retried and understood.

mod error;
mod request;
mod send;

pub use error::ApiError;
pub(crate) use request::{Detail, Page, Request};
