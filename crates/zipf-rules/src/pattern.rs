//! Selects the pattern that a refusal names.

use zipf_proto::WeakPattern;
use zipf_strength::{ContextSource, Estimate, SegmentKind};

/// The segments that determine the pattern by themselves, most informative first.
const SPECIFIC_PATTERNS: [(SegmentKind, WeakPattern); 6] = [
    (SegmentKind::ContextWord(ContextSource::User), WeakPattern::UserName),
    (SegmentKind::ContextWord(ContextSource::Site), WeakPattern::SiteName),
    (SegmentKind::EmailDomain, WeakPattern::EmailAddress),
    (SegmentKind::Repeat, WeakPattern::Repeat),
    (SegmentKind::KeyboardWalk, WeakPattern::KeyboardWalk),
    (SegmentKind::Date, WeakPattern::Date),
];

/// Returns the pattern of a guessable password, or `None` if it is merely short.
pub fn classify_estimate(estimate: &Estimate) -> Option<WeakPattern> {
    let has_segment = |kind| estimate.segments.iter().any(|segment| segment.kind == kind);
    if let Some((_, pattern)) = SPECIFIC_PATTERNS.iter().find(|(kind, _)| has_segment(*kind)) {
        return Some(*pattern);
    }
    let has_word = has_segment(SegmentKind::Word) || has_segment(SegmentKind::CommonPassword);
    if has_word && has_segment(SegmentKind::Year) {
        Some(WeakPattern::WordWithYear)
    } else if estimate.is_listed {
        Some(WeakPattern::CommonPassword)
    } else if !has_word {
        None
    } else if has_segment(SegmentKind::Digits) || has_segment(SegmentKind::Symbols) {
        Some(WeakPattern::WordWithAffix)
    } else {
        Some(WeakPattern::CommonWord)
    }
}
