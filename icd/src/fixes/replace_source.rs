//! Swaps the source of a program, or a part of it.
//!
//! For a kernel that needs a change in a program that cannot be rebuilt. Each entry applies, in
//! order, to the sources that have the text of `contains`: `file` replaces the whole source, `with`
//! each occurrence of that text. A file's path starts from the folder of `cltap.toml`.
//!
//! ```toml
//! [[replace-source]]
//! contains = "kernel void blur"
//! file = "blur.cl"
//!
//! [[replace-source]]
//! contains = "native_sqrt"
//! with = "sqrt"
//! ```
//!
//! The program's queries still give its own source. Binaries, cached ones too, and SPIR-V are not
//! replaced. A `cltap.toml` that merely lies in the working folder cannot switch this on.

use cltap_api::cl::CL_PROGRAM_SOURCE;
use cltap_api::{Function, Kind, id};
use cltap_config::sections::{self, Replacement};
use dashmap::DashMap;
use encoding_rs::{Encoding, UTF_8};
use memchr::memmem;

use super::support::{cannot_apply, handles, note_match, queries, source_text};
use crate::hook::{Call, Hook};

pub struct ReplaceSource {
    entries: Vec<sections::ReplaceSource>,
    /// The programs' own sources. An entry stays until its address is reused.
    asked: DashMap<u64, Vec<u8>>,
}

impl Hook for ReplaceSource {
    fn wants(&self, function: &Function) -> bool {
        function.id == id::clGetProgramInfo || handles::makes(function, Kind::Program)
    }

    fn only_queries(&self, _: &Function) -> Option<&'static [u32]> {
        Some(&[CL_PROGRAM_SOURCE])
    }

    fn around(&self, call: &mut Call<'_>) {
        if call.function.id == id::clGetProgramInfo {
            let asks_for_source = call.args[1] == u64::from(CL_PROGRAM_SOURCE);
            return match asks_for_source
                .then(|| Some(self.asked.get(&call.args[0])?.clone()))
                .flatten()
            {
                Some(asked) => queries::answer_query(call, &asked),
                None => call.forward(),
            };
        }
        let asked = (call.function.id == id::clCreateProgramWithSource)
            .then(|| source_text(call))
            .flatten();
        let Some((mut replaced, asked)) =
            asked.and_then(|asked| Some((self.replace(call, &asked)?, asked)))
        else {
            call.forward();
            self.asked.remove(&call.returned);
            return;
        };
        replaced.push(0);
        let strings = [replaced.as_ptr()];
        call.set("count", 1);
        call.set("strings", strings.as_ptr() as u64);
        call.set("lengths", 0);
        call.forward_shown();
        if call.succeeded() {
            self.asked.insert(call.returned, [&asked[..], b"\0"].concat());
        }
    }
}

impl ReplaceSource {
    pub fn new(entries: &[sections::ReplaceSource]) -> ReplaceSource {
        ReplaceSource { entries: entries.into(), asked: DashMap::new() }
    }

    /// `None` if it stays as it is.
    fn replace(&self, call: &Call<'_>, asked: &[u8]) -> Option<Vec<u8>> {
        let mut source = asked.to_vec();
        for entry in &self.entries {
            let found: Vec<_> = memmem::find_iter(&source, &entry.contains).collect();
            note_match("replace-source", &entry.contains, !found.is_empty());
            match &entry.replacement {
                _ if found.is_empty() => {}
                Replacement::File(path) => match std::fs::read(path) {
                    Ok(text) if Encoding::for_bom(&text).is_some() => {
                        source = UTF_8.decode(&text).0.as_bytes().into()
                    }
                    Ok(text) => source = text,
                    Err(error) => {
                        let reason = format!("cannot read {}: {error}", path.display());
                        cannot_apply(call, "replace-source", &reason);
                    }
                },
                Replacement::Text(text) => {
                    let starts =
                        [0].into_iter().chain(found.iter().map(|at| at + entry.contains.len()));
                    let ends = found.iter().copied().chain([source.len()]);
                    let kept: Vec<_> =
                        starts.zip(ends).map(|(start, end)| &source[start..end]).collect();
                    source = kept.join(text.as_bytes());
                }
            }
        }
        (source != asked).then_some(source)
    }
}
