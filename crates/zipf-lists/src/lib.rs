//! The list file format, the list directory, and password lookup.
//!
//! [`ListSet`] maps the list files of a directory and looks up passwords in them. The crate
//! `zipf-import` builds those files, through [`ListUpdate`] and [`ListWriter`].

mod backup;
mod directory;
mod fleet;
mod format;
mod list_set;
mod update;
mod words;

pub use backup::ArchivedList;
pub use directory::FLEET_SUFFIX;
pub use fleet::{install_fleet_list, remove_fleet_lists};
pub use format::{
    FormatError, Header, KeySource, ListFile, ListRole, ListWriter, LookupKeys, compute_word_key,
};
pub use list_set::{ListError, ListSet, LookupResult, MappedList};
pub use update::{ListChange, ListUpdate, ListUpdateError, record_lists, remove_list};
pub use words::MIN_WORD_LENGTH;
