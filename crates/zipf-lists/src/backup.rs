//! A list file inside a backup archive.

use crate::directory::is_stored_list_name;
use crate::format::{Header, ListFile};
use crate::list_set::map_file;
use crate::update::{ListUpdate, ListUpdateError};
use memmap2::Mmap;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

/// An archived list file whose pages have all been verified.
pub struct ArchivedList {
    name: String,
    header: Header,
    bytes: Mmap,
}

impl ArchivedList {
    /// Maps the list file at `byte_range` of `archive`. Fails if `name` is invalid, or if the file
    /// is truncated or corrupt.
    pub fn open(name: &str, archive: &File, byte_range: Range<u64>) -> io::Result<Self> {
        if !is_stored_list_name(name) {
            return Err(io::Error::other(ListUpdateError::InvalidName));
        }
        if byte_range.end > archive.metadata()?.len() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let bytes = map_file(archive, byte_range)?;
        let list_file = ListFile::parse(&bytes)?;
        list_file.verify_pages(&|_, _| ())?;
        Ok(Self { name: name.into(), header: list_file.get_header(), bytes })
    }

    pub fn get_name(&self) -> &str {
        &self.name
    }

    /// Writes the list to `list_directory`, replacing any list of the same name.
    pub fn restore_list(&self, list_directory: &Path) -> Result<(), ListUpdateError> {
        let update = ListUpdate::new_copy(list_directory, &self.name)?;
        update.commit_list(|mut file| file.write_all(&self.bytes).map(|()| self.header)).map(drop)
    }
}
