//! Linux.

mod checkers;
mod children;
mod drivers;
mod fork;
mod gather;
mod gl;
mod locals;
mod modules;
mod pages;
mod process;

pub use checkers::{Visibility, has_checker};
pub use children::run_unseen;
pub use drivers::{asks_drivers_for, open_drivers};
pub use fork::at_fork;
pub use gather::gather;
pub use gl::current_gl;
pub use libloading::os::unix::Library;
pub use locals::{Locals, this_thread, value_of_key};
pub use modules::{
    Module, is_exported, library_search_path, modules, next_definition, open_library, symbol,
    walk_stack,
};
pub use pages::{is_in_executable_or_heap, is_readable, touch, with_writable};
pub(crate) use process::lasting_local;
pub use process::{
    at_exit, at_the_very_end, at_thread_exit, break_into_debugger, destroys_locals_first_at_exit,
    exit_at_once, is_privileged, learn_exit_code, lower_priority, on_spare_stack, spawn,
    stack_range, thread_identity,
};
