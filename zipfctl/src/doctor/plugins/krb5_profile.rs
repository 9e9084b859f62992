//! Parses the syntax of kdc.conf and krb5.conf.

pub enum Directive<'a> {
    Include(&'a str),
    IncludeDirectory(&'a str),
    /// A relation in the subsection `pwqual` of `[plugins]`.
    PwqualRelation {
        tag: &'a str,
        value: &'a str,
    },
}

/// Returns the directives of one file, in order. Skips other relations, and invalid lines.
pub fn parse_profile(text: &str) -> Vec<Directive<'_>> {
    let (mut directives, mut section_path) = (Vec::new(), Vec::new());
    for line in text.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';'])) {
        if let Some(("include", file)) = line.split_once(char::is_whitespace) {
            directives.push(Directive::Include(file.trim()));
        } else if let Some(("includedir", directory)) = line.split_once(char::is_whitespace) {
            directives.push(Directive::IncludeDirectory(directory.trim()));
        } else if let Some((section, _)) =
            line.strip_prefix('[').and_then(|rest| rest.split_once(']'))
        {
            section_path = vec![section];
        } else if line.starts_with('}') {
            section_path.pop();
        } else if let Some((tag, value)) = line.split_once('=') {
            match (tag.trim().trim_suffix('*'), value.trim()) {
                // A subsection's brace can be on the next line.
                (tag, "{" | "") => section_path.push(tag),
                (tag, value) if section_path == ["plugins", "pwqual"] => {
                    directives
                        .push(Directive::PwqualRelation { tag, value: value.trim_matches('"') });
                }
                _ => {}
            }
        }
    }
    directives
}
