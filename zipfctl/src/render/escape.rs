//! Keeps untrusted text, such as a file name, from being interpreted by a terminal.

/// Returns `text` with each control character replaced by its Rust escape sequence.
pub fn escape_control_chars(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            escaped.extend(character.escape_debug());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Prints `message` on standard error, escaped, as one line.
pub fn print_warning(message: &str) {
    eprintln!("zipfctl: {}", escape_control_chars(message));
}
