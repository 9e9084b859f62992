use super::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sha1::{Digest, Sha1};
use std::assert_matches;
use std::io::Write;
use strum::VariantNames;

type SortedCounts = Vec<(Vec<u8>, u64)>;

fn with_format(format: Format) -> ReadOptions {
    ReadOptions { format: Some(format), ..ReadOptions::default() }
}

fn with_column(name: &str) -> ReadOptions {
    ReadOptions { password_column: Some(name.into()), ..ReadOptions::default() }
}

fn with_columns(password_column: &str, count_column: &str) -> ReadOptions {
    ReadOptions { count_column: Some(count_column.into()), ..with_column(password_column) }
}

fn with_encoding(label: &str) -> ReadOptions {
    ReadOptions { encoding: crate::Encoding::for_label(label.as_bytes()), ..with_detection() }
}

fn read_summary(list: impl AsRef<[u8]>, options: &ReadOptions) -> Summary {
    Reader::from_bytes(list.as_ref(), options).unwrap().count_frequencies().unwrap().summary
}

fn count_list(list: impl AsRef<[u8]>, options: &ReadOptions) -> SortedCounts {
    let counts = Reader::from_bytes(list.as_ref(), options).unwrap().count_passwords().unwrap();
    let mut entries: SortedCounts =
        counts.iter().map(|(value, count)| (value.into(), count)).collect();
    entries.sort();
    entries
}

fn to_sorted_counts(entries: &[(&str, u64)]) -> SortedCounts {
    entries.iter().map(|&(value, count)| (value.into(), count)).collect()
}

#[track_caller]
fn assert_read_fails(list: impl AsRef<[u8]>, options: &ReadOptions, expected_message: &str) {
    let result = Reader::from_bytes(list.as_ref(), options).and_then(Reader::count_frequencies);
    let message = result.expect_err(expected_message).to_string();
    assert!(message.contains(expected_message), "expected {expected_message:?} in {message:?}");
    assert!(!message.contains("secret"), "{message}");
}

fn with_detection() -> ReadOptions {
    ReadOptions::default()
}

/// Returns sorted lines of `HASH:COUNT`, with counts from 1 to 3.
fn generate_hash_lines(hash_count: u64) -> Vec<String> {
    let compute_hash = |index: u64| const_hex::encode_upper(Sha1::digest(index.to_string()));
    let mut lines: Vec<_> = (0..hash_count)
        .map(|index| format!("{}:{}\r\n", compute_hash(index), 1 + index % 3))
        .collect();
    lines.sort();
    lines
}

