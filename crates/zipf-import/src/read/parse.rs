//! Parses the lines of plain, counted, potfile and hash lists.

use super::line_reader::{Block, Line};
use super::{Entry, Format, ReadError, ReadErrorKind};

/// The size of a SHA-1 digest, the longest supported one.
const MAX_DIGEST_BYTES: usize = 20;

/// Calls `visit_entry` for every line of `block`, and fails at the first invalid one. In a range
/// file, `hash_prefix` is the digits from its name, which precede each line's.
#[inline]
pub(super) fn parse_block(
    block: &Block,
    format: Format,
    hash_prefix: &[u8],
    visit_entry: &mut impl FnMut(Entry),
) -> Result<(), ReadError> {
    let (mut decoded, mut digest) = (Vec::new(), [0; MAX_DIGEST_BYTES]);
    for line in block.iter_lines() {
        let result = match format {
            Format::Plain => Ok((line.text, 1)),
            _ if line.text.trim_ascii().is_empty() => Ok((&[][..], 0)),
            Format::Counted => split_count(line.text)
                .ok_or(ReadErrorKind::InvalidCountedLine)
                .and_then(|(digits, password)| Ok((password, parse_count(digits)?))),
            Format::Potfile => memchr::memchr(b':', line.text)
                .map(|offset| (&line.text[offset + 1..], 1))
                .ok_or(ReadErrorKind::InvalidPotfileLine),
            _ => parse_hash_line(&line, format, hash_prefix, &mut digest),
        };
        let (value, count) = result.map_err(|kind| kind.with_line(&block.source, line.number))?;
        let value = if format.is_hash() { value } else { decode_hex_escape(value, &mut decoded) };
        visit_entry(Entry { value, count, line_number: line.number });
    }
    Ok(())
}

/// Decodes hashcat's `$HEX[..]` into `decoded`. Returns any other `text` unchanged, including a
/// malformed escape.
#[inline]
pub(super) fn decode_hex_escape<'a>(text: &'a [u8], decoded: &'a mut Vec<u8>) -> &'a [u8] {
    // `const_hex::decode` alone would accept a `0x` prefix.
    if let Some(digits) = text.strip_circumfix(b"$HEX[", b"]")
        && digits.iter().all(u8::is_ascii_hexdigit)
        && let Ok(bytes) = const_hex::decode(digits)
    {
        *decoded = bytes;
        return decoded;
    }
    text
}

/// Returns the digits of a leading count, and the text after the one space or tab that follows.
pub(super) fn split_count(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let text = text.trim_ascii_start();
    match text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count()) {
        ([], _) => None,
        (digits, [b' ' | b'\t', password @ ..] | password @ []) => Some((digits, password)),
        _ => None,
    }
}

/// Parses an unsigned decimal integer of at most 64 bits.
#[inline]
pub(super) fn parse_count(digits: &[u8]) -> Result<u64, ReadErrorKind> {
    if digits.is_empty() || !digits.iter().all(u8::is_ascii_digit) {
        return Err(ReadErrorKind::InvalidCount);
    }
    let append_digit =
        |count: u64, digit: &u8| count.checked_mul(10)?.checked_add(u64::from(digit - b'0'));
    digits.iter().try_fold(0, append_digit).ok_or(ReadErrorKind::CountOverflow)
}

/// Returns the number of hexadecimal digits at the start of `text`.
pub(super) fn count_hex_digits(text: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_hexdigit()).count()
}

/// Returns the digest, decoded into `digest`, and the count, which is 1 if the line has none.
#[inline]
fn parse_hash_line<'a>(
    line: &Line,
    format: Format,
    prefix: &[u8],
    digest: &'a mut [u8; MAX_DIGEST_BYTES],
) -> Result<(&'a [u8], u64), ReadErrorKind> {
    let text = line.text.trim_ascii();
    let hash_length = format.get_hash_length().unwrap_or_default();
    let build_error = || diagnose_hash_error(line, format, prefix.len());
    let (digits, remaining) =
        text.split_at_checked(hash_length - prefix.len()).ok_or_else(build_error)?;
    let mut joined_digits = [0; 2 * MAX_DIGEST_BYTES];
    let digits = if prefix.is_empty() {
        digits
    } else {
        joined_digits[..prefix.len()].copy_from_slice(prefix);
        joined_digits[prefix.len()..hash_length].copy_from_slice(digits);
        &joined_digits[..hash_length]
    };
    let digest = &mut digest[..hash_length / 2];
    const_hex::decode_to_slice(digits, digest).map_err(|_| build_error())?;
    match remaining {
        [] => Ok((digest, 1)),
        [b':'] if !line.is_terminated => Err(ReadErrorKind::TruncatedLine),
        [b':', count @ ..] => match parse_count(count.trim_ascii()) {
            Err(ReadErrorKind::InvalidCount) => Err(ReadErrorKind::InvalidHashCount),
            count => Ok((digest, count?)),
        },
        _ => Err(build_error()),
    }
}

#[cold]
fn diagnose_hash_error(line: &Line, expected: Format, prefix_length: usize) -> ReadErrorKind {
    let text = line.text.trim_ascii();
    let digit_count = count_hex_digits(text);
    let hash_length = prefix_length + digit_count;
    let expected_length = expected.get_hash_length().unwrap_or_default();
    if hash_length < expected_length && digit_count == text.len() && !line.is_terminated {
        return ReadErrorKind::TruncatedLine;
    }
    let actual = match hash_length {
        _ if hash_length == expected_length => return ReadErrorKind::InvalidHash(expected),
        32 => "an NTLM or MD5",
        40 => "a SHA-1",
        64 => "a SHA-256",
        _ => return ReadErrorKind::InvalidHash(expected),
    };
    ReadErrorKind::HashTypeMismatch { expected, actual }
}
