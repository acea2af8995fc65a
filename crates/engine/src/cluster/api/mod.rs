//! Requests to the API server: how they are built, sent, retried and understood.

mod client_error;
mod clock;
mod pages;
mod request;
mod send;
mod warnings;
mod window;

pub(crate) use pages::{Item, Page, Pages};
pub(crate) use request::{Detail, Request};
pub(crate) use warnings::Warnings;
pub(crate) use window::{Place, Window};