fn compress_text(text: &[u8]) -> [(&'static str, Vec<u8>); 4] {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    let mut zstd = zstd::Encoder::new(Vec::new(), 1).unwrap();
    zstd.include_checksum(true).unwrap();
    for encoder in [&mut gzip as &mut dyn Write, &mut bzip2, &mut zstd] {
        encoder.write_all(text).unwrap();
    }
    [
        ("gzip", gzip.finish().unwrap()),
        ("bzip2", bzip2.finish().unwrap()),
        ("zstd", zstd.finish().unwrap()),
        ("xz", liblzma::encode_all(text, 1).unwrap()),
    ]
}

#[test]
fn equivalent_encodings_and_formats_yield_same_counts() {
    let utf16 = "\u{feff} a\r\n#é\r\n a\r\n".encode_utf16();
    for (list, options) in [
        (" a\n#é\n a".into(), with_detection()),
        (" a\r#é\r a\r".into(), with_detection()),
        (" a\r#é\r a\n".into(), with_detection()),
        (" a\r#é\r\n a\r\n".into(), with_detection()),
        (" a\r\r\n#é\r\r\n a".into(), with_detection()),
        (b" a\n#\xe9\n a".into(), with_encoding("windows-1252")),
        ("\u{feff} a\n#é\n a".into(), with_encoding("windows-1252")),
        (utf16.clone().skip(1).flat_map(u16::to_le_bytes).collect(), with_encoding("utf-16le")),
        ("0a: a\n\n$NT$0b:$HEX[23c3a9]\n0c: a\n".into(), with_format(Format::Potfile)),
        ("\nx,y; a\nz;#é\nw; a\n".into(), with_column("2")),
        ("2\t a\n1\t#é\n".into(), with_columns("2", "1")),
        ("pw,1\n a,2\n#é,1\n".into(), with_columns("pw", "1")),
        ("\u{feff} a\r\n\r\n$HEX[23c3A9]\r\n\u{feff} a\r\n".into(), with_detection()),
        ("      2  a\n      9 \n      1 #é\n\n".into(), with_detection()),
        ("1  a\n1\t#é\n1  a\n0 never\n".into(), with_format(Format::Counted)),
        (utf16.clone().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), with_detection()),
        (utf16.flat_map(u16::to_be_bytes).collect(), with_detection()),
        ("user,pw\nx, a\n\"y,\nz\",\"#é\"\n,\n\nw,\" a\"".into(), with_column("pw")),
        ("\u{feff}pw\r\n\r\n\"PW\";n\r\n a;1,5\r\n#é;2\r\n a;3\r\n".into(), with_column("pw")),
        ("pw\n a\n#é\n a\n".into(), with_column("pw")),
        (
            "n\tpw\n2\t a\n1\t#é\n".into(),
            ReadOptions { count_column: Some("n".into()), ..with_column("pw") },
        ),
    ] {
        let list_text = String::from_utf8_lossy(&list);
        assert_eq!(
            count_list(&list, &options),
            to_sorted_counts(&[(" a", 2), ("#é", 1)]),
            "{list_text:?}"
        );
    }
}

#[test]
fn unusual_passwords_are_read_verbatim() {
    let long_password = "x".repeat(MAX_LINE_BYTES);
    let list =
        [b"BZh9 is no archive\n$HEX[6]\n$HEX[0x61]\n\xe9\xff\n", long_password.as_bytes()].concat();
    let mut expected =
        to_sorted_counts(&[("$HEX[0x61]", 1), ("$HEX[6]", 1), ("BZh9 is no archive", 1)]);
    expected.extend([(long_password.into(), 1), (b"\xe9\xff".into(), 1)]);
    assert!(count_list(list, &with_detection()) == expected);
}

#[test]
fn empty_passwords_are_skipped_and_counted() {
    for (list, user_count, empty_count) in
        [("a\n\n$HEX[]\n", 1, 2), ("      7 \n      2 a\n      1", 2, 8)]
    {
        let summary = Reader::from_bytes(list.as_bytes(), &with_detection())
            .unwrap()
            .count_passwords()
            .unwrap()
            .summary;
        assert_eq!((summary.user_count, summary.empty_count), (user_count, empty_count));
    }
}

#[test]
fn batches_return_every_line_in_order() {
    let lines: Vec<String> = (0..200_000).map(|index| "pw".repeat(index % 4)).collect();
    let mut reader = Reader::from_bytes(lines.join("\r\n").as_bytes(), &with_detection()).unwrap();
    let mut expected = (1..).zip(&lines);
    while let Some(batch) = reader.read_batch().unwrap() {
        for (entry, (number, line)) in batch.iter().zip(&mut expected) {
            assert_eq!((entry.line_number, entry.value), (number, line.as_bytes()));
        }
    }
    assert_eq!(expected.next(), None);
}

#[test]
fn spectrum_variants_yield_same_rows() {
    for (list, options) in [
        ("frequency\tpasswords\n5\t1\n1\t7\n", with_detection()),
        (
            "A title\r\n\r\n\"Frequency\";\"Passwords\"\r\n1;3\r\n;\r\n5;1\r\n1;4\r\n2;0",
            with_detection(),
        ),
        ("# no header\n5 1\n1 7\n", with_format(Format::Spectrum)),
    ] {
        let result =
            Reader::from_bytes(list.as_bytes(), &options).unwrap().count_frequencies().unwrap();
        assert_eq!((result.rows, result.summary.user_count), (vec![(5, 1), (1, 7)], 12));
    }
}

