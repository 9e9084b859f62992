//! The build script of every plug-in.

fn main() {
    // OpenLDAP 2.5 unloads its module after each check. That would discard the circuit breaker, and
    // unmap the destructors of thread-local values while their threads still run.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=../build.rs");
}
