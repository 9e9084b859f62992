//! The checks of `zipfctl doctor`. Each returns its findings, and modifies nothing.

pub mod daemon;
pub mod finding;
#[allow(unsafe_code)]
pub mod libpam;
pub mod module_file;
pub mod module_options;
pub mod permissions;
pub mod plugins;
pub mod policy;
pub mod services;
