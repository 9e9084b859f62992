//! Any input, with any options, yields an error or totals on which every way of reading it agrees.
#![no_main]

use strum::VariantNames;
use zipf_import::{Encoding, Format, ReadError, ReadOptions, Reader};

/// The password column and the count column.
const COLUMNS: [(Option<&str>, Option<&str>); 8] = [
    (None, None),
    (Some("password"), None),
    (Some("password"), Some("count")),
    (Some("password"), Some("2")),
    (Some("1"), None),
    (Some("1"), Some("2")),
    (Some("3"), Some("1")),
    (Some("2"), Some("count")),
];
const ENCODING_LABELS: [&str; 5] = ["utf-8", "windows-1252", "utf-16be", "gbk", "iso-2022-jp"];

/// The first byte of an input selects the format and the columns, and the second the encoding.
fn decode_options([option_bits, encoding_index]: [u8; 2]) -> ReadOptions {
    let format_name = Format::VARIANTS.get(usize::from(option_bits & 7));
    let (password_column, count_column) = COLUMNS[usize::from(option_bits >> 3 & 7)];
    let encoding_label = ENCODING_LABELS.get(usize::from(encoding_index & 15));
    ReadOptions {
        format: format_name.map(|name| name.parse().expect("a variant's name")),
        password_column: password_column.map(Into::into),
        count_column: count_column.map(Into::into),
        encoding: encoding_label.and_then(|label| Encoding::for_label(label.as_bytes())),
        allow_partial: option_bits & 64 != 0,
    }
}

fn count_users_sequentially(mut reader: Reader) -> Result<u128, ReadError> {
    let mut user_count = 0;
    while let Some(batch) = reader.read_batch()? {
        let entries = batch.iter().filter(|entry| !entry.value.is_empty());
        user_count += entries.map(|entry| u128::from(entry.count)).sum::<u128>();
    }
    Ok(user_count)
}

libfuzzer_sys::fuzz_target!(
    init: {
        // Waking another thread would take longer than reading an input.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread();
        pool.build_global().expect("no pool exists yet");
    },
    |input: &[u8]| {
        let Some((&option_bytes, list)) = input.split_first_chunk() else { return };
        let options = decode_options(option_bytes);
        let open_reader = || Reader::from_bytes(list, &options);
        let Ok(frequencies) = open_reader().and_then(Reader::count_frequencies) else { return };
        let user_count = u128::from(frequencies.summary.user_count);
        let row_totals = frequencies.rows.iter().map(|row| u128::from(row.0) * u128::from(row.1));
        assert_eq!(row_totals.sum::<u128>(), user_count);

        if let Ok(occurrences) = open_reader().and_then(Reader::find_first_occurrences) {
            let password_count: u64 = frequencies.rows.iter().map(|row| row.1).sum();
            assert_eq!(occurrences.iter().count() as u64, password_count);
            assert_eq!(occurrences.summary, frequencies.summary);
        }
        if let Ok(actual) = open_reader().and_then(count_users_sequentially) {
            assert_eq!(actual, user_count);
        }
    }
);
