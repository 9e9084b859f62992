//! A position in a PAM configuration file.

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourceLocation {
    /// As the stack names it: relative to the PAM directory, unless it is absolute.
    pub file_name: String,
    /// Starts at 1. A continued line has the number of its first physical line.
    pub line_number: usize,
}
