//! The functions that the server calls. Each takes the parameter block of a running operation.

use crate::change::{check_new_values, select_add_kind, select_modify_kind};
use crate::passwd_modify;
use crate::slapi::{Handle, Hook, PLUGIN_DESCRIPTION, PLUGIN_VERSION, ParameterBlock};
use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};
use zipf_plugin::{Denial, catch_panic};
use zipf_proto::Password;

const SUCCESS: c_int = 0;
const FAILURE: c_int = -1;

// The parameters that register a hook.
const PRE_MODIFY_FN: c_int = 405;
const PRE_ADD_FN: c_int = 407;
const PRE_RESULT_FN: c_int = 412;
const PRE_EXTOP_FN: c_int = 413;
const INTERNAL_PRE_MODIFY_FN: c_int = 421;

/// `Slapi_PluginDesc`: the identifier, the vendor, the version and the description.
const DESCRIPTION: &[*const c_char; 4] = &[
    c"zipf".as_ptr(),
    c"pam_zipf".as_ptr(),
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast(),
    c"Refuses popular and guessable passwords".as_ptr(),
];

static PLUGIN_IDENTITY: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());

thread_local! {
    /// The password extended operation that this worker thread is running, and its ID.
    static EXTENDED_OPERATION: Cell<Option<(Handle, (u64, i32))>> = const { Cell::new(None) };
}

/// The value of `nsslapd-pluginInitfunc`.
#[unsafe(no_mangle)]
unsafe extern "C" fn zipf_init(handle: Handle) -> c_int {
    // SAFETY: the server passes the parameter block of this plug-in's initialization.
    let block = unsafe { ParameterBlock::from_handle(handle) };
    let register_plugins = || {
        PLUGIN_IDENTITY.store(block.get_plugin_identity(), Ordering::Release);
        Ok(block.register_plugin(c"internalpreoperation", c"zipf_internal", init_internal_plugin)
            && block.register_plugin(c"preextendedop", c"zipf_pre_extop", init_pre_extop_plugin))
    };
    let hooks: [(c_int, Hook); 3] =
        [(PRE_MODIFY_FN, check_modify), (PRE_ADD_FN, check_add), (PRE_RESULT_FN, end_operation)];
    // SAFETY: as above.
    let is_installed = unsafe { install_hooks(handle, &hooks) } == SUCCESS;
    if is_installed && catch_panic(register_plugins) == Ok(true) { SUCCESS } else { FAILURE }
}

unsafe extern "C" fn init_internal_plugin(handle: Handle) -> c_int {
    // SAFETY: the server passes the parameter block of this plug-in's initialization.
    unsafe { install_hooks(handle, &[(INTERNAL_PRE_MODIFY_FN, check_internal_modify)]) }
}

unsafe extern "C" fn init_pre_extop_plugin(handle: Handle) -> c_int {
    // SAFETY: the server passes the parameter block of this plug-in's initialization.
    unsafe { install_hooks(handle, &[(PRE_EXTOP_FN, begin_extended_operation)]) }
}

/// # Safety
///
/// `handle` must be the parameter block of a plug-in's initialization.
unsafe fn install_hooks(handle: Handle, hooks: &[(c_int, Hook)]) -> c_int {
    // SAFETY: each value has its parameter's type, and is static.
    let result = catch_panic(|| unsafe {
        let block = ParameterBlock::from_handle(handle);
        Ok(block.set_parameter(PLUGIN_VERSION, c"03".as_ptr().cast())
            && block.set_parameter(PLUGIN_DESCRIPTION, DESCRIPTION.as_ptr().cast())
            && hooks.iter().all(|&(parameter, hook)| block.set_parameter(parameter, hook as _)))
    });
    if result == Ok(true) { SUCCESS } else { FAILURE }
}

