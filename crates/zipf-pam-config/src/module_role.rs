//! What each known module does with the new password.

/// Where a module gets the new password (`PAM_AUTHTOK`).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenSource {
    /// From an earlier module. It fails if the token is unset.
    Stack,
    /// From an earlier module, or from a prompt if the token is unset.
    StackOrPrompt,
    /// It can prompt for another password, even if the token is set.
    Prompt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModuleRole {
    Zipf {
        source: TokenSource,
        is_audit: bool,
    },
    /// Collects the password if it is unset. It checks only on behalf of a later `Zipf`.
    ZipfPrecheck(TokenSource),
    /// Checks the password, and leaves it in the token.
    Quality(TokenSource),
    Store(TokenSource),
    /// Does not modify the token, and can return any code.
    Passthrough,
    Permit,
    Deny,
    /// The start of a substack, which runs no module but is a jump target.
    Substack,
    Unknown,
}

/// Returns `NAME` for a path whose last component is `pam_NAME.so`.
pub fn get_module_name(module_path: &str) -> Option<&str> {
    module_path.rsplit('/').next()?.strip_circumfix("pam_", ".so")
}

/// Returns the role of a module in a password stack.
pub fn classify_module(module_path: &str, options: &[String]) -> ModuleRole {
    use ModuleRole::{Deny, Passthrough, Permit, Quality, Store, Unknown, Zipf, ZipfPrecheck};
    use TokenSource::{Prompt, Stack, StackOrPrompt};
    let has_option = |name| options.iter().any(|option| option == name);
    let select_source = |default| if has_option("use_authtok") { Stack } else { default };
    // With either option, libpam fails instead of prompting.
    let requires_token = has_option("use_authtok") || has_option("use_first_pass");
    match get_module_name(module_path).unwrap_or_default() {
        "zipf" if has_option("precheck") => {
            ZipfPrecheck(if requires_token { Stack } else { StackOrPrompt })
        }
        "zipf" if requires_token => Zipf { source: Stack, is_audit: has_option("audit") },
        "zipf" => Zipf { source: StackOrPrompt, is_audit: has_option("audit") },
        "passwdqc" if has_option("use_first_pass") => Quality(Stack),
        "pwquality" | "cracklib" | "passwdqc" | "pwhistory" => Quality(select_source(Prompt)),
        "winbind" if has_option("try_authtok") => Store(select_source(StackOrPrompt)),
        "ldap" if has_option("try_first_pass") => Store(select_source(StackOrPrompt)),
        "systemd_home" => Store(StackOrPrompt),
        "unix" | "unix2" | "tcb" | "extrausers" | "krb5" | "sss" | "ldap" | "winbind" => {
            Store(select_source(Prompt))
        }
        "permit" => Permit,
        "deny" => Deny,
        "access" | "debug" | "echo" | "ecryptfs" | "exec" | "faildelay" | "fscrypt"
        | "gnome_keyring" | "kwallet5" | "listfile" | "localuser" | "rootok" | "succeed_if"
        | "usertype" | "warn" => Passthrough,
        _ => Unknown,
    }
}
