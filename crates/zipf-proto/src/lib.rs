//! The messages between zipfd and its clients, and their framing.
//!
//! The protocol is internal. Any change to a serialized type needs a new `PROTOCOL_VERSION` in
//! `frame.rs`; no decoder for an earlier version is kept.

mod check;
mod deadline;
mod frame;
mod host_stats;
mod login;
mod message;
mod pattern;
mod policy;
mod status;
mod threshold;
mod verdict;

pub use check::{
    AccountNameError, ChangeKind, CheckRequest, MAX_NAME_BYTES, MAX_PASSWORD_BYTES, OnError,
    Password,
};
pub use deadline::DeadlineStream;
pub use frame::{FrameError, MAX_REQUEST_BYTES, read_frame, write_frame};
pub use host_stats::{
    BATCH_NOISE_VARIANCE, ChangeTotals, GUESS_BOUNDS, HostStats, LENGTH_BOUNDS, LoginCensus,
    PolicyPeriod, ReasonCounters, StrengthHistogram,
};
pub use login::{
    Date, LoginAction, LoginRequest, LoginVerdict, WeakAccount, convert_to_date, get_current_date,
};
pub use message::{
    DEFAULT_SOCKET, MAX_BATCH_SIZE, Request, Response, RotationResult, ServerError,
    ServerErrorKind, SketchScope,
};
pub use pattern::WeakPattern;
pub use policy::{CAPACITY_RANGE, HashParams, MAX_HELP_TEXT_BYTES, Policy, PopularityMode};
pub use status::{
    CheckCounters, DaemonStatus, FleetStatus, FleetTotals, GenerationStats, KindCounters, Problem,
    ProblemCode, SketchStats, SketchStatus,
};
pub use threshold::{Threshold, ThresholdError};
pub use verdict::{Decision, Enforcement, Refusal, RefusalReason, Verdict};
