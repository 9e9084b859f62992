use super::key::compute_sha1_key;
use super::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::assert_matches;
use std::io::Cursor;

const HEADER: Header = Header {
    role: ListRole::Ban,
    key_source: KeySource::Passwords,
    entry_count: 0,
    user_count: 1,
    min_count: 1,
    import_time: 0,
};

fn build_ban_list(mut keys: Vec<u64>) -> Vec<u8> {
    keys.sort_unstable();
    keys.dedup();
    let mut output = Cursor::new(Vec::new());
    let mut writer = ListWriter::new(&mut output, HEADER).unwrap();
    keys.chunks(1000).for_each(|chunk| writer.append_keys(chunk).unwrap());
    writer.finish_file().unwrap();
    output.into_inner()
}

/// Returns a list that bans the decimal numbers below `entry_count`.
fn build_number_list(entry_count: u32) -> Vec<u8> {
    let compute_key = |number: u32| compute_sha1_key(number.to_string().as_bytes());
    build_ban_list((0..entry_count).map(compute_key).collect())
}

fn is_banned(file: &ListFile, number: u32) -> Result<bool, FormatError> {
    Ok(file.look_up_keys(&mut LookupKeys::new(number.to_string().as_bytes()))?.is_banned)
}

fn verify_bytes(bytes: &[u8]) -> Result<(), FormatError> {
    ListFile::parse(bytes)?.verify_pages(&|_, _| ())
}

#[test]
fn filter_is_compact_with_no_false_negatives_and_few_false_positives() {
    let bytes = build_number_list(200_000);
    assert!(bytes.len() <= 480_000, "{}", bytes.len());
    let file = ListFile::parse(&bytes).unwrap();
    assert!((0..200_000).all(|number| is_banned(&file, number).unwrap()));
    let false_positive_count =
        (200_000..1_200_000).filter(|&number| is_banned(&file, number).unwrap()).count();
    assert!(false_positive_count <= 20, "{false_positive_count}");
}

#[test]
fn verification_detects_every_corrupt_byte_and_truncation() {
    let mut bytes = build_number_list(2000);
    for offset in 0..bytes.len() {
        assert!(ListFile::parse(&bytes[..offset]).is_err());
        bytes[offset] ^= 1 << (offset % 8);
        assert!(verify_bytes(&bytes).is_err(), "{offset}");
        bytes[offset] ^= 1 << (offset % 8);
    }
}

#[test]
fn verification_detects_swapped_pages() {
    let mut bytes = build_number_list(6000);
    bytes.as_chunks_mut::<PAGE_BYTES>().0.swap(2, 3);
    assert_eq!(verify_bytes(&bytes), Err(FormatError::CorruptPage(8192)));
    let file = ListFile::parse(&bytes).unwrap();
    assert!((0..6000).all(|number| is_banned(&file, number) != Ok(false)));
}

#[test]
fn parser_rejects_newer_version_and_inconsistent_word_list_header() {
    let verify_with_field = |offset, value| {
        let mut bytes = build_number_list(1);
        let header_page = bytes.first_chunk_mut().unwrap();
        page::write_u64(header_page, offset, value);
        page::write_checksum(header_page, 0);
        verify_bytes(&bytes)
    };
    assert_matches!(verify_with_field(8, 2), Err(FormatError::UnsupportedVersion(2)));
    assert_matches!(verify_with_field(16, 3), Err(FormatError::CorruptHeader));
    assert_matches!(verify_with_field(32, 3), Err(FormatError::CorruptHeader));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn lookup_finds_every_key_of_clustered_distribution(
        clusters in prop::collection::vec((any::<u64>(), 0..64u32, 1..3000u64), 0..5),
        dense_key_count in prop::sample::select(vec![1, 1759, 1760, 1761, 3520]),
    ) {
        let expand_cluster = |(start, shift, size): (u64, u32, u64)| {
            (0..size).map(move |index| start.saturating_add(index << shift))
        };
        let keys: Vec<u64> =
            clusters.into_iter().flat_map(expand_cluster).chain(0..dense_key_count).collect();
        let bytes = build_ban_list(keys.clone());
        prop_assert_eq!(verify_bytes(&bytes), Ok(()));
        let file = ListFile::parse(&bytes).unwrap();
        prop_assert!(keys.iter().all(|&key| page::contains_key(file.find_page(key).unwrap(), key)));
    }

    #[test]
    fn corruption_never_yields_wrong_result(
        page_index in 1..5usize,
        offset in prop_oneof![0..16usize, 0..PAGE_BYTES - 16],
        garbage in prop::collection::vec(any::<u8>(), 1..16),
    ) {
        let mut bytes = build_number_list(6000);
        bytes[page_index * PAGE_BYTES + offset..][..garbage.len()].copy_from_slice(&garbage);
        let file = ListFile::parse(&bytes).unwrap();
        prop_assert!((0..7000).all(|number| is_banned(&file, number) != Ok(number >= 6000)));
    }
}
