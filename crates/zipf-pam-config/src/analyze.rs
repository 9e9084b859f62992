//! Follows every path through a password stack, for every code that its modules can return.
//!
//! It models the second of PAM's two passes, which runs the stack from the start and is the only
//! one that stores.

use crate::control::{Action, ReturnCode};
use crate::diagnostic::{Diagnostic, DiagnosticKind};
use crate::module_role::{ModuleRole, TokenSource};
use crate::stack::{PamStack, StackEntry};
use std::collections::{BTreeSet, HashSet};

/// The content of `PAM_AUTHTOK`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
enum TokenState {
    #[default]
    Unset,
    Unchecked,
    Checked,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
enum StackResult {
    #[default]
    Undecided,
    Success,
    /// The change will be reported as failed. Later modules still run, and still store.
    Failure,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct PathState {
    /// The index of the entry that runs next.
    index: usize,
    token: TokenState,
    result: StackResult,
    has_quality_run: bool,
    is_stored: bool,
}

/// Returns the misconfigurations of a password stack, sorted by location. If the stack has syntax
/// errors, returns only those.
pub fn analyze_paths(stack: &PamStack) -> Vec<Diagnostic> {
    if !stack.syntax_errors.is_empty() {
        return stack.syntax_errors.clone();
    }
    let entries = &stack.entries;
    let Some(zipf_entry) = entries.iter().find(|entry| entry.is_zipf_check()) else {
        return Vec::from_iter(diagnose_absent_module(entries));
    };

    let mut diagnostics = BTreeSet::new();
    let mut can_succeed = false;
    let mut pending_states = vec![PathState::default()];
    let mut visited_states = HashSet::new();
    while let Some(state) = pending_states.pop() {
        let Some(entry) = entries.get(state.index) else {
            can_succeed |= state.is_stored && state.result == StackResult::Success;
            continue;
        };
        if !visited_states.insert(state) {
            continue;
        }
        if entry.role == ModuleRole::Substack {
            pending_states.push(PathState { index: state.index + 1, ..state });
        }
        diagnostics.extend(diagnose_entry(entries, state));
        for (code, next_state) in list_outcomes(entry, state) {
            for action in entry.control.list_actions(code) {
                pending_states.extend(apply_action(entries, action, code, next_state));
            }
        }
    }
    if !can_succeed && diagnostics.is_empty() {
        diagnostics.insert(zipf_entry.build_diagnostic(DiagnosticKind::NeverSucceeds));
    }
    diagnostics.into_iter().collect()
}

/// Returns `None` if the stack stores no password.
fn diagnose_absent_module(entries: &[StackEntry]) -> Option<Diagnostic> {
    let store_index =
        entries.iter().position(|entry| matches!(entry.role, ModuleRole::Store(_)))?;
    let has_quality_module = entries[..store_index].iter().any(is_quality_module);
    Some(entries[store_index].build_diagnostic(DiagnosticKind::ModuleAbsent { has_quality_module }))
}

/// Returns the misconfiguration, if any, that lets a path reach its next entry in `state`.
fn diagnose_entry(entries: &[StackEntry], state: PathState) -> Option<Diagnostic> {
    let entry = &entries[state.index];
    let module = entry.module.clone();
    let zipf_index = entries[..state.index].iter().rposition(StackEntry::is_zipf_check);
    let kind = match (entry.role, state.token) {
        (ModuleRole::Store(_), TokenState::Unchecked) if let Some(zipf_index) = zipf_index => {
            return Some(diagnose_unchecked_token(&entries[zipf_index..state.index]));
        }
        (ModuleRole::Store(TokenSource::Stack), TokenState::Unset | TokenState::Checked)
        | (ModuleRole::Store(TokenSource::StackOrPrompt), TokenState::Checked) => return None,
        (ModuleRole::Store(_), _) if zipf_index.is_none() => {
            DiagnosticKind::StoredBeforeCheck { module }
        }
        (ModuleRole::Store(_), _) => DiagnosticKind::Reprompts { module },
        (ModuleRole::Zipf { source: TokenSource::StackOrPrompt, .. }, TokenState::Unset)
            if state.has_quality_run =>
        {
            DiagnosticKind::QualitySkipped
        }
        (ModuleRole::Unknown, TokenState::Unset | TokenState::Unchecked) if !state.is_stored => {
            DiagnosticKind::UnknownModule { module }
        }
        _ => return None,
    };
    Some(entry.build_diagnostic(kind))
}

/// Returns the reason that a storing module can receive an unchecked password. `entries` starts
/// at the last pam_zipf before that module, and ends before it.
fn diagnose_unchecked_token(entries: &[StackEntry]) -> Diagnostic {
    let prompting_role = ModuleRole::Quality(TokenSource::Prompt);
    if let Some(entry) = entries.iter().find(|entry| entry.role == prompting_role) {
        return entry.build_diagnostic(DiagnosticKind::Reprompts { module: entry.module.clone() });
    }
    let zipf_entry = &entries[0];
    if is_bypassed_by_load_failure(zipf_entry) {
        return zipf_entry.build_diagnostic(DiagnosticKind::LoadFailureIgnored);
    }
    zipf_entry.build_diagnostic(DiagnosticKind::ModuleSkipped)
}

/// Returns the states that `action` leads to from the entry at `state.index`.
fn apply_action(
    entries: &[StackEntry],
    action: Action,
    code: ReturnCode,
    state: PathState,
) -> Vec<PathState> {
    use StackResult::{Failure, Success, Undecided};
    let depth = entries[state.index].depth;
    let next_index = state.index + 1;
    let end_index = (next_index..entries.len())
        .find(|&index| entries[index].depth < depth)
        .unwrap_or(entries.len());
    let build_state = |index, result| PathState { index, result, ..state };
    let has_failed = state.result == Failure;
    let merged_result = if !has_failed && code == ReturnCode::Success { Success } else { Failure };
    match action {
        Action::Ignore => vec![build_state(next_index, state.result)],
        Action::Done if !has_failed => vec![build_state(end_index, merged_result)],
        Action::Ok | Action::Done => vec![build_state(next_index, merged_result)],
        Action::Bad => vec![build_state(next_index, Failure)],
        Action::Die => vec![build_state(end_index, Failure)],
        Action::Reset if depth == 0 => vec![build_state(next_index, Undecided)],
        // Restores the result at the start of the substack, which is not tracked.
        Action::Reset => {
            [Undecided, Success, Failure].map(|result| build_state(next_index, result)).into()
        }
        Action::Jump(entry_count) => {
            let siblings = (next_index..end_index).filter(|&index| entries[index].depth == depth);
            match siblings.chain([end_index]).nth(entry_count as usize) {
                Some(target_index) => vec![build_state(target_index, state.result)],
                None => vec![build_state(end_index, Failure)],
            }
        }
    }
}

/// Returns each code that `entry` can return in `state`, with the resulting state.
fn list_outcomes(entry: &StackEntry, mut state: PathState) -> Vec<(ReturnCode, PathState)> {
    use ReturnCode::{AnyFailure, AuthtokErr, Ignore, ModuleUnknown, Success};
    use TokenState::{Checked, Unchecked, Unset};
    state.has_quality_run |= is_quality_module(entry);
    let with_token = |token| PathState { token, ..state };
    let is_token_missing = |source| source == TokenSource::Stack && state.token == Unset;
    match entry.role {
        ModuleRole::Zipf { source, is_audit } if is_token_missing(source) => {
            vec![(if is_audit { Ignore } else { AuthtokErr }, state)]
        }
        ModuleRole::Quality(source)
        | ModuleRole::Store(source)
        | ModuleRole::ZipfPrecheck(source)
            if is_token_missing(source) =>
        {
            vec![(AnyFailure, state)]
        }
        ModuleRole::Zipf { .. } => {
            let mut outcomes =
                vec![(Success, with_token(Checked)), (AnyFailure, with_token(Unset))];
            if is_bypassed_by_load_failure(entry) {
                outcomes.push((ModuleUnknown, state));
            }
            outcomes
        }
        ModuleRole::ZipfPrecheck(_) => {
            let collected = if state.token == Unset { with_token(Unchecked) } else { state };
            vec![(Success, collected), (AnyFailure, with_token(Unset))]
        }
        ModuleRole::Quality(source) => {
            let accepted = if source == TokenSource::Stack { state } else { with_token(Unchecked) };
            vec![(Success, accepted), (AnyFailure, state), (AnyFailure, with_token(Unset))]
        }
        // An account is in one store, and the other storing modules do not modify the token.
        ModuleRole::Store(_) | ModuleRole::Unknown => {
            let stored = PathState { is_stored: true, ..state };
            vec![(Success, stored), (Ignore, state), (AnyFailure, state)]
        }
        ModuleRole::Passthrough => vec![(Success, state), (Ignore, state), (AnyFailure, state)],
        ModuleRole::Permit => vec![(Success, state)],
        ModuleRole::Deny => vec![(AuthtokErr, state)],
        ModuleRole::Substack => Vec::new(),
    }
}

/// With `audit`, pam_zipf enforces nothing that a load failure could bypass.
fn is_bypassed_by_load_failure(entry: &StackEntry) -> bool {
    matches!(entry.role, ModuleRole::Zipf { is_audit: false, .. })
        && entry.control.is_load_failure_ignored()
}

fn is_quality_module(entry: &StackEntry) -> bool {
    matches!(entry.role, ModuleRole::Quality(_))
}