#[test]
fn ambiguous_list_requires_explicit_format() {
    for list in [
        "5\t1\n1\t7\n",
        "secret \nb \nc \n",
        "12 secret\n101 dalmatians\n",
        "9 secret\n7 b\n8 c\n1 d\n",
        "2027 secret\n2027 b\n2027 c\n2027 d\n",
        "user,password\nann,secret\n",
        "ann;secret\nbob;b\ncy;c\n",
        "ann:secret\nbob:b\ncy:c\n",
        "8846F7EAEE8FB117AD06BDD830B7586C\n",
        "<!DOCTYPE html>\n<title>404</title>\n",
        "<?xml version=\"1.0\"?>\n<Error/>\n",
        "{\"message\": \"Not Found\"}\n",
        "version https://git-lfs.github.com/spec/v1\n",
        "Password\n--------\nsecret  \nb       \nc       \n",
        "1. secret\n2. b\n3. c\n",
        "1) secret\n2) b\n3) c\n",
        "secret 1200\nb 35\nc 1\n",
        "Name    Owner\n----    -----\nsecret  ann\n",
        "\"secret\"\n\"b\"\n\"c\"\n",
        "a\nsecret\rb\rc\rd\n",
    ] {
        assert_read_fails(list, &with_detection(), "ambiguous");
        assert_eq!(count_list(list, &with_format(Format::Plain)).len(), list.lines().count());
    }
}

#[test]
fn numeric_passwords_are_not_detected_as_counts() {
    for list in [
        " 19990101\n19990102\n19990103\n",
        "   777\n#\n11111111\n111111111\n7654321\n",
        " 123456\n 654321\n",
    ] {
        let summary = read_summary(list, &with_detection());
        assert_eq!(
            (summary.format, summary.user_count),
            (Format::Plain, list.lines().count() as u64)
        );
    }
}

#[test]
fn descending_counts_are_detected_without_padding() {
    for list in ["40 a\n30 b\n30 7\n1 c d\n", "  40 a\n  30 b\n  30 c\n   9\n   1 d\n"] {
        let summary = read_summary(list, &with_detection());
        assert_eq!((summary.format, summary.user_count), (Format::Counted, 101));
    }
}

#[test]
fn error_in_guessed_format_names_option() {
    // The invalid line is in the first block, and then in a later one.
    for line_count in [2, 100_000] {
        let list = "      1 a\n".repeat(line_count) + "secret\n";
        assert_read_fails(&list, &with_detection(), "guessed as counted; set it with --format");
        let reader = Reader::from_bytes(list.as_bytes(), &with_format(Format::Counted)).unwrap();
        assert!(!reader.count_frequencies().unwrap_err().to_string().contains("guessed"));
    }
}

#[test]
fn carriage_return_within_later_line_is_data() {
    assert_eq!(
        count_list("a\nb\rc\n", &with_detection()),
        to_sorted_counts(&[("a", 1), ("b\rc", 1)])
    );
}

#[test]
fn potfile_password_follows_first_colon() {
    let options = with_format(Format::Potfile);
    assert_eq!(count_list("0a:b:c\n", &options), to_sorted_counts(&[("b:c", 1)]));
    assert_read_fails("0a:b\nsecret\n", &options, "line 2: expected HASH:PASSWORD");
}

#[test]
fn csv_counts_may_have_spreadsheet_formatting() {
    let options = with_columns("1", "2");
    for count in ["7000", "7000.0", "7000,00", "7,000", "7,000.00", "7 000", "7\u{a0}000", "7'000"]
    {
        assert_eq!(read_summary(format!("a;{count}\n"), &options).user_count, 7000, "{count}");
    }
    for count in ["7.000", "7.5", "7,5", "70,00,000", ",700", ".0", "-7", "7e3", ""] {
        assert_read_fails(format!("secret;{count}\n"), &options, "line 1: the count is not");
    }
    assert_read_fails("secret;1\n", &with_columns("1", "3"), "the number \"3\"");
}

