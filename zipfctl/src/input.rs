//! Reads passwords and confirmations from standard input.

use anyhow::{Context, Result, bail, ensure};
use std::ffi::OsStr;
use std::io::{self, IsTerminal, Read};
use std::os::unix::ffi::OsStrExt;
use zeroize::Zeroizing;
use zipf_proto::{MAX_PASSWORD_BYTES, Password};

/// The service name in the log for a password that `zipfctl check` submits.
pub const SERVICE_NAME: &[u8] = b"zipfctl";

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Removes a final LF, CRLF or CR.
pub fn trim_line_ending(line: &[u8]) -> &[u8] {
    line.trim_suffix(b"\n").trim_suffix(b"\r")
}

/// Reads at most `max_length` bytes of standard input, and leaves the rest unread.
pub fn read_secret_input(max_length: usize) -> Result<Zeroizing<Vec<u8>>> {
    // The spare capacity prevents a reallocation, which would leave a copy of the password.
    let mut bytes = Zeroizing::new(Vec::with_capacity(2 * max_length));
    io::stdin()
        .take(max_length as u64)
        .read_to_end(&mut bytes)
        .context("cannot read the password")?;
    Ok(bytes)
}

/// Prompts without echo on a terminal, and otherwise reads all of standard input. Fails if that
/// has more than one line.
pub fn read_password() -> Result<Password> {
    if io::stdin().is_terminal() {
        let mut stderr = io::stderr();
        let config = rpassword::ConfigBuilder::new()
            .input_file_path("/dev/stdin")
            .output_writer(&mut stderr)
            .build();
        let password = rpassword::prompt_password_with_config("Password: ", config);
        return Ok(Password::new(
            Zeroizing::new(password.context("cannot read the password")?).as_bytes(),
        ));
    }
    // A byte order mark, one byte past the limit, and a CRLF.
    let bytes = read_secret_input(BYTE_ORDER_MARK.len() + MAX_PASSWORD_BYTES + 3)?;
    let password = trim_line_ending(&bytes).trim_prefix(BYTE_ORDER_MARK);
    if password.contains(&b'\n') && password.len() <= MAX_PASSWORD_BYTES {
        bail!("standard input has more than one line; expected one password");
    }
    Ok(Password::new(password))
}

/// Returns `explicit_name`, or else the GECOS field of `account`, or else an empty name.
pub fn resolve_real_name(account: &OsStr, explicit_name: Option<&OsStr>) -> Vec<u8> {
    if let Some(name) = explicit_name {
        return name.as_bytes().to_vec();
    }
    let user = account.to_str().and_then(|name| nix::unistd::User::from_name(name).ok()?);
    user.map(|user| user.gecos.into_bytes()).unwrap_or_default()
}

/// Succeeds if `is_confirmed` is set, or if the user agrees to `consequence` at a terminal.
pub fn confirm_action(is_confirmed: bool, consequence: &str) -> Result<()> {
    if is_confirmed {
        return Ok(());
    }
    ensure!(io::stdin().is_terminal(), "this {consequence}: add --yes to confirm");
    eprint!("This {consequence}. Continue? [y/N] ");
    let mut response = String::new();
    io::stdin().read_line(&mut response)?;
    ensure!(["y", "yes"].contains(&response.trim().to_lowercase().as_str()), "nothing was changed");
    Ok(())
}
