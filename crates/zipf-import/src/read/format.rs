//! The input formats, and their detection from the first lines of a list.

use super::line_reader::{Block, Line};
use super::{ReadError, ReadErrorKind, csv, parse, spectrum};
use std::fmt;

/// The length of an NTLM hash in a range file, the shortest supported hash.
const MIN_HASH_DIGITS: usize = 27;
/// The number of non-blank lines that detection examines.
const SAMPLE_SIZE: usize = 1000;
/// The width to which GNU `uniq -c` pads a count.
const UNIQ_COUNT_WIDTH: usize = 7;
/// Fewer leading numbers are often in descending order by chance.
const MIN_DESCENDING_LINES: usize = 4;
/// In lower case.
const DOCUMENT_PREFIXES: [&str; 6] =
    ["<!doctype html", "<html", "<?xml", "{\"", "[{\"", "version https://git-lfs"];

/// The lower-case variant names are the values of `--format` and of the JSON key `format`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, strum::EnumString, strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    Plain,
    Counted,
    Spectrum,
    Csv,
    Potfile,
    Sha1,
    Ntlm,
}

impl Format {
    pub(super) fn is_hash(self) -> bool {
        self.get_hash_length().is_some()
    }

    /// Returns the number of hexadecimal digits in a hash of this format.
    pub(super) fn get_hash_length(self) -> Option<usize> {
        match self {
            Self::Sha1 => Some(40),
            Self::Ntlm => Some(32),
            _ => None,
        }
    }

    pub(super) fn from_hash_length(digit_count: usize) -> Option<Self> {
        let mut formats = [Self::Sha1, Self::Ntlm].into_iter();
        formats.find(|format| format.get_hash_length() == Some(digit_count))
    }
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Plain => "plain",
            Self::Counted => "counted",
            Self::Spectrum => "spectrum",
            Self::Csv => "CSV",
            Self::Potfile => "potfile",
            Self::Sha1 => "SHA-1",
            Self::Ntlm => "NTLM",
        })
    }
}

/// Returns the format of the list that starts with `block`. Fails if two formats are plausible.
pub(super) fn detect_format(block: &Block) -> Result<Format, ReadError> {
    let lines = block.iter_lines().filter(|line| !line.text.trim_ascii().is_empty());
    let sample: Vec<Line> = lines.take(SAMPLE_SIZE).collect();
    let matches_majority = |predicate: fn(&[u8]) -> bool| {
        2 * sample.iter().filter(|line| predicate(line.text)).count() > sample.len()
    };
    let reason = if spectrum::find_header_line(block).is_some() {
        return Ok(Format::Spectrum);
    } else if sample.first().is_some_and(|line| is_document_start(line.text)) {
        "the input is HTML, XML, JSON or a Git LFS pointer, as a failed download leaves; pass \
         --format plain if it is a list"
    } else if sample.iter().any(|line| memchr::memchr_iter(b'\r', line.text).count() > 2) {
        "some lines end in LF and others in CR; convert them (`tr '\\r' '\\n'`), or pass --format"
    } else if let Some(line) = find_first_hash(&sample) {
        let digit_count = parse::count_hex_digits(line.text.trim_ascii());
        let error = ReadErrorKind::UnknownHashLength(digit_count);
        let format = Format::from_hash_length(digit_count);
        if format != Some(Format::Ntlm) || line.text.contains(&b':') {
            return format.ok_or_else(|| error.with_line(&block.source, line.number));
        }
        "32 hexadecimal digits may be NTLM, MD5 (which is unsupported) or passwords; pass \
         --format ntlm or --format plain"
    } else if matches_majority(has_hash_field) {
        "the lines have a hash among other fields; extract it (`cut -d: -f4` for pwdump), or pass \
         --format plain if each whole line is a password"
    } else if sample.len() > 2 && matches_majority(|text| text.ends_with(b" ")) {
        "most lines end in a space; remove the spaces, or pass --format if they are part of the \
         passwords"
    } else if matches_majority(has_padded_count) && sample.iter().any(|line| line.text[0] == b' ') {
        return Ok(Format::Counted);
    } else if matches_majority(|text| spectrum::split_row(text).is_some()) {
        "the lines are pairs of numbers; pass --format spectrum, counted or plain, or for CSV, \
         --column NUMBER and --count-column NUMBER"
    } else if matches_majority(has_count_and_password) {
        if has_descending_counts(&sample) {
            return Ok(Format::Counted);
        }
        "the lines start with a number; pass --format counted or --format plain, or remove the \
         numbers if they are ranks"
    } else if csv::has_csv_hint(&block.source.name, &sample)
        || b"\"".iter().chain(&csv::DELIMITERS).any(|&byte| has_uniform_fields(&sample, byte))
    {
        "the input resembles CSV; pass the password column's name or number as --column, or \
         --format plain if each whole line is a password"
    } else if has_uniform_fields(&sample, b':') {
        "the lines resemble NAME:PASSWORD or PASSWORD:COUNT; pass --format potfile to read what \
         follows the first colon, or --format plain if each whole line is a password"
    } else if sample.len() > 2 && matches_majority(has_number_or_padding) {
        "the lines have a rank, a count or padding beside the password; remove it, or pass \
         --format plain if each whole line is a password"
    } else {
        return Ok(Format::Plain);
    };
    Err(ReadErrorKind::AmbiguousFormat(reason).with_source(&block.source.name))
}

