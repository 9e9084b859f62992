//! The description of a list's role.

use zipf_lists::ListRole;

pub fn format_role(role: ListRole) -> String {
    match role {
        ListRole::Ban => "ban".into(),
        ListRole::SoftBan { accept_probability } => {
            format!("soft ban, accepts {accept_probability}")
        }
        ListRole::Seed => "seed".into(),
        ListRole::Words => "words".into(),
    }
}
