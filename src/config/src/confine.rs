//! Keeps the `output` of a `cltap.toml` that merely lies in the working folder inside that folder.
//! Such a file may have come with a stranger's project.

use std::path::{Component, Path};

use crate::expand;

/// Whether a trace with this name stays in the working folder, after expansion and through links.
pub fn stays_here(template: &Path) -> bool {
    let (Ok(path), Ok(other)) = (expand(template, 1), expand(template, 2)) else {
        // Nothing is written under a name that does not expand, and that has its own message.
        return true;
    };
    let Ok(here) = std::env::current_dir() else { return false };
    let whole = here.join(&path);
    let folder = whole.ancestors().skip(1).find_map(|folder| folder.canonicalize().ok());
    // What `%p` or `..` leads to cannot be known before the folders exist.
    path.parent() == other.parent()
        && path.components().all(|part| part != Component::ParentDir)
        && folder
            .zip(here.canonicalize().ok())
            .is_some_and(|(folder, here)| folder.starts_with(here))
}