#[test]
fn total_row_requires_label_and_sum() {
    for (last_row, user_count, total_row_line) in [
        ("TOTAL,9", 9, Some(4)),
        ("Grand total:,9\n,\n", 9, Some(4)),
        (",9", 9, Some(4)),
        ("total,2", 11, None),
        ("summer,9", 18, None),
    ] {
        let summary = read_summary(format!("pw,n\na,5\nb,4\n{last_row}"), &with_columns("pw", "n"));
        assert_eq!(
            (summary.user_count, summary.notices.total_row_line),
            (user_count, total_row_line)
        );
    }
}

#[test]
fn total_row_with_any_label_and_position_is_refused() {
    // The larger list has several blocks.
    for row_count in [5, 100_000] {
        let rows = String::from_iter((0..row_count).map(|index| format!("30 secret{index}\n")));
        let (options, total) = (with_format(Format::Counted), 30 * row_count);
        for (list, line_number) in
            [(format!("{total} Summe\n{rows}"), 1), (format!("{rows}{total}\n"), row_count + 1)]
        {
            let expected = format!("the count on line {line_number} is the sum of all the others");
            assert_read_fails(&list, &options, &expected);
            let mut reader = Reader::from_bytes(list.as_bytes(), &options).unwrap();
            let error =
                std::iter::from_fn(|| reader.read_batch().transpose()).find_map(Result::err);
            assert!(error.unwrap().to_string().contains(&expected));
        }
        let summary = read_summary(format!("{} top\n{rows}", total + 1), &options);
        assert_eq!(summary.user_count, 2 * total + 1);
    }
}

#[test]
fn passphrases_are_detected_as_plain() {
    let list = "velvet anchor tundra lamp\nharbour quilt maple 71\ngravel mango 41\nb c 5\n";
    assert_eq!(read_summary(list, &with_detection()).format, Format::Plain);
}

#[test]
fn lines_with_invalid_utf8_are_counted() {
    let list = b"\xe9\xe9a\xe9\nvalid \xc3\xa9\n\xff\n".repeat(50_000);
    for (options, expected) in [
        (with_detection(), 100_000),
        (with_encoding("utf-8"), 100_000),
        (with_encoding("latin1"), 0),
    ] {
        assert_eq!(read_summary(&list, &options).notices.non_utf8_line_count, expected);
    }
}

#[test]
fn zstd_archive_with_long_window_is_read() {
    for window_log in [28, 31] {
        let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
        encoder.window_log(window_log).unwrap();
        encoder.write_all(b"a\nb\n").unwrap();
        let archive = encoder.finish().unwrap();
        assert!(zstd::decode_all(&archive[..]).is_err());
        assert_eq!(read_summary(archive, &with_detection()).user_count, 2);
    }
}

#[test]
fn passwords_with_delimiters_are_not_detected_as_csv() {
    assert_eq!(count_list("a,:b\n,,c;::\n;;,:,:,:\n|;;;,:\n", &with_detection()).len(), 4);
}

