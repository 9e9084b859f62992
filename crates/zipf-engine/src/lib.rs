//! The decision on a password, for zipfd and zipfctl.
//!
//! [`Evaluator::evaluate_password`] applies everything that needs the password's bytes.
//! [`decide_check`] combines its result with the sketch's estimate. The precedence of the reasons
//! is `pwquality`, `old_password`, `rate_limited`, the length, `banned`, the other stateless rules,
//! and `popular`.

mod decision;
mod evaluator;
mod login;

pub use decision::{
    SketchEstimate, SketchLookup, compute_noise_probability, decide_check, is_popular,
};
pub use evaluator::{Evaluation, Evaluator};
pub use login::{LoginContext, WarningState, decide_login};
