//! Windows.

mod attach;
mod files;
pub mod install;
mod opengl;
mod preload;
mod processes;

pub use attach::{
    LIBRARY_NAME, add_ways_in, attach, hand_down_variables, has_ways_in, isolate, why_unreached,
};
pub use files::{
    MEMORY_FOLDER, cache_folders, linked_symbol, locate_loader, private_folder_for_code,
    stdout_is_file,
};
pub use opengl::{GL_BINDING, gl_contexts, gl_function};
pub use preload::spawn;
pub use processes::{
    Supervisor, as_a_shell_finds, die_if_asked_by, exit_code, has_variable, has_work_elsewhere,
    is_running, is_saturated, is_stopped, join_for_shell, kill, lower_priority, open_in_browser,
    processes_with_variable, run_limited, shell,
};

/// A terminated string for the system's functions.
fn wide(text: impl AsRef<std::ffi::OsStr>) -> Vec<u16> {
    std::os::windows::ffi::OsStrExt::encode_wide(text.as_ref()).chain([0]).collect()
}
