//! Linux.

mod drivers;
mod gather;
mod gl;
mod modules;
mod pages;
mod process;

pub use drivers::{asks_drivers_for, open_drivers};
pub use gather::gather;
pub use gl::current_gl;
pub use libloading::os::unix::Library;
pub use modules::{
    Module, is_exported, library_search_path, modules, next_definition, open_library, symbol,
    walk_stack,
};
pub use pages::{is_readable, touch, with_writable};
pub(crate) use process::lasting_local;
pub use process::{
    at_exit, at_fork_in_child, at_the_very_end, at_thread_exit, break_into_debugger,
    destroys_locals_first_at_exit, exit_at_once, is_privileged, lower_priority, spawn,
    thread_identity,
};
