//! One stack of a PAM service, with its includes expanded.

use crate::control::Control;
use crate::diagnostic::{Diagnostic, DiagnosticKind};
use crate::lexer::tokenize_file;
use crate::location::SourceLocation;
use crate::module_role::{ModuleRole, classify_module, get_module_name};
use crate::options::ModuleOptions;
use std::collections::BTreeSet;

/// Linux-PAM's configuration directory, and its directory of distribution defaults, in search order.
pub const SERVICE_DIRECTORIES: [&str; 2] = ["/etc/pam.d", "/usr/lib/pam.d"];

/// About ten times the length of a distribution's stack. It bounds the analysis, and terminates an
/// include cycle.
const MAX_LINE_COUNT: usize = 256;
/// The values of a line's first field, from pam.conf(5).
const TYPE_NAMES: [&str; 4] = ["account", "auth", "password", "session"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum StackType {
    Account,
    Auth,
    Password,
}

#[derive(Clone, Debug)]
pub struct StackEntry {
    pub location: SourceLocation,
    /// A file name or a path. Empty for a substack or an invalid line.
    pub module: String,
    pub options: Vec<String>,
    pub(crate) role: ModuleRole,
    pub(crate) control: Control,
    /// The number of enclosing substacks.
    pub(crate) depth: usize,
}

impl StackEntry {
    /// Returns the entry's options as pam_zipf parses them.
    pub fn parse_options(&self) -> ModuleOptions {
        ModuleOptions::from_arguments(self.options.iter().map(String::as_bytes))
    }

    /// Whether it is a pam_zipf line, with or without `precheck`.
    pub(crate) fn is_zipf(&self) -> bool {
        self.is_zipf_check() || matches!(self.role, ModuleRole::ZipfPrecheck(_))
    }

    /// Whether it is a pam_zipf line that checks under its own options.
    pub(crate) fn is_zipf_check(&self) -> bool {
        matches!(self.role, ModuleRole::Zipf { .. })
    }

    pub(crate) fn build_diagnostic(&self, kind: DiagnosticKind) -> Diagnostic {
        Diagnostic { location: self.location.clone(), kind }
    }
}

#[derive(Debug)]
pub struct PamStack {
    stack_type: StackType,
    pub(crate) entries: Vec<StackEntry>,
    pub(crate) syntax_errors: Vec<Diagnostic>,
    included_files: BTreeSet<String>,
    line_count: usize,
}

/// Returns the text of a service's file or of an included file, or `None` if it is unreadable.
type ReadFile<'a> = &'a dyn Fn(&str) -> Option<String>;

impl PamStack {
    /// Returns the `stack_type` stack of `service`. An invalid line or an unreadable include
    /// becomes a diagnostic of [`crate::analyze_paths`].
    pub fn load_service(service: &str, stack_type: StackType, read_file: ReadFile<'_>) -> Self {
        let mut stack = Self {
            stack_type,
            entries: Vec::new(),
            syntax_errors: Vec::new(),
            included_files: BTreeSet::new(),
            line_count: 0,
        };
        let text = read_file(service).unwrap_or_default();
        stack.add_file(service, &text, 0, StackType::Auth, read_file);
        stack
    }

    /// Returns the names of the files that the service includes, directly or indirectly.
    pub fn get_included_files(&self) -> &BTreeSet<String> {
        &self.included_files
    }

    pub fn iter_zipf_entries(&self) -> impl Iterator<Item = &StackEntry> {
        self.entries.iter().filter(|entry| entry.is_zipf())
    }

    /// Returns the arguments of each pam_pwquality line.
    pub fn iter_pwquality_arguments(&self) -> impl Iterator<Item = &[String]> {
        let entries =
            self.entries.iter().filter(|entry| get_module_name(&entry.module) == Some("pwquality"));
        entries.map(|entry| entry.options.as_slice())
    }

    /// libpam replaces an empty stack with that of the service `other`.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// libpam assigns a line of an unknown type to `default_type`: the type of the enclosing
    /// `include` or `substack` line, or else `auth`.
    fn add_file(
        &mut self,
        file_name: &str,
        text: &str,
        depth: usize,
        default_type: StackType,
        read_file: ReadFile<'_>,
    ) {
        for (line_number, tokens) in tokenize_file(text) {
            let Some((type_name, fields)) = tokens.split_first() else { continue };
            let type_name = type_name.trim_prefix('-').to_ascii_lowercase();
            let is_matching_type = [self.stack_type.into(), "@include"].contains(&&*type_name);
            if !is_matching_type
                && (default_type != self.stack_type || TYPE_NAMES.contains(&&*type_name))
            {
                continue;
            }
            let location = SourceLocation { file_name: file_name.to_owned(), line_number };
            self.line_count += 1;
            if self.line_count > MAX_LINE_COUNT {
                if self.line_count == MAX_LINE_COUNT + 1 {
                    let reason = format!("an include cycle, or over {MAX_LINE_COUNT} lines");
                    self.add_invalid_line(location, depth, reason);
                }
                return;
            }
            let (included_name, depth, default_type) = match fields {
                _ if tokens.iter().any(|token| token.contains('\r')) => {
                    self.add_invalid_line(location, depth, "it has a carriage return".into());
                    continue;
                }
                _ if !is_matching_type => {
                    self.add_invalid_line(location, depth, format!("unknown type {type_name:?}"));
                    continue;
                }
                [name, ..] if type_name == "@include" => (name, depth, default_type),
                [control, name, ..] if control.eq_ignore_ascii_case("include") => {
                    (name, depth, self.stack_type)
                }
                [control, name, ..] if control.eq_ignore_ascii_case("substack") => {
                    self.add_placeholder(location.clone(), depth, ModuleRole::Substack);
                    (name, depth + 1, self.stack_type)
                }
                _ => {
                    self.add_module(location, depth, fields);
                    continue;
                }
            };
            self.included_files.insert(included_name.clone());
            match read_file(included_name) {
                Some(text) => self.add_file(included_name, &text, depth, default_type, read_file),
                None => {
                    self.add_invalid_line(location, depth, format!("cannot read {included_name:?}"))
                }
            }
        }
    }

    fn add_module(&mut self, location: SourceLocation, depth: usize, fields: &[String]) {
        let [control, module, options @ ..] = fields else {
            return self.add_invalid_line(location, depth, "the module is missing".into());
        };
        let Some(control) = Control::parse_field(control) else {
            return self.add_invalid_line(location, depth, format!("unknown control {control:?}"));
        };
        let role = classify_module(module, options);
        let (module, options) = (module.clone(), options.to_vec());
        self.entries.push(StackEntry { location, module, options, role, control, depth });
    }

    fn add_invalid_line(&mut self, location: SourceLocation, depth: usize, reason: String) {
        let kind = DiagnosticKind::InvalidLine(reason);
        self.syntax_errors.push(Diagnostic { location: location.clone(), kind });
        self.add_placeholder(location, depth, ModuleRole::Deny);
    }

    /// Adds an entry that has no module.
    fn add_placeholder(&mut self, location: SourceLocation, depth: usize, role: ModuleRole) {
        let (module, options, control) = (String::new(), Vec::new(), Control::INVALID);
        self.entries.push(StackEntry { location, module, options, role, control, depth });
    }
}
