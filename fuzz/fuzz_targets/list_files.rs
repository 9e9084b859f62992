//! Any list file yields an error or a result in range, and lookups in a verified one never fail.
#![no_main]

use zipf_lists::{ListFile, LookupKeys};

const PAGE_BYTES: usize = 4096;
/// The header's fields after the magic number.
const FIELD_BYTES: usize = 64;

/// Returns a file with valid checksums, which the fuzzer cannot produce by mutation: a header and
/// up to three data pages, each filled by repeating a part of `input`.
fn build_checksummed_file(input: &[u8]) -> Vec<u8> {
    let (fields, remaining) = input.split_at(input.len().min(FIELD_BYTES));
    let header = [b"ZIPFLIST", fields].concat();
    let parts = remaining.chunks(remaining.len().div_ceil(3).max(64));
    let mut file = Vec::new();
    for (page_index, part) in (0..).zip([&header[..]].into_iter().chain(parts)) {
        let mut page = part.repeat(PAGE_BYTES / part.len() + 1);
        page.truncate(PAGE_BYTES - 4);
        let mut checksum = crc32fast::Hasher::new_with_initial(page_index);
        checksum.update(&page);
        file.extend([&page[..], &checksum.finalize().to_le_bytes()].concat());
    }
    file
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    for bytes in [input, &build_checksummed_file(input)] {
        let Ok(file) = ListFile::parse(bytes) else { continue };
        let is_valid = file.verify_pages(&|_, _| ()).is_ok();
        for password in input.rchunks(8).take(4) {
            match file.look_up_keys(&mut LookupKeys::new(password)) {
                Ok(result) => {
                    assert!((0.0..=1.0).contains(&result.accept_probability));
                    assert!((0.0..=1.0).contains(&result.seed_fraction));
                }
                Err(error) => assert!(!is_valid, "{error}"),
            }
        }
    }
});
