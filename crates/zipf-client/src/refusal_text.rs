//! Formats messages for users.

use zipf_proto::Refusal;

/// Replaces the first `placeholder` in `template` with `value`.
///
/// It operates on bytes, because a translation is in the caller's character set. A translation is
/// never used as a `printf` format.
pub fn substitute_placeholder(mut template: Vec<u8>, placeholder: &[u8], value: &[u8]) -> Vec<u8> {
    if let Some(offset) = template.windows(placeholder.len()).position(|bytes| bytes == placeholder)
    {
        template.splice(offset..offset + placeholder.len(), value.iter().copied());
    }
    template
}

/// Returns the reason of `refusal`, with its English template passed through `translate`. The
/// caller shows `help_text` after it.
pub fn translate_refusal(refusal: &Refusal, translate: impl FnOnce(&str) -> Vec<u8>) -> Vec<u8> {
    let template = translate(refusal.get_message_template());
    substitute_placeholder(template, b"%u", refusal.min_length.to_string().as_bytes())
}

/// Returns the reason of `refusal` in English, and its `help_text`, on one line.
pub fn format_refusal(refusal: &Refusal) -> String {
    let reason =
        String::from_utf8_lossy_owned(translate_refusal(refusal, |template| template.into()));
    format!("{reason} {}", refusal.help_text).trim_end().into()
}
