//! Runs clang as a process of its own. As a library it would meet the driver's LLVM.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use cltap_trace::private::{self, TemporaryFolder};
use cltap_trace::sanitized::Gap;

/// Of preprocessed text, or of a syntax tree as JSON.
const MAX_OUTPUT_BYTES: u64 = 2 << 30;

pub struct Clang {
    pub path: PathBuf,
    /// Runs a command to its end, and gives whether it succeeded.
    pub run: fn(&mut Command) -> io::Result<bool>,
}

/// A private folder for clang's input and output.
pub struct Run<'a> {
    clang: &'a Clang,
    folder: TemporaryFolder,
}

/// clang gives what it can even after an error.
pub struct Output {
    pub bytes: Vec<u8>,
    pub log: String,
    pub error: Option<Gap>,
}

pub fn trouble(error: io::Error) -> Gap {
    Gap::Trouble(error.to_string())
}

impl Run<'_> {
    pub fn new(clang: &Clang) -> Result<Run<'_>, Gap> {
        let folder = private::temporary_folder_in(&std::env::temp_dir()).map_err(trouble)?;
        Ok(Run { clang, folder })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn prelude(&self) -> PathBuf {
        self.folder().join("prelude")
    }

    /// The macros of `prelude` are defined ahead of the input.
    pub fn with_prelude(
        &self,
        prelude: &str,
        arguments: &[String],
        input: &[u8],
    ) -> Result<Output, Gap> {
        let path = self.prelude();
        fs::write(&path, prelude).map_err(trouble)?;
        let first = ["-imacros".into(), path.to_string_lossy().into()];
        self.output(&[&first, arguments].concat(), input)
    }

    pub fn output(&self, arguments: &[String], input: &[u8]) -> Result<Output, Gap> {
        self.try_output(arguments, input).map_err(trouble)
    }

    fn try_output(&self, arguments: &[String], input: &[u8]) -> io::Result<Output> {
        let [source, output, log] = ["source", "output", "log"].map(|one| self.folder().join(one));
        fs::write(&source, input)?;
        let mut command = Command::new(&self.clang.path);
        // Drivers let pass much that newer versions of clang take for an error.
        command.args([
            "-x",
            "cl",
            "-Wno-everything",
            "-fno-crash-diagnostics",
            "-fno-caret-diagnostics",
        ]);
        command.args(arguments).arg("-");
        // These are for the program. The others would add folders to search.
        for variable in ["LD_PRELOAD", "LD_LIBRARY_PATH", "CPATH", "C_INCLUDE_PATH"] {
            command.env_remove(variable);
        }
        command.stdin(File::open(source)?).stdout(File::create(&output)?);
        command.stderr(File::create(&log)?);
        let has_succeeded = (self.clang.run)(&mut command)?;
        if fs::metadata(&output)?.len() > MAX_OUTPUT_BYTES {
            return Err(io::Error::other("its output is over 2 GiB"));
        }
        let log = String::from_utf8_lossy(&fs::read(log)?).into_owned();
        let error = (!has_succeeded).then(|| Gap::ClangRefused(first_error(&log)));
        Ok(Output { bytes: fs::read(output)?, log, error })
    }
}

/// Of a compiler's log, without its place, which is in text that the user has not seen.
pub fn first_error(log: &str) -> String {
    const MAX_CHARACTERS: usize = 200;
    let error = log.lines().find_map(|line| Some(line.split_once("error: ")?.1));
    let line = error.or_else(|| log.lines().next()).unwrap_or("it gave no message");
    // PoCL puts it after the word.
    let line = line
        .split_once(": ")
        .filter(|parts| parts.0.contains(".cl:"))
        .map_or(line, |parts| parts.1);
    line.trim().chars().take(MAX_CHARACTERS).collect()
}
