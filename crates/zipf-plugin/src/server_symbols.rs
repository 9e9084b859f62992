//! Finds the functions of the server that loaded the plug-in.
//!
//! They are resolved at run time, so that `zipfctl doctor` can load a plug-in without its server.

use libloading::os::unix::Library;

/// Returns the function `name` from the process's global scope, or `None` if it is absent.
///
/// # Safety
///
/// `F` must be a function pointer type that matches the C declaration of `name`.
pub unsafe fn resolve_symbol<F: Copy>(name: &str) -> Option<F> {
    // SAFETY: the caller guarantees the type. The server does not unload its own libraries.
    unsafe { Library::this().get::<F>(name).ok().map(|symbol| *symbol) }
}

/// Declares a struct of C function pointers, each named as its symbol, and its `resolve_functions`.
#[macro_export]
macro_rules! declare_server_functions {
    (struct $table:ident { $($name:ident: $signature:ty,)* }) => {
        struct $table { $($name: $signature,)* }

        impl $table {
            /// Returns `None`, and logs the name, if the server lacks one of the functions.
            fn resolve_functions() -> Option<Self> {
                Some(Self {$(
                    // SAFETY: the field's type is the function's C declaration.
                    $name: unsafe { $crate::resolve_symbol(stringify!($name)) }.or_else(|| {
                        $crate::log_warning(concat!("the server lacks ", stringify!($name)));
                        None
                    })?,
                )*})
            }
        }
    };
}