#[test]
fn invalid_input_reports_cause_and_line_number() {
    let (sha1, ntlm) = (format!("{}:1\n", "A".repeat(40)), format!("{}:1\n", "B".repeat(32)));
    let max_count = u64::MAX;
    for (list, expected_message) in [
        ("secret\nb\0c\n".into(), "line 2: NUL byte"),
        (format!("a\n{}", "secret".repeat(200_000)), "line 2: the line is too long"),
        ("frequency,passwords\n#N/A,1\n".into(), "line 2: expected two integers"),
        ("      2 a\n      1 b\nsecret\n".into(), "line 3: expected a count"),
        (format!("      2 a\n{max_count}0 secret\n"), "line 2: the counts overflow"),
        (format!("      2 a\n{max_count} secret\n      1 b\n"), "line 2: the counts overflow"),
        (format!("{max_count} a\n      1 a\n"), "line 2: the counts overflow"),
        (format!("frequency,passwords\n{max_count},2\n"), "line 2: the counts overflow"),
        ("frequency,passwords\n3,1\n0,2\n".into(), "line 3: expected two integers"),
        ("frequency,passwords\n3,-1\n".into(), "line 2: expected two integers"),
        (format!("{sha1}{ntlm}"), "line 2: wrong or mixed hash type: an NTLM or MD5 hash"),
        (format!("{ntlm}{ntlm}{sha1}"), "line 3: wrong or mixed hash type: a SHA-1 hash"),
        (format!("{}:1\n", "C".repeat(64)), "line 1: wrong hash type: 64"),
        (format!("{sha1}{}", &sha1[..32]), "line 2: the last line is incomplete"),
        (format!("{sha1}{}", &sha1[..41]), "line 2: the last line is incomplete"),
        (
            format!("{sha1}{}secret\n", &sha1[..41]),
            "line 2: expected HASH:COUNT; for HASH:PASSWORD lines, pass --format potfile",
        ),
        (format!("ann:1104:{0}:{0}:::\n", &ntlm[..32]), "a hash among other fields"),
        (format!("{sha1}secret\n"), "line 2: expected a SHA-1 hash"),
    ] {
        assert_read_fails(list, &with_detection(), expected_message);
    }
    assert_read_fails(sha1, &with_format(Format::Ntlm), "line 1: wrong or mixed hash type");
}

#[test]
fn invalid_csv_reports_cause_and_line_number() {
    for (list, expected_message) in [
        ("user,secret\n", "no column has the name or the number \"pw\""),
        ("user, pw\nann, secret\n", "line 1: the format is ambiguous"),
        ("pw,pw\n", "line 1: more than one column"),
        ("user,pw\na,b\nc,secret,d\n", "line 3: 3 fields where the first row has 2"),
        ("pw,note\na,b\nsecret,\"c\nd,e\n", "line 3: unterminated quote"),
        ("user,pw\na,\"secret\nc,d\"\n", "line 2: unterminated quote"),
        (&format!("user,pw\na,\"{}", "secret\n".repeat(300_000)), "line 2: unterminated quote"),
    ] {
        assert_read_fails(list, &with_column("pw"), expected_message);
    }
    assert_read_fails("a,b\n", &with_format(Format::Csv), "--column");
}

#[test]
fn csv_rows_keep_line_numbers_across_blocks() {
    let list = "note,pw\n".to_owned() + &"\"a\nb\nc\nd\",secret\n\n".repeat(60_000);
    let mut reader = Reader::from_bytes(list.as_bytes(), &with_column("pw")).unwrap();
    let mut expected = (0..60_000)
        .flat_map(|index| [(5 * index + 2, &b"secret"[..], 1), (5 * index + 6, &b""[..], 0)]);
    while let Some(batch) = reader.read_batch().unwrap() {
        for entry in batch.iter() {
            assert_eq!(Some((entry.line_number, entry.value, entry.count)), expected.next());
        }
    }
    assert_eq!(expected.next(), None);
}

#[test]
fn parallel_scan_reports_first_invalid_line() {
    let list = "      1 a\n".repeat(100_000) + &"secret\n".repeat(200_000);
    assert_read_fails(list, &with_detection(), "line 100001:");
}

#[test]
fn infinite_line_is_rejected() {
    let error =
        Reader::from_stream("input", Box::new(io::repeat(b'a')), &with_detection()).err().unwrap();
    assert_matches!(error.kind, ReadErrorKind::LineTooLong);
}

#[test]
fn concatenated_archive_members_are_all_read() {
    for ((_, first), (_, second)) in
        compress_text(b"a\nb").into_iter().zip(compress_text(b"c\na\n"))
    {
        assert_eq!(
            count_list([first, second].concat(), &with_detection()),
            to_sorted_counts(&[("a", 2), ("bc", 1)])
        );
    }
}

