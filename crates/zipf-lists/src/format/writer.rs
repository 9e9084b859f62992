//! Writes a list file from sorted keys.

use super::Header;
use super::page::{self, PAGE_BYTES, PageLayout};
use std::io::{self, BufWriter, Seek, Write};

/// 256 pages per system call.
const BUFFER_BYTES: usize = 1 << 20;

pub struct ListWriter<W: Write> {
    output: BufWriter<W>,
    header: Header,
    layout: PageLayout,
    /// The current page's keys. A full page is written only when another key arrives, because the
    /// last page's range must extend to `u64::MAX`.
    pending_keys: Vec<u64>,
    pending_counts: Vec<u64>,
    range_start: u64,
    page_index: u64,
}

impl<W: Write + Seek> ListWriter<W> {
    /// Starts a file with `header`, whose `entry_count` is ignored.
    pub fn new(output: W, header: Header) -> io::Result<Self> {
        let mut output = BufWriter::with_capacity(BUFFER_BYTES, output);
        output.write_all(&[0; PAGE_BYTES])?;
        Ok(Self {
            output,
            header: Header { entry_count: 0, ..header },
            layout: header.role.get_page_layout(),
            pending_keys: Vec::new(),
            pending_counts: Vec::new(),
            range_start: 0,
            page_index: 1,
        })
    }

    /// Appends keys to a ban or soft ban list. Keys must be strictly ascending, across calls too.
    pub fn append_keys(&mut self, mut keys: &[u64]) -> io::Result<()> {
        let capacity = self.layout.get_capacity();
        while !keys.is_empty() {
            if self.pending_keys.len() == capacity {
                self.write_page(self.pending_keys[capacity - 1])?;
            }
            let (fitting, remaining) =
                keys.split_at(keys.len().min(capacity - self.pending_keys.len()));
            self.pending_keys.extend_from_slice(fitting);
            keys = remaining;
        }
        Ok(())
    }

    /// Appends a key to a seed or word list. Keys must be strictly ascending.
    pub fn append_counted_key(&mut self, key: u64, count: u64) -> io::Result<()> {
        self.append_keys(&[key])?;
        self.pending_counts.push(count);
        Ok(())
    }

    /// Writes the last page and the header, which it returns. There must be at least one key.
    pub fn finish_file(mut self) -> io::Result<Header> {
        self.write_page(u64::MAX)?;
        self.output.rewind()?;
        self.output.write_all(&self.header.to_page())?;
        self.output.flush()?;
        Ok(self.header)
    }

    fn write_page(&mut self, range_end: u64) -> io::Result<()> {
        let key_range = self.range_start..=range_end;
        let mut page = self.layout.build_page(key_range, &self.pending_keys, &self.pending_counts);
        page::write_checksum(&mut page, self.page_index);
        self.range_start = range_end.wrapping_add(1);
        self.page_index += 1;
        self.header.entry_count += self.pending_keys.len() as u64;
        self.pending_keys.clear();
        self.pending_counts.clear();
        self.output.write_all(&page)
    }
}