/// Runs `hook`. If it fails or panics, sends the reason and cancels the operation.
///
/// # Safety
///
/// `handle` must be the parameter block of a running operation.
unsafe fn run_hook(
    handle: Handle,
    hook: impl FnOnce(&ParameterBlock) -> Result<(), Denial>,
) -> c_int {
    // SAFETY: the operation outlasts its hook.
    let operation = unsafe { ParameterBlock::from_handle(handle) };
    // The replica that received a change has checked it.
    let result = catch_panic(|| if operation.is_replicated() { Ok(()) } else { hook(&operation) });
    let Err(denial) = result else { return SUCCESS };
    operation.send_denial(&denial);
    FAILURE
}

unsafe extern "C" fn check_add(handle: Handle) -> c_int {
    let hook = |operation: &ParameterBlock| {
        let Some(entry) = operation.get_added_entry() else { return Ok(()) };
        let kind = select_add_kind(entry.identify_requester());
        check_new_values(&entry, kind, &entry.get_cleartext_passwords(), None)
    };
    // SAFETY: the server passes the running operation.
    unsafe { run_hook(handle, hook) }
}

unsafe extern "C" fn check_modify(handle: Handle) -> c_int {
    // SAFETY: the server passes the running operation.
    unsafe { run_hook(handle, |modify| check_modified_passwords(modify, modify, None)) }
}

unsafe extern "C" fn begin_extended_operation(handle: Handle) -> c_int {
    let hook = |operation: &ParameterBlock| {
        let is_password_change = operation.get_extended_request().0 == passwd_modify::OID;
        EXTENDED_OPERATION.set(is_password_change.then(|| (handle, operation.get_operation_id())));
        Ok(())
    };
    // SAFETY: the server passes the running operation.
    unsafe { run_hook(handle, hook) }
}

/// Runs before the result of any operation is sent. A `postextendedop` plug-in would crash the
/// server, which keeps that type in its list of ACL plug-ins.
extern "C" fn end_operation(_: Handle) -> c_int {
    EXTENDED_OPERATION.set(None);
    SUCCESS
}

/// Checks only the modify that an extended operation makes. The server's other internal modifies,
/// such as the upgrade of a hash at a bind, set no new password.
unsafe extern "C" fn check_internal_modify(handle: Handle) -> c_int {
    let Some((client_handle, operation_id)) = EXTENDED_OPERATION.get() else { return SUCCESS };
    let hook = |modify: &ParameterBlock| {
        if modify.get_password_values().added.is_empty() {
            return Ok(());
        }
        // SAFETY: a worker thread uses one parameter block for all its operations. If the recorded
        // one ended without a call of `end_operation`, the ID differs.
        let client_operation = unsafe { ParameterBlock::from_handle(client_handle) };
        if client_operation.get_operation_id() != operation_id {
            return Ok(());
        }
        let old_password =
            passwd_modify::find_old_password(client_operation.get_extended_request().1);
        // The server would replace the reason with "Failed to update password".
        check_modified_passwords(modify, &client_operation, old_password)
            .inspect_err(|denial| client_operation.send_denial(denial))
    };
    // SAFETY: the server passes the running operation.
    unsafe { run_hook(handle, hook) }
}

/// Checks the passwords that `modify` sets on behalf of `client_operation`.
fn check_modified_passwords(
    modify: &ParameterBlock,
    client_operation: &ParameterBlock,
    old_password: Option<&[u8]>,
) -> Result<(), Denial> {
    let passwords = modify.get_password_values();
    if passwords.added.is_empty() {
        return Ok(());
    }
    let identity = PLUGIN_IDENTITY.load(Ordering::Acquire);
    let Some(entry) = modify.read_target_entry(client_operation, identity)? else { return Ok(()) };
    let current_time = jiff::Timestamp::now().strftime("%Y%m%d%H%M%SZ").to_string();
    let kind = select_modify_kind(entry.identify_requester(), &entry, &current_time);
    let old_password = old_password.or(passwords.deleted.first().copied()).map(Password::new);
    check_new_values(&entry, kind, &passwords.added, old_password)
}
