//! Whose fault a finding is: as a value for cltap to act on, and in words for the user.

use std::fmt;

use serde::Serialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fault {
    Program,
    /// The trace shows a mistake of the program's, which likely led to this.
    LikelyProgram,
    /// The program's code was running, and the trace shows no mistake in it.
    ProgramsCode,
    /// For certain or likely.
    Driver,
    /// Nobody's, or the trace cannot tell.
    #[default]
    Unknown,
}

/// In JSON it is only the text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Cause {
    #[serde(skip)]
    pub fault: Fault,
    pub text: String,
}

/// How a cause that blames begins; the first match counts. A checkpoint keeps only a cause's text,
/// so these words are part of the trace format.
const OPENINGS: [(&str, Fault); 5] = [
    ("the program", Fault::Program),
    ("likely the program;", Fault::LikelyProgram),
    ("likely the program", Fault::ProgramsCode),
    ("the driver", Fault::Driver),
    ("likely the driver", Fault::Driver),
];

impl Fault {
    /// Name the fault and begin the text at the call, where a test checks them against [`OPENINGS`].
    pub(crate) fn in_words(self, text: impl Into<String>) -> Cause {
        Cause { fault: self, text: text.into() }
    }
}

impl Cause {
    pub(crate) fn from_checkpoint(text: String) -> Cause {
        let known = OPENINGS.iter().find(|(opening, _)| text.starts_with(opening));
        Cause { fault: known.map_or(Fault::Unknown, |&(_, fault)| fault), text }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::{Path, PathBuf};

    use super::*;

    fn files_under(path: &Path) -> Vec<PathBuf> {
        match fs::read_dir(path) {
            Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
            Err(_) => vec![path.into()],
        }
    }

    #[test]
    fn every_cause_begins_with_the_words_for_its_fault() {
        let mut checked = 0;
        for path in files_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src")) {
            let source = fs::read_to_string(&path).unwrap();
            let (code, _tests) = source.split_once("#[cfg(test)]").unwrap_or((&source, ""));
            for (at, call) in code.match_indices(".in_words(") {
                let argument = code[at + call.len()..].trim_start().trim_start_matches("format!(");
                let text = argument.trim_start().strip_prefix('"').unwrap_or_default();
                let place = format!("{}:{}", path.display(), code[..at].lines().count());
                assert!(text.starts_with(char::is_alphabetic), "{place}: no literal text");
                let fault = format!("Fault::{:?}", Cause::from_checkpoint(text.into()).fault);
                assert!(code[..at].trim_end().ends_with(&fault), "{place}: it reads as {fault}");
                checked += 1;
            }
        }
        assert!(checked >= crate::HAZARDS.len(), "only {checked} causes were found");
    }

    #[test]
    fn a_checkpoint_gives_back_whose_fault_it_was() {
        for (fault, text) in [
            (Fault::Program, "the program, if it breaks; nothing says what happens"),
            (Fault::LikelyProgram, "likely the program; see leak at #3"),
            (Fault::ProgramsCode, "likely the program's own code"),
            (Fault::Driver, "likely the driver or the device"),
            (Fault::Unknown, "the trace cannot tell; the program may be right"),
        ] {
            assert_eq!(Cause::from_checkpoint(text.into()).fault, fault, "{text}");
        }
    }
}
