//! Writes a large file without building a backlog that would delay other processes' commits.

use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use std::fs::File;
use std::io::{self, Write};

/// A disk of 400 MB/s writes this in about 20 ms.
const MAX_UNSYNCED_BYTES: usize = 8 << 20;

/// Each write should be large, because it also starts the disk.
pub struct PacedWriter<'a> {
    file: &'a File,
    unsynced_bytes: usize,
}

impl<'a> PacedWriter<'a> {
    pub fn new(file: &'a File) -> Self {
        Self { file, unsynced_bytes: 0 }
    }
}

impl Write for PacedWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let byte_count = self.file.write(&bytes[..bytes.len().min(MAX_UNSYNCED_BYTES)])?;
        self.unsynced_bytes += byte_count;
        if self.unsynced_bytes >= MAX_UNSYNCED_BYTES {
            self.file.sync_data()?;
            self.unsynced_bytes = 0;
        }
        // This starts writing the new pages, and evicts the written ones. A failure affects only the speed.
        let _ = posix_fadvise(self.file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED);
        Ok(byte_count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
