//! The effect of the whole policy on users: measured at a site, or projected from a list.

mod data;
mod histogram;
mod list;
mod sample;
mod site;

pub use data::{
    Basis, MAX_TRADE_OFF_MARGIN, PolicyImpact, Refusals, Setting, TradeOff, WEAK_GUESS_EXPONENT,
};
pub use list::ListProjection;
pub use sample::PasswordSampler;
pub use site::measure_site_impact;
