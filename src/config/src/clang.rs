//! Finds the clang that `--sanitize` parses kernels with.

use std::path::{Path, PathBuf};

use crate::Settings;

const OLDEST: u32 = 14;
/// Years beyond the newest.
const LAST_TRIED: u32 = 40;

const HOW_TO_GET: &str = if cfg!(windows) {
    "install LLVM (`winget install LLVM.LLVM`)"
} else {
    "install it (`apt install clang`, `dnf install clang` or `conda install clang`)"
};

impl Settings {
    /// An absolute path, or else what is wrong and what to do.
    pub fn find_clang(&self) -> Result<PathBuf, String> {
        let found = match &self.clang {
            Some(named) => which::which(named).map_err(|_| format!("{named:?} is no program")),
            None => usual_names()
                .find_map(|name| which::which(name).ok())
                .ok_or("none is on the path".into()),
        };
        found
            .and_then(|path| std::path::absolute(path).map_err(|error| error.to_string()))
            .map_err(|cause| lacks_clang(&cause))
    }
}

pub fn lacks_clang(cause: &str) -> String {
    format!(
        "--sanitize needs clang {OLDEST} or later, and {cause}; {HOW_TO_GET}, or name it with --clang or CLTAP_CLANG"
    )
}

fn usual_names() -> impl Iterator<Item = PathBuf> {
    let numbered = (OLDEST..=LAST_TRIED).rev().map(|version| format!("clang-{version}").into());
    // LLVM's installer for Windows leaves the path alone.
    let installed =
        std::env::var_os("ProgramFiles").map(|folder| Path::new(&folder).join("LLVM/bin/clang"));
    std::iter::once("clang".into()).chain(numbered).chain(installed)
}
