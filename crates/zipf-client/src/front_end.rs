//! Helpers for the code that runs inside, or on behalf of, another program.

use std::panic;
use std::sync::Once;

/// What a server's user is shown when a password is refused without a verdict.
pub const UNAVAILABLE_MESSAGE: &str = "The password could not be checked. Try again later.";

/// Replaces the default panic hook, which reads `RUST_BACKTRACE` and prints to standard error.
pub fn silence_panics() {
    static INSTALL_PANIC_HOOK: Once = Once::new();
    INSTALL_PANIC_HOOK.call_once(|| panic::set_hook(Box::new(|_| {})));
}

/// Replaces the commas of a name such as "Smith, Ann", because one ends the name in a GECOS field.
pub fn convert_to_gecos(full_name: &[u8]) -> Vec<u8> {
    full_name.iter().map(|&byte| if byte == b',' { b' ' } else { byte }).collect()
}
