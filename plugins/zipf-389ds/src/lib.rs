//! A pre-operation plug-in for 389 Directory Server.
//!
//! Adds and modifies are checked in their own hooks, which follow the server's access check. The
//! hook of the password extended operation precedes that check, and 2.3.1 ignores its refusal. So it
//! only records the operation, and the check runs in the internal modify that stores the password.

mod change;
#[allow(unsafe_code)]
mod hooks;
mod passwd_modify;
#[allow(unsafe_code)]
mod slapi;
