//! Adds and removes compiler options.
//!
//! For a compiler that miscompiles a kernel, or refuses an option. Every entry applies, in order;
//! with `contains`, only to programs whose source has that text.
//!
//! ```toml
//! [[build-options]]
//! contains = "kernel void blur"
//! add = "-cl-opt-disable"
//! remove = ["-cl-fast-relaxed-math"]
//! ```
//!
//! `remove` takes whole blank-separated words. The program's queries still give its own options.
//! Link options stay as they are, and a program that loads cached binaries compiles nothing. A
//! `cltap.toml` that merely lies in the working folder cannot switch this on.

use cltap_api::cl::{CL_PROGRAM_BUILD_OPTIONS, CL_PROGRAM_SOURCE};
use cltap_api::{Function, Kind, Role, id};
use cltap_config::sections;
use cltap_trace::Memory;
use dashmap::DashMap;

use super::support::{handles, note_match, queries};
use crate::driver::Alive;
use crate::hook::{Call, Hook};

const NAME: &str = "build-options";

pub struct BuildOptions {
    entries: Vec<sections::BuildOptions>,
    /// The programs' own options. An entry stays until its address is reused.
    asked: DashMap<u64, Vec<u8>>,
}

impl Hook for BuildOptions {
    fn wants(&self, function: &Function) -> bool {
        function.role == Role::Build
            || function.id == id::clGetProgramBuildInfo
            || handles::makes(function, Kind::Program)
    }

    fn around(&self, call: &mut Call<'_>) {
        match call.function.id {
            id::clBuildProgram | id::clCompileProgram if call.args[0] != 0 => self.build(call),
            id::clGetProgramBuildInfo if call.args[2] == u64::from(CL_PROGRAM_BUILD_OPTIONS) => {
                match self.asked.get(&call.args[0]).map(|asked| asked.clone()) {
                    Some(asked) if queries::full_answer(call).is_some() => {
                        queries::answer_query(call, &asked)
                    }
                    _ => call.forward(),
                }
            }
            _ => {
                call.forward();
                handles::made(call).for_each(|program| _ = self.asked.remove(&program.1));
            }
        }
    }
}

impl BuildOptions {
    pub fn new(entries: &[sections::BuildOptions]) -> BuildOptions {
        BuildOptions { entries: entries.into(), asked: DashMap::new() }
    }

    fn build(&self, call: &mut Call<'_>) {
        // SAFETY: the program vouches for its handle.
        let program = unsafe { Alive::new(call.args[0]) };
        let source =
            program.ask(id::clGetProgramInfo, CL_PROGRAM_SOURCE).text().unwrap_or_default();
        let asked = call.thread.memory.text(call.get("options")).unwrap_or_default();
        let applies = |entry: &&sections::BuildOptions| {
            entry.contains.as_ref().is_none_or(|text| note_match(NAME, text, source.contains(text)))
        };
        let mut options = self.entries.iter().filter(applies).fold(asked.to_vec(), edit);
        if options == asked {
            self.asked.remove(&program.handle());
            return call.forward();
        }
        // Before, since the build's callback may ask.
        self.asked.insert(program.handle(), [asked, b"\0"].concat());
        options.push(0);
        call.set("options", options.as_ptr() as u64);
        call.forward_shown();
    }
}

/// Keeps the blanks between the other words, which may be inside quotes.
fn edit(options: Vec<u8>, entry: &sections::BuildOptions) -> Vec<u8> {
    let stays = |word: &&[u8]| {
        !entry
            .remove
            .iter()
            .any(|gone| note_match(NAME, gone, gone.as_bytes() == word.trim_ascii()))
    };
    let mut edited =
        options.split_inclusive(u8::is_ascii_whitespace).filter(stays).collect::<Vec<_>>().concat();
    if !entry.add.is_empty() {
        edited.extend(edited.last().map(|_| b' '));
        edited.extend(entry.add.bytes());
    }
    edited
}