/// Returns the first line that starts with a hash, if at least half of the lines do. Plain lists
/// also contain a few hashes.
fn find_first_hash<'a>(sample: &'a [Line<'a>]) -> Option<&'a Line<'a>> {
    let mut hash_lines = sample.iter().filter(|line| {
        let text = line.text.trim_ascii().trim_prefix(b"\"");
        let (digits, remaining) = text.split_at(parse::count_hex_digits(text));
        digits.len() >= MIN_HASH_DIGITS
            && remaining.first().is_none_or(|byte| b":,;\t \"".contains(byte))
    });
    if 2 * hash_lines.clone().count() < sample.len() {
        return None;
    }
    hash_lines.next()
}

fn is_document_start(text: &[u8]) -> bool {
    let text = text.trim_ascii().to_ascii_lowercase();
    DOCUMENT_PREFIXES.iter().any(|prefix| text.starts_with(prefix.as_bytes()))
}

/// Returns whether `text` is like `1. password`, `password 1200` or a row of a padded table.
fn has_number_or_padding(text: &[u8]) -> bool {
    let is_number = |word: &[u8]| parse::parse_count(word).is_ok();
    match Vec::from_iter(text.trim_ascii().split(u8::is_ascii_whitespace))[..] {
        [[rank @ .., b'.' | b')' | b':'], _, ..] if is_number(rank) => true,
        [_, count] => is_number(count),
        ref words => words.iter().any(|word| word.is_empty()),
    }
}

/// Returns whether a colon-separated field other than the first is a hash.
fn has_hash_field(text: &[u8]) -> bool {
    let mut fields = text.split(|&byte| byte == b':').skip(1);
    fields.any(|field| field.len() >= MIN_HASH_DIGITS && field.iter().all(u8::is_ascii_hexdigit))
}

/// Requires the separator after the count, because a number alone is a common password.
fn has_padded_count(text: &[u8]) -> bool {
    let prefix = parse::split_count(text).and_then(|(_, password)| text.strip_suffix(password));
    matches!(prefix, Some([count @ .., b' ' | b'\t']) if count.len() >= UNIQ_COUNT_WIDTH)
}

fn has_descending_counts(sample: &[Line]) -> bool {
    let parse_line = |line: &Line| parse::parse_count(parse::split_count(line.text)?.0).ok();
    let counts: Vec<u64> = sample.iter().map(parse_line).collect::<Option<_>>().unwrap_or_default();
    counts.len() >= MIN_DESCENDING_LINES
        && counts.first() > counts.last()
        && counts.iter().rev().is_sorted()
}

fn has_count_and_password(text: &[u8]) -> bool {
    parse::split_count(text).is_some_and(|(_, password)| !password.is_empty())
}

/// Returns whether at least three lines, and three quarters of all, contain `delimiter` equally
/// often, which passwords are unlikely to do.
fn has_uniform_fields(sample: &[Line], delimiter: u8) -> bool {
    let count_delimiters = |line: &Line| memchr::memchr_iter(delimiter, line.text).count();
    let mut delimiter_counts: Vec<usize> = sample.iter().map(count_delimiters).collect();
    delimiter_counts.sort_unstable();
    let mut groups = delimiter_counts.chunk_by(PartialEq::eq);
    groups.any(|group| group[0] > 0 && group.len() > 2 && 4 * group.len() >= 3 * sample.len())
}
