//! Waybills: kube-applier's way for a team to ask for its namespace to be applied.

mod catalog;
mod events;
mod keys;
mod resource;
mod secrets;
mod status;

pub(crate) use self::{
    catalog::Catalog,
    events::{EventLine, events_of},
    keys::Keys,
    resource::Waybill,
    status::{Reporter, run_type},
};
