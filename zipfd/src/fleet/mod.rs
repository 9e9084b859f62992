//! A fleet host's periodic exchange with the database, other than counting: it reports its status,
//! and activates the fleet's policy and lists.

mod lists;
mod policy;
mod poller;

pub use poller::FleetPoller;