#[test]
fn truncated_or_corrupt_archive_is_reported() {
    for (kind, mut archive) in compress_text(generate_hash_lines(10_000).concat().as_bytes()) {
        let middle = archive.len() / 2;
        for end in [12, middle, archive.len() - 1] {
            assert_read_fails(
                &archive[..end],
                &with_detection(),
                &format!("the {kind} archive is truncated"),
            );
        }
        archive[middle] ^= 0x55;
        assert_read_fails(archive, &with_detection(), &format!("the {kind} archive is"));
    }
}

#[test]
fn truncated_sorted_hashes_require_allow_partial() {
    let lines = generate_hash_lines(20_000);
    assert_eq!(count_list(lines.concat(), &with_detection()).len(), 20_000);
    let truncated_list = lines[..19_900].concat();
    assert_read_fails(
        &truncated_list,
        &with_detection(),
        "line 19900: the sorted hashes end at 99.",
    );
    assert_eq!(
        count_list(&truncated_list, &ReadOptions { allow_partial: true, ..with_detection() }).len(),
        19_900
    );
}

#[test]
fn duplicate_hashes_after_sorted_start_are_summed() {
    let (once, file) =
        (generate_hash_lines(9000).concat(), tempfile::NamedTempFile::new().unwrap());
    for (list, copy_count) in [(once.clone(), 1), (once.repeat(2), 2)] {
        std::fs::write(&file, list).unwrap();
        let reader = Reader::open(file.path(), &with_detection(), Arc::new(|_, _| ())).unwrap();
        assert_eq!(
            reader.count_frequencies().unwrap().rows,
            [3, 2, 1].map(|count| (count * copy_count, 3000))
        );
    }
    assert_read_fails(once.repeat(2), &with_detection(), "requires a file");
}

#[test]
fn first_occurrences_survive_compaction() {
    let list = "often\nas often\n".repeat(400_000) + "once";
    let reader = Reader::from_bytes(list.as_bytes(), &with_detection()).unwrap();
    let occurrences = reader.find_first_occurrences().unwrap();
    let mut actual = Vec::from_iter(
        occurrences.iter().map(|entry| (entry.line_number, entry.value, entry.count)),
    );
    actual.sort();
    assert_eq!(
        actual,
        [(1, &b"often"[..], 400_000), (2, b"as often", 400_000), (800_001, b"once", 1)]
    );
}

#[test]
fn compaction_preserves_counts() {
    let list = "often\nas often\n".repeat(400_000) + "once";
    let expected = to_sorted_counts(&[("as often", 400_000), ("often", 400_000), ("once", 1)]);
    assert_eq!(count_list(list, &with_detection()), expected);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn counts_match_reference_implementation(
        lines in prop::collection::vec(("[ab #:é]{1,3}|x{250,260}", 1..1000u64), 1..200),
    ) {
        let mut expected = BTreeMap::<Vec<u8>, u64>::new();
        for (password, count) in &lines {
            *expected.entry(password.clone().into()).or_default() += count;
        }
        let list: String =
            lines.iter().map(|(password, count)| format!("{count:7} {password}\n")).collect();
        prop_assert_eq!(count_list(list, &with_detection()), Vec::from_iter(expected));
    }

    #[test]
    fn arbitrary_text_yields_error_or_consistent_totals(
        list in r#"(pw|[0-9]{1,21}|[A-F0-9]{32}|[A-F0-9]{40}|\$HEX\[|[\]" :,;\t\r\n\n]){0,30}"#,
    ) {
        let formats = Format::VARIANTS.iter().map(|name| with_format(name.parse().unwrap()));
        for options in formats.chain([with_detection(), with_column("pw")]) {
            let reader = Reader::from_bytes(list.as_bytes(), &options);
            if let Ok(result) = reader.and_then(Reader::count_frequencies) {
                let user_count: u64 = result.rows.iter().map(|row| row.0 * row.1).sum();
                prop_assert_eq!(user_count, result.summary.user_count);
            }
        }
    }
}
