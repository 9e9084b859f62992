//! Wraps text to the terminal's width.

use super::escape::escape_control_chars;

/// One column less than a standard terminal, where a full line can wrap.
pub const MAX_LINE_WIDTH: usize = 79;

/// Returns `text`, escaped and wrapped at spaces, with a final newline.
pub fn wrap_paragraph(text: &str) -> String {
    let options = textwrap::Options::new(MAX_LINE_WIDTH)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&escape_control_chars(text), options) + "\n"
}
