//! The library's loading, and the process's exit.
//!
//! A DLL's own exit handlers run under the loader lock, after `ExitProcess` has killed the other
//! threads and unloaded the driver. So handlers go to the shared C runtimes, whose `exit` runs them
//! before that, and only those that are left run when the library is unloaded.

use std::sync::{Mutex, PoisonError};

use windows_sys::Win32::System::LibraryLoader::*;
use windows_sys::Win32::System::Threading::{GetCurrentProcess, TerminateProcess};

use super::threads::await_starting_threads;
use super::{open_library, symbol};

const RUNTIMES: [(&str, &str); 2] = [("ucrtbase.dll", "_crt_atexit"), ("msvcrt.dll", "_onexit")];
const DLL_PROCESS_DETACH: u32 = 0;
const DLL_PROCESS_ATTACH: u32 = 1;

static HANDLERS: Mutex<Vec<extern "C" fn()>> = Mutex::new(Vec::new());

/// The work of `DllMain`. It runs under the loader lock, so it starts nothing: the library's state
/// is made at the first call.
pub fn notify_library(reason: u32) {
    if reason == DLL_PROCESS_ATTACH {
        // Loaders unload an ICD that reports no platform, and ours has patched the others by then.
        let how = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
        // SAFETY: the address is in this library, and the output a temporary.
        unsafe { GetModuleHandleExW(how, notify_library as *const u16, &mut std::ptr::null_mut()) };
    } else if reason == DLL_PROCESS_DETACH {
        while run_newest() != 0 {}
    }
}

/// Gives whether there was a handler left.
extern "C" fn run_newest() -> i32 {
    await_starting_threads();
    let newest = HANDLERS.try_lock().ok().and_then(|mut handlers| handlers.pop());
    newest.map(|handler| handler()).is_some().into()
}

/// `handler` must cope with [`cltap_trace::other_threads_were_killed`].
pub fn at_exit(handler: extern "C" fn()) {
    HANDLERS.lock().unwrap_or_else(PoisonError::into_inner).push(handler);
    for (runtime, name) in RUNTIMES {
        let register = open_library(runtime.as_ref(), false).and_then(|dll| symbol(dll, name));
        type Register = extern "C" fn(extern "C" fn() -> i32) -> usize;
        // SAFETY: both take a C function without parameters, and ignore what it returns.
        register.map(|at| unsafe { std::mem::transmute::<usize, Register>(at) }(run_newest));
    }
}

/// Windows tells an exit handler no code.
pub fn learn_exit_code(_: fn(i32)) {}

/// A DLL's thread-local destructors run last, and not first.
pub fn destroys_locals_first_at_exit() -> bool {
    false
}

/// Exit handlers would only hang in a stalled driver too.
pub fn exit_at_once(status: u8) -> ! {
    // SAFETY: no preconditions.
    unsafe { TerminateProcess(GetCurrentProcess(), status.into()) };
    std::process::abort()
}
