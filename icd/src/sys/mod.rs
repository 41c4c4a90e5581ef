//! What differs by operating system.

mod gather;
mod gl;
mod modules;
mod pages;
mod process;

pub use gather::{can_gather, gather};
pub use gl::current_gl;
pub use modules::{
    Module, is_exported, library_search_path, modules, next_definition, open_library, symbol,
};
pub use pages::{is_readable, with_writable};
pub use process::{
    at_exit, at_fork_in_child, at_thread_exit, break_into_debugger, exit_at_once, is_main_thread,
    is_privileged, lower_priority, spawn, thread_identity,
};
