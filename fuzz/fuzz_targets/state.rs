//! A backup with any header is either refused, or restored as a state that opens.
#![no_main]

use rusqlite::Connection;
use std::fs::File;
use std::sync::LazyLock;
use tempfile::TempDir;
use zipf_proto::HashParams;
use zipf_store::{LocalStore, STATE_FILE, SiteKey, StateDirectory, restore_state};

/// In memory, because each run syncs several times.
static ROOT_DIRECTORY: LazyLock<TempDir> = LazyLock::new(|| {
    let root_directory = tempfile::tempdir_in("/dev/shm").unwrap();
    // Its key is that of the seed's header.
    std::fs::write(root_directory.path().join("key"), "0".repeat(64)).unwrap();
    open_store(&root_directory, "backup");
    root_directory
});

fn open_store(root_directory: &TempDir, name: &str) -> LocalStore {
    let directory = StateDirectory::acquire_lock(&root_directory.path().join(name)).unwrap();
    let (key_file, hash_params) =
        (root_directory.path().join("key"), HashParams { memory_kib: 8, passes: 1 });
    LocalStore::open_state(directory, &key_file, 8, hash_params).unwrap().0
}

libfuzzer_sys::fuzz_target!(|header: &str| {
    let root_path = ROOT_DIRECTORY.path();
    let backup_path = root_path.join("backup").join(STATE_FILE);
    // The fuzzer cannot produce a valid checksum by mutation.
    let row = (header, crc32fast::hash(header.as_bytes()));
    Connection::open(&backup_path)
        .unwrap()
        .execute("UPDATE head SET json = ?1, crc = ?2 WHERE id = 1", row)
        .unwrap();
    let key = SiteKey::load_file(&root_path.join("key")).unwrap();
    let directory = StateDirectory::acquire_lock(&root_path.join("restored")).unwrap();
    if restore_state(&directory, &mut File::open(backup_path).unwrap(), Some(&key)).is_ok() {
        drop(directory);
        let store = open_store(&ROOT_DIRECTORY, "restored");
        assert!(store.get_generations().compute_noise_floor(0.005) >= 1);
    }
});
