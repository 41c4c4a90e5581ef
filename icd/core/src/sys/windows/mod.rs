//! Windows.

pub mod direct3d;
mod drivers;
mod exit;
mod gather;
mod gl;
mod guarded;
mod locals;
mod modules;
mod pages;
mod stack;
mod threads;

pub use drivers::{asks_drivers_for, open_drivers};
pub use exit::{
    at_exit, at_exit as at_the_very_end, destroys_locals_first_at_exit, exit_at_once,
    learn_exit_code, notify_library,
};
pub use gather::gather;
pub use gl::current_gl;
pub use libloading::os::windows::Library;
pub use locals::{Locals, this_thread, value_of_key};
pub use modules::{
    Module, is_exported, library_search_path, modules, next_definition, open_library, symbol,
};
pub use pages::{is_in_executable_or_heap, is_readable, touch, with_writable};
pub use stack::walk_stack;
pub(crate) use threads::lasting_local;
pub use threads::{
    Slot, at_thread_exit, break_into_debugger, lower_priority, spawn, stack_range, thread_identity,
};

/// An elevated program has its environment from the user who agreed to elevate it.
pub fn is_privileged() -> bool {
    false
}

/// Runs a command to its end, without a console window, and gives whether it succeeded.
pub fn run_unseen(command: &mut std::process::Command) -> std::io::Result<bool> {
    use std::os::windows::process::CommandExt;
    let flags = windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;
    Ok(command.creation_flags(flags).status()?.success())
}

/// Nothing forks here.
pub fn at_fork(_: extern "C" fn(), _: extern "C" fn(), _: extern "C" fn()) {}

/// A thread has at least 64 KiB of stack here, and switching stacks would take a fiber.
pub fn on_spare_stack<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// No sanitizer is looked for here.
pub fn has_checker() -> bool {
    false
}

pub struct Visibility;

impl Visibility {
    pub fn hidden() -> Visibility {
        Visibility
    }

    pub fn shown() -> Visibility {
        Visibility
    }
}
