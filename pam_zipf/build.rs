//! Links the module against `libpam.so.0`, and prevents it from being unloaded.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    // pam-bindings links `-lpam`, which only libpam's development package provides. Installing
    // that package can upgrade the host's PAM, so a linker script replaces it.
    let output_directory = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(output_directory.join("libpam.so"), "INPUT(-l:libpam.so.0)\n")?;
    println!("cargo::rustc-link-search=native={}", output_directory.display());
    // libpam unloads modules at pam_end, before Rust's thread-local destructors run.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
