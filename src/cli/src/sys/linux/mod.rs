//! Linux.

mod attach;
mod files;
mod for_32_bit;
pub mod install;
mod opengl;
mod processes;
mod signals;
mod supervisor;
mod vendors_folder;
mod witness;

pub use attach::{LIBRARY_NAME, add_ways_in, attach, has_ways_in, isolate, why_unreached};
pub use files::{
    MEMORY_FOLDER, cache_folders, linked_symbol, locate_loader, private_folder_for_code,
    stdout_is_file,
};
pub use opengl::{GL_BINDING, gl_contexts, gl_function};
pub use processes::{
    as_a_shell_finds, exit_code, has_variable, has_work_elsewhere, is_running, is_saturated,
    is_stopped, join_for_shell, kill, lower_priority, open_in_browser, processes_with_variable,
    shell, spawn,
};
pub use signals::die_if_asked_by;
pub use supervisor::{Supervisor, run_limited};
pub use vendors_folder::hand_down_variables;
