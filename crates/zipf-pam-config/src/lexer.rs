//! Splits a PAM configuration file into lines and tokens, as Linux-PAM does.

/// A carriage return is not a separator for libpam.
const SEPARATORS: [char; 2] = [' ', '\t'];

/// Returns the number and the tokens of each line, with comments removed and continuations joined.
pub fn tokenize_file(text: &str) -> Vec<(usize, Vec<String>)> {
    let mut lines = Vec::new();
    let mut pending_line: Option<(usize, String)> = None;
    for (index, raw_line) in text.split('\n').enumerate() {
        let content = raw_line.split('#').next().unwrap_or_default();
        if content.trim_matches(SEPARATORS).is_empty() {
            continue;
        }
        let (line_number, prefix) = pending_line.take().unwrap_or((index + 1, String::new()));
        match content.trim_end_matches(SEPARATORS).strip_suffix('\\') {
            // A comment ends the line, even after a backslash.
            Some(continued) if content == raw_line => {
                pending_line = Some((line_number, prefix + continued + " "));
            }
            _ => lines.push((line_number, tokenize_line(&(prefix + content)))),
        }
    }
    lines.extend(pending_line.map(|(line_number, line)| (line_number, tokenize_line(&line))));
    lines
}

/// Text in square brackets is one token, in which `\]` is a literal bracket.
fn tokenize_line(line: &str) -> Vec<String> {
    let mut tokens = Vec::new();
    let mut remaining = line.trim_start_matches(SEPARATORS);
    while !remaining.is_empty() {
        let (token, suffix) = match remaining.strip_prefix('[') {
            Some(text) => {
                let mut offsets = text.match_indices(']').map(|(offset, _)| offset);
                let end = offsets.find(|&offset| !text[..offset].ends_with('\\'));
                end.map_or((text, ""), |offset| (&text[..offset], &text[offset + 1..]))
            }
            None => remaining.split_once(SEPARATORS).unwrap_or((remaining, "")),
        };
        tokens.push(token.replace("\\]", "]"));
        remaining = suffix.trim_start_matches(SEPARATORS);
    }
    tokens
}

#[cfg(test)]
mod tests {
    use super::tokenize_file;

    #[test]
    fn lexer_handles_comments_continuations_and_brackets() {
        let text = "# a\n\npassword \\\n  # b\n\t[a=1  b=ok] x.so [c\\]d]#e\nauth \\ # f\nlast";
        let actual: Vec<_> = tokenize_file(text)
            .into_iter()
            .map(|(line_number, tokens)| format!("{line_number} {}", tokens.join("|")))
            .collect();
        assert_eq!(actual, ["3 password|a=1  b=ok|x.so|c]d", "6 auth|\\", "7 last"]);
    }
}
