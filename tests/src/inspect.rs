//! Inspects a test daemon's files, state and memory.

use crate::daemon::TestDaemon;
use rusqlite::Connection;
use std::collections::HashMap;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

pub fn contains_bytes(haystack: &[u8], needle: &[u8]) -> bool {
    memchr::memmem::find(haystack, needle).is_some()
}

impl TestDaemon {
    /// Returns the path and the contents of every file in the daemon's directory.
    pub fn read_all_files(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let (mut files, mut pending_paths) = (Vec::new(), vec![self.get_path("")]);
        while let Some(path) = pending_paths.pop() {
            match fs::read_dir(&path) {
                Ok(entries) => pending_paths.extend(entries.flatten().map(|entry| entry.path())),
                Err(_) => files.extend(fs::read(&path).map(|bytes| (path, bytes))),
            }
        }
        files
    }

    /// Returns the daemon's writable mappings, concatenated. Panics unless the caller is root.
    pub fn read_memory(&self) -> Vec<u8> {
        let directory = PathBuf::from(format!("/proc/{}", self.get_pid()));
        let maps = fs::read_to_string(directory.join("maps")).expect("this requires root");
        let memory = File::open(directory.join("mem")).expect("this requires root");
        let read_mapping = |line: &str| {
            let (start, end) = line.split(' ').next()?.split_once('-')?;
            let (start, end) =
                (u64::from_str_radix(start, 16).ok()?, u64::from_str_radix(end, 16).ok()?);
            let mut bytes = vec![0; (end - start) as usize];
            memory.read_exact_at(&mut bytes, start).ok().map(|()| bytes)
        };
        Vec::from_iter(maps.lines().filter(|line| line.contains(" rw")).filter_map(read_mapping))
            .concat()
    }

    /// Returns a field of the daemon's `/proc/PID/status`, such as `VmRSS`, in MiB.
    pub fn get_memory_mib(&self, field: &str) -> f64 {
        let status =
            fs::read_to_string(format!("/proc/{}/status", self.get_pid())).expect("zipfd exited");
        let line = status.lines().find(|line| line.starts_with(field)).expect("unknown field");
        let kib = line.split_whitespace().nth(1).and_then(|text| text.parse::<f64>().ok());
        kib.expect("the field is not a size") / 1024.0
    }

    /// Returns the stored bytes of each block of the state, by id.
    pub fn read_blocks(&self) -> HashMap<i64, Vec<u8>> {
        let database =
            Connection::open(self.get_path("state/state.db")).expect("cannot open the state");
        let mut statement =
            database.prepare("SELECT id, counters FROM block").expect("no table of blocks");
        let rows = statement.query_map([], |row| row.try_into());
        rows.and_then(Iterator::collect).expect("cannot read the blocks")
    }

    /// Replaces text in the JSON header of a stopped daemon's state, and updates its checksum.
    pub fn replace_in_header(&self, old_text: &str, new_text: &str) {
        let database =
            Connection::open(self.get_path("state/state.db")).expect("cannot open the state");
        let json: String =
            database.query_row("SELECT json FROM head", [], |row| row.get(0)).expect("no header");
        assert!(json.contains(old_text), "{old_text} is not in {json}");
        let json = json.replace(old_text, new_text);
        let checksum = crc32fast::hash(json.as_bytes());
        database
            .execute("UPDATE head SET json = ?1, crc = ?2 WHERE id = 1", (json, checksum))
            .expect("cannot write");
    }
}
