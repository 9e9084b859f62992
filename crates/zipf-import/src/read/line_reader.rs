//! Decompresses and decodes an input, and splits it into blocks of complete lines.

use super::error::Source;
use super::{MAX_LINE_BYTES, ReadError, ReadErrorKind};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr, memchr_iter, memchr2, memrchr};
use std::io::{self, Cursor, Read};

/// Small enough to stay in the L2 cache between being read and being parsed.
const BLOCK_BYTES: usize = 1 << 18;
/// The length of the longest signature, that of bzip2 with its first block.
const SIGNATURE_BYTES: u64 = 10;
/// The largest window that `zstd --long` writes, 2 GiB, which bounds the decoder's memory.
const MAX_ZSTD_WINDOW_LOG: u32 = if usize::BITS < 64 { 30 } else { 31 };
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub(super) type Input = Box<dyn Read + Send>;

/// Complete lines without NUL bytes. Only the last line of an input may lack its newline.
pub(super) struct Block {
    pub source: Source,
    pub first_line_number: u64,
    pub text: Vec<u8>,
}

pub(super) struct Line<'a> {
    pub number: u64,
    /// Excludes the line terminator, and a byte order mark, which concatenated files have within.
    pub text: &'a [u8],
    /// Whether a newline follows.
    pub is_terminated: bool,
}

impl Block {
    #[inline]
    pub fn iter_lines(&self) -> impl Iterator<Item = Line<'_>> {
        let (mut newline_offsets, mut start) = (memchr_iter(b'\n', &self.text), 0);
        let length = self.text.len();
        (self.first_line_number..).map_while(move |number| {
            let end = newline_offsets.next().or((start < length).then_some(length))?;
            let mut text = &self.text[start..end];
            start = end + 1;
            while let [remaining @ .., b'\r'] = text {
                text = remaining;
            }
            let text = text.trim_prefix(BYTE_ORDER_MARK);
            Some(Line { number, text, is_terminated: end < length })
        })
    }
}

/// Reads one input, decompressed and, if it has a byte order mark or an encoding, converted to UTF-8.
pub(super) struct LineReader {
    pub source: Source,
    pub non_utf8_line_count: u64,
    pub is_at_end: bool,
    input: Input,
    /// The start of the line that follows the last block.
    partial_line: Vec<u8>,
    next_line_number: u64,
    /// Whether CR alone ends a line. The first line's terminator determines it.
    has_cr_terminators: Option<bool>,
}

impl LineReader {
    pub fn new(
        source_name: &str,
        input: Input,
        encoding: Option<&'static Encoding>,
    ) -> Result<Self, ReadError> {
        let (compression, input) = open_decoder(input)
            .map_err(|cause| ReadErrorKind::Io(cause).with_source(source_name))?;
        // UTF-8 is passed through, because decoding it would replace invalid bytes.
        let encoding = encoding.filter(|&encoding| encoding != UTF_8);
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(encoding).bom_override(true).utf8_passthru(encoding.is_none());
        Ok(Self {
            source: Source { name: source_name.into(), compression, guessed_format: None },
            input: Box::new(decoder.build(input)),
            non_utf8_line_count: 0,
            partial_line: Vec::new(),
            next_line_number: 1,
            is_at_end: false,
            has_cr_terminators: None,
        })
    }

