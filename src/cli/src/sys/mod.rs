//! What differs by operating system.

mod files;
mod processes;

pub use files::{
    EGL_NAME, linked_symbol, locate_library, private_folder_for_code, private_temporary_folder,
    public_folder, replace_public_file, stdout_is_file, symlink, user,
};
pub use processes::{
    Limited, Supervisor, has_variable, is_running, is_set_id, kill, lower_priority,
    open_in_browser, run_limited, shell,
};
