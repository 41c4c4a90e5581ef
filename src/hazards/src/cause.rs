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
    pub(crate) fn in_words(self, text: impl Into<String>) -> Cause {
        let cause = Cause { fault: self, text: text.into() };
        debug_assert_eq!(cause, Cause::from_checkpoint(cause.text.clone()));
        cause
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
    use super::*;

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