    /// Returns the next block, or `None` at the end. Fails on an I/O or decompression error, a NUL
    /// byte, or a line longer than [`MAX_LINE_BYTES`].
    pub fn read_block(&mut self) -> Result<Option<Block>, ReadError> {
        // Another read from a terminal would wait for a second end of input.
        if self.is_at_end {
            return Ok(None);
        }
        let mut text = Vec::with_capacity(self.partial_line.len() + BLOCK_BYTES);
        text.append(&mut self.partial_line);
        let block_length = loop {
            let start = text.len();
            let result = self.input.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut text);
            let byte_count =
                result.map_err(|cause| self.build_error(self.classify_io_error(cause), &text))?;
            let terminator = &text[memchr2(b'\r', b'\n', &text).unwrap_or(0)..];
            let is_cr = terminator.starts_with(b"\r")
                && terminator.iter().find(|&&byte| byte != b'\r') != Some(&b'\n');
            if *self.has_cr_terminators.get_or_insert(is_cr) {
                for index in start..text.len() {
                    if text[index] == b'\r' && text.get(index + 1) != Some(&b'\n') {
                        text[index] = b'\n';
                    }
                }
            }
            if let Some(offset) = memchr(0, &text[start..]) {
                return Err(self.build_error(ReadErrorKind::NulByte, &text[..start + offset]));
            }
            // Only the first line can be longer than one read.
            if memchr(b'\n', &text).unwrap_or(text.len()) > MAX_LINE_BYTES {
                return Err(self.build_error(ReadErrorKind::LineTooLong, &[]));
            }
            self.is_at_end = byte_count < BLOCK_BYTES;
            if self.is_at_end {
                break text.len();
            }
            if let Some(offset) = memrchr(b'\n', &text[start..]) {
                break start + offset + 1;
            }
        };
        self.partial_line.extend(text.drain(block_length..));
        let first_line_number = self.next_line_number;
        self.next_line_number += count_newlines(&text);
        let mut remaining = &text[..];
        while let Err(error) = str::from_utf8(remaining) {
            self.non_utf8_line_count += 1;
            remaining = &remaining[error.valid_up_to()..];
            remaining = &remaining[memchr(b'\n', remaining).unwrap_or(remaining.len())..];
        }
        let block = Block { source: self.source.clone(), first_line_number, text };
        Ok((block_length > 0).then_some(block))
    }

    /// An error without an OS error code comes from the decompressor.
    fn classify_io_error(&self, error: io::Error) -> ReadErrorKind {
        match (self.source.compression.filter(|_| error.raw_os_error().is_none()), error.kind()) {
            (None, _) | (_, io::ErrorKind::OutOfMemory) => ReadErrorKind::Io(error),
            (Some(name), io::ErrorKind::UnexpectedEof) => ReadErrorKind::TruncatedArchive(name),
            (Some(name), _) => ReadErrorKind::CorruptArchive(name, error),
        }
    }

    /// `preceding_text` is the part of the current block before the error.
    fn build_error(&self, kind: ReadErrorKind, preceding_text: &[u8]) -> ReadError {
        kind.with_line(&self.source, self.next_line_number + count_newlines(preceding_text))
    }
}

pub(super) fn count_newlines(text: &[u8]) -> u64 {
    memchr_iter(b'\n', text).count() as u64
}

/// Returns the compression format and the decompressed input, including every concatenated member.
/// Detection is by signature, since standard input has no file name.
fn open_decoder(mut input: Input) -> io::Result<(Option<&'static str>, Input)> {
    let mut signature = Vec::new();
    input.by_ref().take(SIGNATURE_BYTES).read_to_end(&mut signature)?;
    let input = Cursor::new(signature.clone()).chain(input);
    Ok(match signature[..] {
        [0x1f, 0x8b, ..] => (Some("gzip"), Box::new(flate2::read::MultiGzDecoder::new(input))),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            let mut decoder = zstd::Decoder::new(input)?;
            decoder.window_log_max(MAX_ZSTD_WINDOW_LOG)?;
            (Some("zstd"), Box::new(decoder))
        }
        [0xfd, b'7', b'z', b'X', b'Z', ..] => {
            (Some("xz"), Box::new(liblzma::read::XzDecoder::new_multi_decoder(input)))
        }
        // A password can start with `BZh`, so require the magic of a block or of the stream's end.
        [b'B', b'Z', b'h', _, ref magic @ ..] if matches!(magic, b"1AY&SY" | b"\x17rE8P\x90") => {
            (Some("bzip2"), Box::new(bzip2::read::MultiBzDecoder::new(input)))
        }
        _ => (None, Box::new(input)),
    })
}
